"""The runtime that runs commands on this machine, as the user."""

import shutil
import socket
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.workspace import Workspace, wait_for_removals, workspaces_root
from pytest_autogpt.runtime import supervised
from pytest_autogpt.runtime.confinement import confined
from pytest_autogpt.runtime.interpreter import Interpreter, current_interpreter
from pytest_autogpt.runtime.protocol import Access, Finished, Process, Purpose, Repository, Runtime
from pytest_autogpt.runtime.variables import clean_variables, without_credentials


class HostRuntime(Runtime):
    def __init__(self, repository: Repository, config: Config) -> None:
        self.repository = repository
        self._config = config
        self._python: Interpreter | None = None

    @staticmethod
    def is_chosen(config: Config) -> bool:
        return True

    def check(self) -> None:
        """The supervisor needs only the Python that is already running."""

    def identity(self, *, with_python: bool) -> str:
        if with_python:
            return self.python().fingerprint()
        return ""

    def location(self) -> str:
        return digest([socket.gethostname(), self.variables()])

    def confines(self, purpose: Purpose) -> bool:
        return False

    def variables(self) -> dict[str, str]:
        return clean_variables()

    def find_program(self, name: str) -> Path | None:
        program = shutil.which(name)
        return Path(program) if program else None

    def python(self) -> Interpreter:
        if self._python is None:
            self._python = current_interpreter(self.repository.root)
        return self._python

    def access(self, workspace: Workspace) -> Access:
        root = self.repository.root
        other_workspaces = [workspaces_root(), *(folder.parent for folder in workspace.elsewhere)]
        allowed = [root / Path(path).expanduser() for path in self._config.bench.sandbox_writable]
        return Access(
            hidden=(root, *self.repository.checkouts, *other_workspaces),
            writable=(workspace.root, *workspace.elsewhere, *allowed),
        )

    def run(self, process: Process) -> Finished:
        return supervised.run(self._restricted(process))

    def in_background(self, process: Process) -> AbstractContextManager[object]:
        return supervised.in_background(self._restricted(process))

    def close(self) -> None:
        supervised.close_idle_supervisors()
        wait_for_removals()

    def _restricted(self, process: Process) -> Process:
        if process.purpose != "agent":
            # The others may run what an agent wrote, and their logs are stored.
            process = replace(process, env=without_credentials(process.env, self._config.builtin.api_key_env))
        if process.needs_confinement or self.confines(process.purpose):
            process = replace(process, argv=confined(process.argv, process.cwd, process.access))
        return process
