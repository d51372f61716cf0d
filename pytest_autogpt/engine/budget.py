"""Deciding whether another trial may start."""

import threading
from statistics import fmean

from pytest_autogpt.core.records import AgentRun

OUTAGES_IN_A_ROW = 3


class Budget:
    """Shared by all workers. Each is served by its own thread, which is how it is known here."""

    def __init__(self, cap: float, *, asked_for: bool) -> None:
        self.cap = cap
        self.asked_for = asked_for
        self.costs: list[float] = []
        self.expected = 0.0
        """What a trial has cost before, to go by until one of this run's has ended."""
        self.unknown = 0
        self.stopped = ""
        """Why the run cannot go on."""
        self.stopped_by_outage = False
        self._outages = 0
        self._running: set[int] = set()
        self._changed = threading.Condition()

    @property
    def spent(self) -> float:
        return round(sum(self.costs), 6)

    @property
    def charged(self) -> float:
        """With the trials that could not report their cost taken to have cost what the others did."""
        return self.spent + self._usual * self.unknown

    @property
    def _usual(self) -> float:
        return fmean(self.costs) if self.costs else self.expected

    @property
    def exhausted(self) -> bool:
        return bool(self.stopped) or self._reaches_cap(0)

    def admit(self) -> bool:
        with self._changed:
            # If the trials in flight will probably use up the rest, wait and see rather than overshoot.
            self._changed.wait_for(lambda: self.exhausted or not self._reaches_cap(len(self._running)))
            if not self.exhausted:
                self._running.add(threading.get_ident())
            return not self.exhausted

    def settle(self, run: AgentRun) -> None:
        with self._changed:
            if run.cost_usd is not None and (run.cost_usd or not run.unavailable):
                self.costs.append(run.cost_usd)
            elif not run.unavailable:
                self.unknown += 1
                if self.cap and self.asked_for and not self.costs and not run.timed_out:
                    self.stop(
                        "The agent reports no cost, so the budget that was asked for cannot bind it. Have it print "
                        '{"total_cost_usd": ...} as its last line, give [prices] in the config, or set the budget to 0.'
                    )
            self._outages = self._outages + 1 if run.unavailable else 0
            if self._outages >= OUTAGES_IN_A_ROW:
                self.stop(f"The agent was unavailable {self._outages} times in a row. Last: {run.unavailable}")
                self.stopped_by_outage = True
            self.release()

    def release(self) -> None:
        with self._changed:
            self._running.discard(threading.get_ident())
            self._changed.notify_all()

    def stop(self, reason: str) -> None:
        with self._changed:
            self.stopped = self.stopped or reason
            self._changed.notify_all()

    def _reaches_cap(self, more_trials: int) -> bool:
        return bool(self.cap) and round(self.charged + self._usual * more_trials, 6) >= self.cap
