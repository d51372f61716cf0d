"""Letting one run of a project's tests go on alone, since tests may bind a fixed port or write to a fixed path.

The locks are files, so they hold between workers and between commands, and a killed process gives its up.
"""

import contextlib
import fcntl
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.workspace import workspaces_root

REMEMBERED_S = 86_400
"""How long a project's test runs take turns after a collision."""


class ProjectLock:
    """The lock on the test runs of one repository. Other repositories never wait for it."""

    def __init__(self, repository: Path) -> None:
        self._key = digest(str(repository))

    @contextlib.contextmanager
    def held(self, *, alone: bool, on_wait: Callable[[], None]) -> Iterator[Callable[[], bool]]:
        """Wait until a test run may start. Yield a function that says, at its end, whether another ran meanwhile."""
        alone = alone or self.has_collided()
        token = secrets.token_hex(8)
        with self._file("running").open("a") as running:
            # Whoever waits to be alone holds the queue, so that new runs cannot keep it waiting.
            with self._file("queue").open("a") as queue:
                _lock(queue, fcntl.LOCK_EX, on_wait)
                began_alone = _try_lock(running, fcntl.LOCK_EX)
                if alone:
                    _lock(running, fcntl.LOCK_EX, on_wait)
                    began_alone = True
                else:
                    _lock(running, fcntl.LOCK_SH, on_wait)
                self._file("newest").write_text(token)
            yield lambda: not began_alone or self._file("newest").read_text() != token

    @contextlib.contextmanager
    def held_by_agent(self) -> Iterator[None]:
        """Let it be known that an agent runs. Where there is no private loopback, it may hold the tests' port."""
        with self._file("agents").open("a") as agents:
            with self._file("agents-queue").open("a") as queue:
                fcntl.flock(queue, fcntl.LOCK_EX)
                fcntl.flock(agents, fcntl.LOCK_SH)
            yield

    @contextlib.contextmanager
    def without_agents(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Wait for the project's agents to end, and keep new ones waiting."""
        with self._file("agents-queue").open("a") as queue, self._file("agents").open("a") as agents:
            _lock(queue, fcntl.LOCK_EX, on_wait)
            _lock(agents, fcntl.LOCK_EX, on_wait)
            yield

    def has_agents(self) -> bool:
        with self._file("agents").open("a") as agents:
            return not _try_lock(agents, fcntl.LOCK_EX)

    def note_collision(self) -> None:
        self._file("collided").touch()

    def has_collided(self) -> bool:
        marker = self._file("collided")
        return marker.exists() and time.time() - marker.stat().st_mtime < REMEMBERED_S

    def _file(self, name: str) -> Path:
        return workspaces_root() / f"tests.{self._key}.{name}"


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock(file: IO[str], kind: int, on_wait: Callable[[], None]) -> None:
    if not _try_lock(file, kind):
        on_wait()
        fcntl.flock(file, kind)
