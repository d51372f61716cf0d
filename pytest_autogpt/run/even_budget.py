"""A budget for arms that are compared, which cuts them all at the same task."""

import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

from pytest_autogpt.analysis.error_policy import OUTAGE_STREAK
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.plan import SlotKey

LONGEST_IDLE_S = 300
"""How long workers wait for the first round while no agent is running."""

_Round = tuple[str, int]


class EvenBudget(Budget):
    """Pays for whole rounds, a round being every arm's trial of one task and repeat.

    A round begins only if its expected cost fits under the cap, and one that has begun is finished.
    """

    def __init__(self, cap: float | None, names: Mapping[str, str], usual: Mapping[str, float | None]) -> None:
        """`names` and `usual` give each arm's variant, and what its trials have cost before, by its revision."""
        super().__init__(cap)
        self._names, self._before = names, usual
        self._costs: dict[str, list[float]] = defaultdict(list)
        self._untried = {revision for revision, cost in usual.items() if cost is None}
        self._outages_of = Counter[str]()
        self._unpaid: dict[_Round, set[str]] = defaultdict(set)
        self._decided: dict[_Round, bool] = {}

    def expect(self, slots: Iterable[SlotKey]) -> None:
        """Note the slots that the run will probably pay for, in the order of its items."""
        with self._changed:
            for slot in slots:
                self._unpaid[slot.task, slot.repeat].add(slot.revision)

    def refuses(self, slot: SlotKey) -> bool:
        with self._changed:
            if (slot.task, slot.repeat) not in self._decided and not self._fits(slot, 0):
                self._decided[slot.task, slot.repeat] = False
            return bool(self.stopped) or not self._decided.get((slot.task, slot.repeat), True)

    def admit(self, slot: SlotKey | None = None) -> bool:
        if slot is None:
            return super().admit()
        with self._changed:
            while not self._changed.wait_for(lambda: self._decide(slot), LONGEST_IDLE_S):
                if not self._running:
                    # After a crash, an earlier round's item may be waiting its turn on this very worker.
                    self._untried.clear()
            self._changed.notify_all()
            if self.refuses(slot):
                return False
            self.note_finished(slot)
            self._running[threading.get_ident()] = slot
            return True

    def note_finished(self, slot: SlotKey) -> None:
        with self._changed:
            self._unpaid[slot.task, slot.repeat].discard(slot.revision)
            self._changed.notify_all()

    def _decide(self, slot: SlotKey) -> bool:
        """Decide on a slot's round, unless it is better to wait for the trials in flight. Return whether it is done."""
        if self.refuses(slot) or (slot.task, slot.repeat) in self._decided:
            return True
        owed = [arm for key, is_begun in self._decided.items() if is_begun for arm in self._unpaid[key]]
        fits = self._fits(slot, sum(map(self._price, [*owed, *(s.revision for s in self._running.values() if s)])))
        if self._is_blind(slot) or (self._running and not fits):
            return False
        self._decided[slot.task, slot.repeat] = fits
        return True

    def _is_blind(self, slot: SlotKey) -> bool:
        """Return whether an earlier round has still to show an arm's price. Each worker would begin one without it."""
        earlier = itertools.takewhile(lambda key: key != (slot.task, slot.repeat), self._unpaid)
        owed = (arm for key in earlier if self._decided.get(key, True) for arm in self._unpaid[key])
        running = (each.revision for each in self._running.values() if each)
        return self._asked_for and bool(self.cap) and not self._untried.isdisjoint([*owed, *running])

    def _has_prices(self) -> bool:
        """One arm's costs say nothing of another's."""
        slot = self._running[threading.get_ident()]
        return bool(slot and self._costs[slot.revision])

    def _fits(self, slot: SlotKey, committed: float) -> bool:
        price = sum(map(self._price, {slot.revision, *self._unpaid[slot.task, slot.repeat]}))
        return not self.cap or (self.charged < self.cap and round(self.charged + committed + price, 6) <= self.cap)

    def _price(self, revision: str) -> float:
        known = fmean(self._costs[revision]) if self._costs[revision] else self._before[revision]
        return self._usual if known is None else known

    def _charge_trial(self, run: AgentRun | None) -> None:
        super()._charge_trial(run)
        slot = self._running[threading.get_ident()]
        assert slot
        arm, is_down = slot.revision, bool(run and run.unavailable)
        self._untried.discard(arm)
        self._costs[arm] += [run.charge_usd] if run and run.charge_usd is not None and not is_down else []
        # The other arms' trials come between this one's, and would be paid for with nothing to compare them with.
        self._outages_of[arm] = self._outages_of[arm] + 1 if is_down else 0
        if run and self._outages_of[arm] >= OUTAGE_STREAK and not self.stopped:
            self.stop(f"{self._names[arm]} was unavailable {OUTAGE_STREAK} times in a row. Last: {run.unavailable}")
            self.stopped_by_outage = True
