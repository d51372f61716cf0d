"""Lending the user's login to an agent that runs in a home of its own, without ever damaging it."""

import contextlib
import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock

from pytest_autogpt.agents.homes import write_private
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import is_real_file
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.workspace import workspaces_root
from pytest_autogpt.runtime.secrets import Secrets

Login = dict[str, Any]

EXPIRES_SOON_S = 360
"""How long before a token expires an agent may renew it."""
LONGEST_RENEWAL_S = 60
POLL_S = 0.05
HELPER_PERIOD_S = 60
HELPER_TIMEOUT_S = 120


class LoginStore(Protocol):
    """Where the user's own login is kept."""

    name: str

    def read(self) -> Login:
        """Return the login, or an empty one if there is none or it is being written just now."""

    def write(self, login: Login) -> None: ...


class LoginFile:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path

    def read(self) -> Login:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def write(self, login: Login) -> None:
        # In place and with no truncation first, so that its mode and links stay and a full disk does no harm.
        with self._path.open("r+b") as file:
            size = file.write(json.dumps(login, indent=2).encode())
            file.truncate(size)


class SharedLogin(contextlib.AbstractContextManager[None]):
    """A login whose refresh token works once, so that a renewed one must reach the user's file and the other agents.

    The agent gets a copy, since it may save by replacing the file, which no link into the seal survives. Changes are
    carried both ways while it runs. If a renewal is due, one agent starts, and the others wait until it has renewed.
    With `entries`, the agent gets only those, and none of the logins to other services that are stored with them.
    """

    def __init__(
        self, store: LoginStore, copy: Path, is_due: Callable[[Login], bool], entries: Collection[str] | None = None
    ) -> None:
        self._entries = entries
        self._store = store
        self._copy = copy
        self._is_due = is_due
        self._lock = FileLock(workspaces_root() / f"{digest(store.name)}.login", thread_local=False)
        self._known: Login = {}

    def __enter__(self) -> None:
        if self._is_due(self._store.read()):
            self._lock.acquire()
        self._known = self._store.read()
        self._ended = threading.Event()
        if self._known:
            write_private(self._copy, json.dumps(self._lent(self._known)))
        self._thread = threading.Thread(target=self._keep_in_step, daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        if is_real_file(self._copy):
            self._copy.unlink()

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
        users_login = self._store.read()
        # The agent's commands can change the copy, or put a link in its place.
        if not users_login or not is_real_file(self._copy):
            return
        agents_login = LoginFile(self._copy).read()
        if not agents_login:
            return
        merged = dict(users_login)
        for key, value in self._lent(agents_login).items():
            if _is_renewal(key, self._known.get(key), value):
                merged[key] = value
        if merged != users_login:
            self._store.write(merged)
        if self._lent(merged) != agents_login:
            LoginFile(self._copy).write(self._lent(merged))
        self._known = merged

    def _lent(self, login: Login) -> Login:
        return {key: value for key, value in login.items() if self._entries is None or key in self._entries}


class HelperOutput(contextlib.AbstractContextManager[None]):
    """Keeps in a file what a helper of the user's prints, such as a key that lasts only some minutes."""

    def __init__(self, argv: Sequence[str], file: Path, variables: Mapping[str, str]) -> None:
        self._argv = argv
        self._file = file
        self._variables = variables

    def __enter__(self) -> None:
        write_private(self._file, printed_by_helper(self._argv, self._variables))
        # Opened now, before the agent can put a link in its place.
        descriptor = os.open(self._file, os.O_WRONLY)
        self._ended = threading.Event()
        threading.Thread(target=self._renew, args=[descriptor, self._ended], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if is_real_file(self._file):
            self._file.unlink()

    def _renew(self, descriptor: int, ended: threading.Event) -> None:
        with open(descriptor, "wb", buffering=0) as file:
            while not ended.wait(HELPER_PERIOD_S):
                # The last key may hold for a while yet.
                with contextlib.suppress(AutogptError, OSError):
                    printed = printed_by_helper(self._argv, self._variables).encode()
                    file.seek(0)
                    file.truncate(file.write(printed))


def printed_by_helper(argv: Sequence[str], variables: Mapping[str, str]) -> str:
    """Run a helper as the user would, in their home folder."""
    try:
        done = subprocess.run(
            argv,
            cwd=Path.home(),
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=HELPER_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise AutogptError(f"The helper that gives the agent its key did not run: {type(error).__name__}.") from None
    if done.returncode:
        why = one_line(Secrets.among(variables).mask_text(done.stderr))
        raise AutogptError(f"The helper that gives the agent its key failed: {why} Log in again, or correct it.")
    return done.stdout


def _is_renewal(key: str, old: object, new: object) -> bool:
    """Return whether an entry has got new tokens, or the time of its renewal. Nothing else reaches the user's file."""
    if new == old:
        return False
    if isinstance(old, dict) and isinstance(new, dict):
        tokens = [name for name in old if "refresh" in name]
        return bool(tokens) and all(new.get(name) for name in tokens)
    return "refresh" in key and bool(new)
