"""What each worker is doing, so that a long verification is not silent."""

import threading
import time
from collections.abc import Callable

from pytest_autogpt.core.text import count

QUIET_S, ESTIMATE_EVERY_S = 5, 30
"""How long a run may be silent during tests or builds, and how often one whose items keep ending says how far it is."""


class Progress:
    """Each worker is served by a thread of its own, by which it is known here."""

    def __init__(self, items: int) -> None:
        self.items = items
        self._began = time.monotonic()
        self._done = 0
        self._phases: dict[int, tuple[str, str, float]] = {}

    def note(self, task: str, phase: str) -> None:
        """Note what the caller has begun. An empty `phase` means that it has ended."""
        others = {who: each for who, each in self._phases.items() if who != threading.get_ident()}
        self._phases = others | ({threading.get_ident(): (task, phase, time.monotonic())} if phase else {})

    def note_item_done(self) -> None:
        self._done += 1

    def line(self) -> str:
        """Return how far the run is and what its slowest worker is doing, or "" if none has noted anything."""
        if not (phases := list(self._phases.values())):
            return ""
        task, phase, since = min(phases, key=lambda each: each[2])
        now, left = time.monotonic(), max(1, self.items - self._done)
        minutes = round((now - self._began) / self._done * left / 60) if self._done else None
        estimate = "" if minutes is None else f", about {count(max(1, minutes), 'minute')} left"
        return f"{self._done} of {self.items} done{estimate}. Task {task}: {phase}, for {now - since:.0f}s"

    def report_until(self, ended: threading.Event, say: Callable[[str], None]) -> None:
        done, said = self._done, time.monotonic()
        while not ended.wait(QUIET_S):
            if (self._done == done or time.monotonic() - said >= ESTIMATE_EVERY_S) and (line := self.line()):
                say(line)
                said = time.monotonic()
            done = self._done
