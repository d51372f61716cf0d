"""Lending the user's login to an agent that runs in a home of its own, without ever damaging it."""

import contextlib
import json
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from pytest_autogpt.agents.homes import write_private
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.workspace import workspaces_root

Login = dict[str, Any]

EXPIRES_SOON_S = 360
"""How long before a token expires an agent may renew it."""
LONGEST_RENEWAL_S = 60
POLL_S = 0.05


class SharedLogin(contextlib.AbstractContextManager[None]):
    """A login whose refresh token works once, so that a renewed one must reach the user's file and the other agents.

    The agent gets a copy, since it may save by replacing the file, which no link into a sandbox survives. Changes are
    carried both ways while it runs. If a renewal is due, one agent starts, and the others wait until it has renewed.
    """

    def __init__(self, file: Path, copy: Path, is_due: Callable[[Login], bool]) -> None:
        self._file = file
        self._copy = copy
        self._is_due = is_due
        self._lock = FileLock(workspaces_root() / f"{digest(str(file))}.login", thread_local=False)
        self._known: Login = {}

    def __enter__(self) -> None:
        if self._is_due(_read(self._file)):
            self._lock.acquire()
        self._known = _read(self._file)
        self._ended = threading.Event()
        if self._known:
            write_private(self._copy, json.dumps(self._known))
        self._thread = threading.Thread(target=self._keep_in_step, daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        self._copy.unlink(missing_ok=True)

    def _keep_in_step(self) -> None:
        deadline = time.monotonic() + LONGEST_RENEWAL_S
        has_ended = False
        try:
            while self._known and not has_ended:
                if not self._is_due(self._known) or time.monotonic() > deadline:
                    self._lock.release()
                has_ended = self._ended.wait(POLL_S)
                with contextlib.suppress(OSError):
                    self._exchange()
        finally:
            self._lock.release()

    def _exchange(self) -> None:
        users_login = _read(self._file)
        agents_login = _read(self._copy)
        if not users_login or not agents_login:
            return
        # The agent's commands may be able to change the copy, or to put a link in its place.
        if self._copy.resolve() != self._copy:
            return
        merged = dict(users_login)
        for key, value in agents_login.items():
            if _is_renewal(key, self._known.get(key), value):
                merged[key] = value
        if merged != users_login:
            _overwrite(self._file, merged)
        if merged != agents_login:
            _overwrite(self._copy, merged)
        self._known = merged


def _overwrite(path: Path, login: Login) -> None:
    # In place and with no truncation first, so that its mode and links stay and a full disk does no harm.
    with path.open("r+b") as file:
        size = file.write(json.dumps(login, indent=2).encode())
        file.truncate(size)


def _is_renewal(key: str, old: object, new: object) -> bool:
    """Return whether an entry has got new tokens, or the time of its renewal. Nothing else reaches the user's file."""
    if new == old:
        return False
    if isinstance(old, dict) and isinstance(new, dict):
        tokens = [name for name in old if "refresh" in name]
        return bool(tokens) and all(new.get(name) for name in tokens)
    return "refresh" in key and bool(new)


def _read(path: Path) -> Login:
    """Return a login, or an empty one if there is none or it is being written just now."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
