"""Letting one test run have the machine to itself, since tests may bind a fixed port or write to a fixed path.

The locks are files, so they hold between workers and between commands, and a killed process gives its up.
"""

import contextlib
import fcntl
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.workspace import workspaces_root

REMEMBERED_S = 86_400
"""How long a project's test runs take turns after a collision."""


@contextlib.contextmanager
def turn(repository: Path, *, alone: bool) -> Iterator[Callable[[], bool]]:
    """Wait until a test run may start. Yield a function that says, at its end, whether another ran meanwhile."""
    root, mine = workspaces_root(), secrets.token_hex(8)
    alone = alone or has_collided(repository)
    with (root / "tests.running").open("a") as running:
        # Whoever waits to be alone holds the door, so that new runs cannot keep it waiting.
        with (root / "tests.door").open("w") as door:
            fcntl.flock(door, fcntl.LOCK_EX)
            try:
                fcntl.flock(running, fcntl.LOCK_EX if alone else fcntl.LOCK_EX | fcntl.LOCK_NB)
                began_alone = True
            except BlockingIOError:
                began_alone = False
            if not alone:
                fcntl.flock(running, fcntl.LOCK_SH)
            (root / "tests.newest").write_text(mine)
        yield lambda: not began_alone or (root / "tests.newest").read_text() != mine


def note_collision(repository: Path) -> None:
    _marker(repository).touch()


def has_collided(repository: Path) -> bool:
    marker = _marker(repository)
    return marker.exists() and time.time() - marker.stat().st_mtime < REMEMBERED_S


def _marker(repository: Path) -> Path:
    return workspaces_root() / f"tests.collided.{digest(str(repository))}"
