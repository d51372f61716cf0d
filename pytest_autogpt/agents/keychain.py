"""Logins in macOS's Keychain. No sealed command can reach it, so they are read and renewed from outside."""

import contextlib
import getpass
import json
import shlex
import subprocess
import time

from pytest_autogpt.agents.logins import Login

_HOLDS_S = 2
_TIMEOUT_S = 120


def password_of(service: str) -> str:
    """Return an item's secret, or "" if there is none."""
    argv = ["security", "find-generic-password", "-s", service, "-w"]
    try:
        return subprocess.run(argv, capture_output=True, text=True, timeout=_TIMEOUT_S).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


class KeychainLogin:
    """A login that is kept as JSON in one item."""

    def __init__(self, service: str) -> None:
        self.name = service
        self._login: Login = {}
        self._read_at = -float("inf")

    def read(self) -> Login:
        # It is asked many times a second, and each reading starts a program.
        if time.monotonic() - self._read_at > _HOLDS_S:
            self._login = {}
            with contextlib.suppress(ValueError, TypeError):
                self._login = dict(json.loads(password_of(self.name)))
            self._read_at = time.monotonic()
        return self._login

    def write(self, login: Login) -> None:
        secret = json.dumps(login).encode().hex()
        command = shlex.join(["add-generic-password", "-U", "-a", getpass.getuser(), "-s", self.name, "-X", secret])
        # On standard input, where no other process can see it.
        done = subprocess.run(["security", "-i"], input=f"{command}\n", capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"the Keychain refused the renewed login of {self.name}")
        self._login = login
