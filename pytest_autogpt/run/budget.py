"""Deciding whether another trial may start."""

import threading
from collections.abc import Iterable
from statistics import fmean

from pytest_autogpt.core.config import DEFAULT_BUDGET
from pytest_autogpt.core.records import OUTAGE_STREAK, AgentRun
from pytest_autogpt.run.plan import SlotKey

_UNREAD = "The agent's output could not be read, so its cost is unknown and the cap cannot bind it."
_NO_COST = (
    "The agent reports no cost, so the budget that was asked for cannot bind it. "
    'Have it print {"total_cost_usd": ...} as its last line, give [prices] in the config, or set the budget to 0.'
)
_TIMED_OUT = (
    "The agent timed out without reporting a cost, so the budget that was asked for cannot bind it. "
    "Raise the timeout, have the agent print its cost when it is interrupted, or set the budget to 0."
)


class Budget:
    """One cap for all workers, or for all the trials and learners of one evolution command.

    Each worker is served by a thread of its own, by which it is known here.
    """

    def __init__(self, cap: float | None) -> None:
        """A `cap` of None means the default one, and 0 means none."""
        self.cap = DEFAULT_BUDGET if cap is None else cap
        self.expected: float | None = None
        """What a trial has cost before, to go by until one of this run's has ended."""
        self.most_trials: int | None = None
        """How many trials the user was told of, if no more may be started."""
        self.stopped = ""
        """Why the run cannot go on."""
        self.stopped_by_outage = False
        self._was_asked_for = cap is not None
        self._trial_costs: list[float] = []
        self._other_costs: list[float] = []
        self._assumed_costs: list[float] = []
        """Those among the costs that are assumed, because a model's price is unknown."""
        self._trials_started = 0
        self._unpriced = 0
        self._unpriced_timeouts = 0
        self._outages = 0
        self._running: dict[int, SlotKey | None] = {}
        self._ended: dict[int, AgentRun | None] = {}
        self._changed = threading.Condition()

    @property
    def spent(self) -> float:
        """The dollars that agents have reported."""
        return round(sum(self._trial_costs) + sum(self._other_costs) - sum(self._assumed_costs), 6)

    @property
    def unknown(self) -> int:
        """How many runs reported no cost."""
        return self._unpriced + self._unpriced_timeouts + len(self._assumed_costs)

    @property
    def charged(self) -> float:
        """What counts against the cap. An unpriced run counts as a usual one, or if it timed out as the costliest."""
        costliest = max([*self._trial_costs, self._usual_cost])
        guessed = sum(self._assumed_costs) + self._usual_cost * self._unpriced + costliest * self._unpriced_timeouts
        return round(self.spent + guessed, 6)

    @property
    def left(self) -> float:
        """The dollars that may still be spent. As for the cap, 0 means that there is no limit."""
        if not self.cap:
            return 0
        return max(0, round(self.cap - self.charged, 6))

    @property
    def _usual_cost(self) -> float:
        if self._trial_costs:
            return fmean(self._trial_costs)
        return self.expected or 0

    @property
    def is_out_of_trials(self) -> bool:
        return self.most_trials is not None and self._trials_started >= self.most_trials

    def is_exhausted(self) -> bool:
        return bool(self.stopped) or self._reaches_cap(0)

    def refuses(self, slot: SlotKey) -> bool:
        """Return whether it is already certain that a slot's agent may not start."""
        return self.is_exhausted() or self.is_out_of_trials

    def stop_reason(self) -> tuple[str, bool]:
        """Return why the run must stop, if it must, and whether that is an outage."""
        return self.stopped, self.stopped_by_outage

    def expect(self, slots: Iterable[SlotKey]) -> None:
        """Note the slots that the run will probably pay for, in order."""

    def note_finished(self, slot: SlotKey) -> None:
        """Note that a slot needs no more money, however it ended."""

    def admit(self, slot: SlotKey | None = None) -> bool:
        """Return whether the caller may start an agent. If so, it counts as running until `settle`."""
        with self._changed:
            # If the trials in flight will probably use up the rest, wait and see rather than overshoot.
            self._changed.wait_for(lambda: self.is_exhausted() or not self._reaches_cap(len(self._running)))
            if self.is_exhausted() or (slot and self.is_out_of_trials):
                return False
            if slot:
                self._trials_started += 1
            self._running[threading.get_ident()] = slot
            return True

    def report(self, run: AgentRun | None) -> None:
        """Note the latest that is known of the caller's agent. None means that it has run, and no more."""
        with self._changed:
            # Output that an earlier run paid for is read without being admitted.
            if threading.get_ident() in self._running:
                self._ended[threading.get_ident()] = run

    def settle(self) -> None:
        """Charge for the caller's agent, if it ran, and let others start."""
        caller = threading.get_ident()
        with self._changed:
            if caller in self._ended:
                self._charge_trial(self._ended.pop(caller))
            self._running.pop(caller, None)
            self._changed.notify_all()

    def charge_other(self, run: AgentRun | None) -> None:
        """Charge for a run that is no trial, such as a learner's, and so says nothing of what a trial costs."""
        with self._changed:
            if run and run.charge_usd is not None:
                self._other_costs.append(run.charge_usd)
                if run.cost_usd is None:
                    self._assumed_costs.append(run.charge_usd)
            elif not (run and run.unavailable):
                self._unpriced += 1

    def stop(self, reason: str) -> None:
        with self._changed:
            self.stopped = self.stopped or reason
            self._changed.notify_all()

    def resume(self) -> None:
        """Forget why the last run stopped, and keep what it spent."""
        with self._changed:
            self.stopped = ""
            self.stopped_by_outage = False
            self._outages = 0

    def _charge_trial(self, run: AgentRun | None) -> None:
        was_down = bool(run and run.unavailable)
        if run and run.charge_usd is not None and (run.charge_usd or not was_down):
            self._trial_costs.append(run.charge_usd)
            if run.cost_usd is None:
                self._assumed_costs.append(run.charge_usd)
        elif not was_down:
            self._charge_unknown(run)
        self._outages = self._outages + 1 if was_down else 0
        if run and self._outages >= OUTAGE_STREAK:
            self.stop(f"The agent was unavailable {self._outages} times in a row. Last: {run.unavailable}")
            self.stopped_by_outage = True

    def _charge_unknown(self, run: AgentRun | None) -> None:
        if run and run.timed_out:
            self._unpriced_timeouts += 1
        else:
            self._unpriced += 1
        if not self.cap or self._has_prices():
            return
        if run is None:
            if not self.expected:
                self.stop(_UNREAD)
        elif self._was_asked_for and not run.timed_out:
            self.stop(_NO_COST)
        elif self._was_asked_for and not self.expected:
            self.stop(_TIMED_OUT)

    def _has_prices(self) -> bool:
        """Return whether a run of the caller's agent has reported its cost."""
        return bool(self._trial_costs)

    def _reaches_cap(self, more_trials: int) -> bool:
        return bool(self.cap) and round(self.charged + self._usual_cost * more_trials, 6) >= self.cap
