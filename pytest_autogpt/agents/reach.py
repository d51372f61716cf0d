"""Gathering what one start of a preset needs to reach its model: variables, hosts, and logins that are lent to it."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_autogpt.agents.base import Command, Job
from pytest_autogpt.agents.homes import write_private
from pytest_autogpt.agents.logins import HelperOutput
from pytest_autogpt.core.hosts import hosts_in
from pytest_autogpt.runtime.providers import Provider
from pytest_autogpt.runtime.seal.variables import matches

_NAMES_AN_ENDPOINT = re.compile(r"URL|ENDPOINT|BASE")
_NAMES_A_LOGIN_FILE = re.compile(r"\w*(CERT|CERTIFICATE|CLIENT_KEY|CREDENTIALS|TOKEN_FILE|CA_BUNDLE)")


class Reach:
    """`env` starts as the snapshot's. Of the user's variables in it, the seal passes only those that are named here."""

    def __init__(self, job: Job) -> None:
        self.env = dict(job.snapshot.env)
        self.folder = job.scratch / "logins"
        self.provider = ""
        """See `Command.provider`."""
        self._hosts: list[str] = []
        self._variables: list[str] = []
        self._readable: list[Path] = []
        self._logins: list[Path] = []
        self._running: list[contextlib.AbstractContextManager[object]] = []

    def add(self, provider: Provider) -> None:
        self._hosts += [f"{host}:443" for host in provider.hosts]
        self.pass_on(provider.variables)

    def pass_on(self, globs: Iterable[str]) -> None:
        """Pass these variables, and allow the endpoints and login files that they name."""
        self._variables += globs

    def set(self, variables: Mapping[str, str]) -> None:
        self.env |= variables
        self._variables += variables

    def leave_out(self, names: re.Pattern[str]) -> None:
        self.env = {name: value for name, value in self.env.items() if not names.fullmatch(name)}

    def allow_urls_in(self, *texts: str) -> None:
        self._hosts += hosts_in(*texts)

    def allow_reading(self, path: Path) -> None:
        self._readable.append(path)

    def lend_file(self, path: Path) -> None:
        """Let it read a file of the user's that holds a key, which is then masked."""
        self._readable.append(path)
        self._logins.append(path.resolve())

    def write_login(self, path: Path, text: str) -> Path:
        """Write a file that may hold a key, which is then masked."""
        write_private(path, text)
        self._logins.append(path)
        return path

    def while_running(self, context: contextlib.AbstractContextManager[object], login: Path | None = None) -> None:
        """`login` is a file that the context writes."""
        self._running.append(context)
        if login:
            self._logins.append(login)

    def helper_file(self, argv: Sequence[str]) -> Path:
        """Return a file that has what a helper of the user's prints. It needs their files, so it runs outside."""
        file = self.folder / f"helper-{len(self._running)}"
        self.while_running(HelperOutput(argv, file, self._users_variables()), file)
        return file

    def helper_command(self, command: str) -> str:
        """Return the same as a command that prints that file, for a helper that is a shell command."""
        return shlex.join(["cat", str(self.helper_file(["/bin/sh", "-c", command]))])

    def command(self, argv: Sequence[str], *, stdin: str) -> Command:
        passed = {name: value for name, value in self.env.items() if matches(name, self._variables)}
        endpoints = [value for name, value in passed.items() if _NAMES_AN_ENDPOINT.search(name)]
        files = [Path(value) for name, value in passed.items() if _NAMES_A_LOGIN_FILE.fullmatch(name)]
        files = [file for file in files if os.path.isabs(file) and os.path.isfile(file)]
        return Command(
            argv=argv,
            stdin=stdin,
            env=self.env,
            readable=[*self._readable, *files],
            is_preset=True,
            provider=self.provider,
            hosts=[*self._hosts, *hosts_in(*endpoints)],
            variables=self._variables,
            logins=[*self._logins, *(file.resolve() for file in files)],
            running=self._running,
        )

    def _users_variables(self) -> dict[str, str]:
        """The snapshot's PATH leads to programs that the agent can change."""
        own = {name: value for name, value in self.env.items() if name in self._variables}
        own.pop("PATH", None)
        return {**own, **os.environ}
