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
    task: str
    text: str


class Progress:
    """Follows what each worker is doing."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._total = 0
        self._done = 0
        self._activities: dict[int, _Activity] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Selected):
            self._total = event.count
            self._began = time.monotonic()
        elif isinstance(event, SlotEnded):
            self._done += 1
        elif isinstance(event, Phase) and event.text:
            self._activities[event.worker] = _Activity(time.monotonic(), event.task, event.text)
        elif isinstance(event, Phase):
            self._activities.pop(event.worker, None)

    def line(self) -> str:
        """Return how far the run is and what its slowest worker is doing, or "" if none has said anything."""
        slowest = min(self._activities.copy().values(), default=None)
        if slowest is None:
            return ""
        now = time.monotonic()
        estimate = ""
        if self._done:
            left = max(1, self._total - self._done)
            minutes = round((now - self._began) / self._done * left / 60)
            estimate = f", about {count(max(1, minutes), 'minute')} left"
        activity = f"Task {slowest.task}: {slowest.text}, for {now - slowest.since:.0f}s"
        return f"{self._done} of {self._total} done{estimate}. {activity}"

    def report_until(self, ended: threading.Event, say: Callable[[str], None]) -> None:
        done_before = self._done
        last_said = time.monotonic()
        while not ended.wait(QUIET_S):
            is_quiet = self._done == done_before and not self._has_a_long_step()
            is_due = is_quiet or time.monotonic() - last_said >= ESTIMATE_EVERY_S
            if is_due and (line := self.line()):
                say(line)
                last_said = time.monotonic()
            done_before = self._done

    def _has_a_long_step(self) -> bool:
        """Agents work for minutes, and a line every few seconds would bury all else."""
        return any(time.monotonic() - activity.since > LONG_STEP_S for activity in self._activities.copy().values())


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
