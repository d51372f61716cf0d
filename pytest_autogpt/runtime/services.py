"""``services_cmd``: what the tests need beside them, such as a database.

A service keeps what is done to it, so each agent and each test run gets new ones. A worker has one set at a time.
"""

import contextlib
import os
import re
import time
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.hosts import Address, hosts_in, without_logins
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.ports import ports_under
from pytest_autogpt.runtime.protocol import Access, Process, Runtime
from pytest_autogpt.runtime.supervised import read_finished

START_TIMEOUT_S = 600
STOP_TIMEOUT_S = 30

# The shell stays, so that the command's own `trap ... EXIT` runs when the services end.
_SCRIPT = """\
trap 'exit 143' TERM
eval "$1"
echo $? $PPID > "$2"
while :; do sleep 3600 & wait $!; done
"""
_ASSIGNMENT = re.compile(r"^(?:export )?(\w+)=(.*)$", re.MULTILINE)
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[\da-f:]+\]):\d{2,5}\b", re.ASCII)
_PATH = re.compile(r"/[^\s?&;,'\"]+")


@dataclass(frozen=True)
class Running:
    """Services, as a command in a snapshot finds and reaches them."""

    variables: Mapping[str, str] = field(default_factory=dict)
    access: Access = field(default_factory=Access)


class Services:
    def __init__(self, command: str, runtime: Runtime) -> None:
        self._command = command.strip()
        self._runtime = runtime
        self._running = Running()
        self._user: object = None
        self._error: AutogptError | None = None
        self._has_worked = False
        self._processes = contextlib.ExitStack()
        weakref.finalize(self, self._processes.close)

    def start_for(self, user: object) -> Running:
        """Return services that nobody but `user` has used. They live until another asks, or until `stop`."""
        if not self._command or user is self._user:
            return self._running
        if self._error:
            raise self._error
        self.stop()
        try:
            self._running = self._run_command()
        except AutogptError as error:
            self.stop()
            if not self._has_worked:
                self._error = error
            raise
        self._user = user
        self._has_worked = True
        return self._running

    def stop(self) -> None:
        self._user = None
        self._processes.close()

    def _run_command(self) -> Running:
        workspace = self._processes.enter_context(Workspace.create())
        variables_file = workspace.root / "variables"
        status_file = workspace.root / "status"
        variables_file.touch()
        status_file.touch()
        folder = self._runtime.repository.root
        if not folder.is_dir():
            # A worker on another host has no clone.
            folder = workspace.code
        process = Process(
            purpose="service",
            argv=["/bin/sh", "-c", _SCRIPT, "services_cmd", self._command, str(status_file)],
            cwd=folder,
            env=self._runtime.variables() | {"AUTOGPT_ENV": str(variables_file), "TMPDIR": str(workspace.tmp)},
            logs=workspace.logs,
            timeout=1e9,
            grace=STOP_TIMEOUT_S,
        )
        self._processes.enter_context(self._runtime.in_background(process))
        status, _, supervisor = _wait_for_status(status_file, workspace.logs).partition(" ")
        if status != "0":
            raise self._failure(status, workspace.logs)
        variables = dict(_ASSIGNMENT.findall(variables_file.read_text("utf-8", "replace")))
        hosts = [*(f"localhost:{port}" for port in sorted(ports_under(int(supervisor)))), *_hosts_named_in(variables)]
        access = Access(writable=(workspace.tmp, *_sockets_named_in(variables)), hosts=tuple(hosts))
        return Running(variables, access)

    def _failure(self, status: str, logs: Path) -> AutogptError:
        time.sleep(0.1)  # For the supervisor to copy its last words.
        cause = decisive_line(self._runtime.secrets.mask((logs / "stdout").read_bytes()).decode(errors="replace"))
        problem = f"failed: {cause}"
        if not status:
            problem = f"ended its shell, and with that its services ({cause})"
        return AutogptError(
            f"services_cmd {problem}. Fix it in .autogpt/config.toml; it must return 0, without `exit`."
        )


def _wait_for_status(status_file: Path, logs: Path) -> str:
    """Return the command's exit status and its supervisor's id, or "" if it ended its shell."""
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline:
        status = status_file.read_text().strip()
        if status or read_finished(logs):
            return status
        time.sleep(0.02)
    raise AutogptError(
        f"services_cmd has not returned after {START_TIMEOUT_S} seconds. Start services in the background."
    )


def _hosts_named_in(variables: Mapping[str, str]) -> Iterator[str]:
    """A container's port belongs to no process of the command's, so only its variables tell of it."""
    for name, value in variables.items():
        candidates = [*hosts_in(value), *_HOST_AND_PORT.findall(without_logins(value))]
        if name.endswith("PORT"):
            host = variables.get(f"{name.removesuffix('PORT')}HOST", "localhost")
            candidates.append(f"{host}:{value}")
        for candidate in candidates:
            with contextlib.suppress(ValueError):
                yield str(Address.parse(candidate))


def _sockets_named_in(variables: Mapping[str, str]) -> Iterator[Path]:
    """Yield the sockets that the variables name, and those in the folders that they name, as PostgreSQL's are."""
    for path in map(Path, _PATH.findall(" ".join(variables.values()))):
        with contextlib.suppress(OSError):
            if path.is_socket():
                yield path
            elif os.path.isdir(path):
                yield from (socket for socket in path.glob(".s.*") if socket.is_socket())
