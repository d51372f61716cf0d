"""A budget for arms that are compared, which cuts them all at the same task."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

from pytest_autogpt.core.records import OUTAGE_STREAK, AgentRun
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.plan import SlotKey

LONGEST_IDLE_S = 300
"""How long workers wait for the first group while no agent is running."""

_Group = tuple[str, int]
"""A task and a repeat, which stand for every arm's trial of them."""


class EvenBudget(Budget):
    """Pays for whole groups. A group begins only if its expected cost fits under the cap, and is then finished."""

    def __init__(self, cap: float | None, names: Mapping[str, str], usual: Mapping[str, float | None]) -> None:
        """`names` and `usual` give each arm's variant, and what its trials have cost before, by its revision."""
        super().__init__(cap)
        self._names = names
        self._earlier_costs = usual
        self._costs: dict[str, list[float]] = defaultdict(list)
        self._unpriced_arms = {revision for revision, cost in usual.items() if cost is None}
        self._outages_of_arm = Counter[str]()
        self._unpaid: dict[_Group, set[str]] = defaultdict(set)
        self._is_admitted: dict[_Group, bool] = {}

    def expect(self, slots: Iterable[SlotKey]) -> None:
        with self._changed:
            for slot in slots:
                self._unpaid[_group_of(slot)].add(slot.revision)

    def refuses(self, slot: SlotKey) -> bool:
        group = _group_of(slot)
        with self._changed:
            if group not in self._is_admitted and not self._fits(slot, committed=0):
                self._is_admitted[group] = False
            return bool(self.stopped) or not self._is_admitted.get(group, True)

    def admit(self, slot: SlotKey | None = None) -> bool:
        if slot is None:
            return super().admit()
        with self._changed:
            while not self._changed.wait_for(lambda: self._decide(slot), LONGEST_IDLE_S):
                if not self._running:
                    # After a crash, an earlier group's item may be waiting its turn on this very worker.
                    self._unpriced_arms.clear()
            self._changed.notify_all()
            if self.refuses(slot):
                return False
            self.note_finished(slot)
            self._running[threading.get_ident()] = slot
            return True

    def note_finished(self, slot: SlotKey) -> None:
        with self._changed:
            self._unpaid[_group_of(slot)].discard(slot.revision)
            self._changed.notify_all()

    def _decide(self, slot: SlotKey) -> bool:
        """Decide on a slot's group, unless it is better to wait for the trials in flight. Return whether it is done."""
        if self.refuses(slot) or _group_of(slot) in self._is_admitted:
            return True
        owed = self._running_arms()
        for group, is_admitted in self._is_admitted.items():
            if is_admitted:
                owed += self._unpaid[group]
        fits = self._fits(slot, committed=sum(map(self._price, owed)))
        if self._awaits_a_price(slot) or (self._running and not fits):
            return False
        self._is_admitted[_group_of(slot)] = fits
        return True

    def _awaits_a_price(self, slot: SlotKey) -> bool:
        """Return whether an earlier group has still to show an arm's price. Each worker would begin one without it."""
        if not (self._was_asked_for and self.cap):
            return False
        ahead = self._running_arms()
        for group, arms in self._unpaid.items():
            if group == _group_of(slot):
                break
            if self._is_admitted.get(group, True):
                ahead += arms
        return not self._unpriced_arms.isdisjoint(ahead)

    def _running_arms(self) -> list[str]:
        return [slot.revision for slot in self._running.values() if slot]

    def _has_prices(self) -> bool:
        """One arm's costs say nothing of another's."""
        slot = self._running[threading.get_ident()]
        return bool(slot and self._costs[slot.revision])

    def _fits(self, slot: SlotKey, *, committed: float) -> bool:
        if not self.cap:
            return True
        price = sum(map(self._price, {slot.revision, *self._unpaid[_group_of(slot)]}))
        return self.charged < self.cap and round(self.charged + committed + price, 6) <= self.cap

    def _price(self, revision: str) -> float:
        if self._costs[revision]:
            return fmean(self._costs[revision])
        earlier = self._earlier_costs[revision]
        return self._usual_cost if earlier is None else earlier

    def _charge_trial(self, run: AgentRun | None) -> None:
        super()._charge_trial(run)
        slot = self._running[threading.get_ident()]
        assert slot
        arm = slot.revision
        self._unpriced_arms.discard(arm)
        if not (run and run.unavailable):
            self._outages_of_arm[arm] = 0
            if run and run.charge_usd is not None:
                self._costs[arm].append(run.charge_usd)
            return
        # The other arms' trials come between this one's, and would be paid for with nothing to compare them with.
        self._outages_of_arm[arm] += 1
        if self._outages_of_arm[arm] >= OUTAGE_STREAK and not self.stopped:
            self.stop(f"{self._names[arm]} was unavailable {OUTAGE_STREAK} times in a row. Last: {run.unavailable}")
            self.stopped_by_outage = True


def _group_of(slot: SlotKey) -> _Group:
    return slot.task, slot.repeat
