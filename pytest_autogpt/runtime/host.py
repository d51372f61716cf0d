"""The runtime that runs commands on this machine, as the user."""

import shutil
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.config import FOLDER, Config
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.workspace import Workspace, cache_root, wait_for_removals, workspaces_root
from pytest_autogpt.runtime import supervised
from pytest_autogpt.runtime.interpreter import Interpreter, current_interpreter, probe
from pytest_autogpt.runtime.protocol import Access, Finished, Process, Repository, Runtime
from pytest_autogpt.runtime.providers import without_model_keys
from pytest_autogpt.runtime.refusals import Refusal
from pytest_autogpt.runtime.seal.seal import Seal
from pytest_autogpt.runtime.seal.variables import matches
from pytest_autogpt.runtime.secrets import Secrets
from pytest_autogpt.runtime.variables import clean_variables


class HostRuntime(Runtime):
    def __init__(self, repository: Repository, config: Config) -> None:
        self.repository = repository
        self.secrets = Secrets()
        self._config = config
        self._seal = Seal(repository, config.bench)
        self._python: Interpreter | None = None

    @staticmethod
    def is_chosen(config: Config) -> bool:
        return config.bench.runtime == "host"

    def check(self) -> None:
        """The supervisor needs only the Python that is already running."""

    def settle(self, on_progress: Callable[[str], None]) -> Config:
        return replace(self._config, bench=self._config.bench.with_image(""))

    def send(self, name: str, offset: int) -> bytes:
        return b""

    def receive(self, read: Callable[[str, int], bytes]) -> None:
        """Each machine has programs of its own."""

    def on_host(self) -> Runtime:
        return self

    def cache(self) -> Path:
        return cache_root()

    def describe(self) -> list[str]:
        return ["host: what an agent writes runs as you, with your files, variables and network"]

    def identity(self, *, with_python: bool) -> str:
        if with_python:
            return self.python().fingerprint()
        return ""

    def location(self) -> str:
        return digest([socket.gethostname(), self.variables()])

    def variables(self) -> dict[str, str]:
        return clean_variables()

    def variables_of(self, process: Process) -> dict[str, str]:
        if self._is_sealed(process):
            return self._seal.variables_of(process)
        if process.purpose in ("agent", "preset"):
            return dict(process.env)
        asked_for = {name: value for name, value in process.env.items() if matches(name, self._config.bench.pass_env)}
        return without_model_keys(process.env, self._config.builtin.api_key_env) | asked_for

    def find_program(self, name: str) -> Path | None:
        program = shutil.which(name)
        return Path(program) if program else None

    def python(self) -> Interpreter:
        if self._python is None:
            self._python = current_interpreter(self.repository.root)
        return self._python

    def tools_python(self) -> Interpreter:
        return probe(Path(sys.executable))

    def probe(self, python: Path) -> Interpreter:
        return probe(python)

    def access(self, workspace: Workspace) -> Access:
        root = self.repository.root
        other_workspaces = [workspaces_root(), *(folder.parent for folder in workspace.elsewhere)]
        # Each of the store's folders may be a link to another disk.
        store = (root / FOLDER, root / FOLDER / "data")
        return Access(
            hidden=(root, *store, *self.repository.checkouts, *other_workspaces, cache_root()),
            writable=(workspace.code, workspace.env, workspace.tmp),
            inherited=self.variables(),
        )

    def run(self, process: Process) -> Finished:
        variables = self.variables_of(process)
        self.secrets.add(Secrets.among(variables))
        if self._is_sealed(process):
            return self._seal.run(process)
        return supervised.run(replace(process, env=variables))

    def refusals(self, process: Process, finished: Finished, text: str) -> list[Refusal]:
        if self._is_sealed(process):
            return self._seal.refusals(process, finished, text)
        return []

    def in_background(self, process: Process) -> AbstractContextManager[object]:
        variables = self.variables_of(process)
        self.secrets.add(Secrets.among(variables))
        return supervised.in_background(replace(process, env=variables))

    def close(self) -> None:
        supervised.close_idle_supervisors()
        wait_for_removals()

    def _is_sealed(self, process: Process) -> bool:
        return process.is_always_sealed
