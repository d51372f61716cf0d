"""Listeners to a run's events that keep slow work from being silent."""

import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from pytest_autogpt.core.heartbeat import QUIET_S
from pytest_autogpt.core.text import count, printable
from pytest_autogpt.run.events import Event, Mining, Phase, Selected, Settling, SlotEnded

ESTIMATE_EVERY_S = 30
"""How often a run says how far it is while its items keep ending, or while one step is long."""
LONG_STEP_S = 60


class _Activity(NamedTuple):
    since: float
    text: str


class Progress:
    """Follows what each worker is doing. It has a line for every moment of a run, whether or not a step has a name."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._began = clock()
        self._total: int | None = None
        self._done = 0
        self._activities: dict[int, _Activity] = {}
        self._last_step = self._began
        self._last_item = self._began
        self._last_line = self._began

    def __call__(self, event: Event) -> None:
        now = self._clock()
        if isinstance(event, Selected):
            self._total = event.count
            self._began = now
        elif isinstance(event, SlotEnded):
            self._done += 1
            self._last_item = now
        elif isinstance(event, Phase) and event.text:
            self._activities[event.worker] = _Activity(now, f"Task {event.task}: {event.text}")
        elif isinstance(event, Phase):
            self._activities.pop(event.worker, None)
        self._last_step = now

    def report_until(self, ended: threading.Event, say: Callable[[str], None]) -> None:
        while not ended.wait(1):
            if line := self.line_if_due():
                say(line)

    def line_if_due(self) -> str:
        """Return how far the run is and what its slowest worker is doing, or "" if that was said lately."""
        now = self._clock()
        slowest = self._slowest()
        is_quiet = now - max(self._last_item, self._last_line) >= QUIET_S
        # Agents work for minutes, and a line every few seconds would bury all else.
        is_long = now - slowest.since > LONG_STEP_S
        if now - self._last_line < ESTIMATE_EVERY_S and (is_long or not is_quiet):
            return ""
        self._last_line = now
        activity = f"{slowest.text}, for {now - slowest.since:.0f}s"
        if self._total is None:
            return activity
        return f"{self._done} of {self._total} done{self._estimate(self._total - self._done)}. {activity}"

    def _slowest(self) -> _Activity:
        if activities := self._activities.copy():
            return min(activities.values())
        if self._total is None:
            return _Activity(self._last_step, "Starting the workers and collecting the tasks")
        if self._done >= self._total:
            return _Activity(self._last_step, "Removing the snapshots and writing the report")
        return _Activity(self._last_step, "Preparing the next step")

    def _estimate(self, left: int) -> str:
        if not self._done or left <= 0:
            return ""
        minutes = round((self._clock() - self._began) / self._done * left / 60)
        return f", about {count(max(1, minutes), 'minute')} left"


class StartProgress:
    """Shows what goes before the first trial. Mining has one line that the next replaces, and in a log a few."""

    def __init__(self) -> None:
        # Commands redirect `sys.stderr`.
        self._stream = sys.__stderr__ or sys.stderr
        self._last_logged = time.monotonic()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Settling):
            print(f"autogpt: {printable(event.text)}", file=self._stream, flush=True)
        elif isinstance(event, Mining):
            self._show_mining(event)

    def _show_mining(self, event: Mining) -> None:
        line = f"autogpt: {event.text}" if event.text else ""
        if self._stream.isatty():
            print(f"\r\x1b[K{line}", end="", file=self._stream, flush=True)
        elif line and time.monotonic() - self._last_logged >= QUIET_S:
            self._last_logged = time.monotonic()
            print(line, file=self._stream, flush=True)
