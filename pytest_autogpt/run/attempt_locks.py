"""Keeping two runs from paying for one attempt at the same time. A killed process gives its locks up."""

import contextlib
import fcntl
import threading
from collections.abc import Callable
from pathlib import Path

from pytest_autogpt.core.keys import digest
from pytest_autogpt.run.plan import Arm


class AttemptLocks:
    """A run waits only for another whose trial it could replay.

    Two variants that the user named never share a trial, so they go on side by side. Each worker is served by a thread
    of its own, by which it is known here.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[int, contextlib.ExitStack] = {}

    def acquire(self, arm: Arm, attempt: str, on_wait: Callable[[], None]) -> None:
        """Hold the attempt for `arm` until `release`."""
        self.release()
        self._folder.mkdir(exist_ok=True)
        held = contextlib.ExitStack()
        self._held[threading.get_ident()] = held
        of_any_variant = digest([attempt, arm.revision.salt])
        of_this_variant = digest([of_any_variant, arm.revision.variant])
        locks = [(of_any_variant, fcntl.LOCK_SH), (of_this_variant, fcntl.LOCK_EX)]
        if arm.shares:
            locks = [(of_any_variant, fcntl.LOCK_EX)]
        for name, kind in locks:
            file = held.enter_context((self._folder / f"attempt-{name}.lock").open("a"))
            try:
                fcntl.flock(file, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(file, kind)

    def release(self) -> None:
        if held := self._held.pop(threading.get_ident(), None):
            held.close()
