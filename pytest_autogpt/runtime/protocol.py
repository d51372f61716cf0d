"""What a runtime is given, and what it must provide. Every command on a snapshot goes through one."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.interpreter import Interpreter
from pytest_autogpt.runtime.logs import LOG_LIMIT

Purpose = Literal["agent", "tests", "setup", "install", "service", "tool"]
"""Why a command is run, from which a runtime decides what it may reach.

An `agent` is also a learner or a judge. `tests` covers checks, and `setup` covers ``setup_cmd`` and builds: both run
what an agent wrote. `install` and `service` are the user's ``install_cmd`` and ``services_cmd``. A `tool` is an install
of our own.
"""


@dataclass(frozen=True, kw_only=True)
class Repository:
    """Where the user's history lies. It holds every answer."""

    root: Path
    checkouts: tuple[Path, ...] = ()
    """Its git folder and its other worktrees."""


@dataclass(frozen=True, kw_only=True)
class Access:
    """What a confined command may touch. All other paths are read-only, and where these nest the innermost decides."""

    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()

    def plus(
        self, *, hidden: Iterable[Path] = (), readable: Iterable[Path] = (), writable: Iterable[Path] = ()
    ) -> "Access":
        return Access(
            hidden=(*self.hidden, *hidden),
            readable=(*self.readable, *readable),
            writable=(*self.writable, *writable),
        )


@dataclass(frozen=True, kw_only=True)
class Process:
    """A command to run to its end."""

    purpose: Purpose
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    logs: Path
    """The folder that gets its output and status, even if the caller dies. `supervised.read_finished` reads it."""
    timeout: float
    stdin: str | None = None
    split_stderr: bool = False
    limit: int = LOG_LIMIT
    """How many bytes of each output stream are kept."""
    ends_at_limit: bool = False
    """Whether more output than that counts as running out of time."""
    access: Access = Access()
    needs_confinement: bool = False
    """Whether it must be confined even by a runtime that confines nothing else."""
    grace: float = 0
    """How long it has between SIGTERM and SIGKILL, if its caller ends first."""


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A command that ended by itself or at its time limit."""

    exit_code: int
    timed_out: bool
    duration_s: float
    stdout: bytes
    stderr: bytes

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def output(self) -> str:
        return (self.stdout + self.stderr).decode(errors="replace")


class Runtime(Protocol):
    """A place where commands run. It owns the programs, variables and paths that they see.

    A workspace has the same path inside a runtime as outside, so files are written and read without it.
    `registry.RUNTIMES` lists the runtimes.
    """

    repository: Repository

    def __init__(self, repository: Repository, config: Config) -> None:
        """This must start nothing."""

    @staticmethod
    def is_chosen(config: Config) -> bool:
        """Return whether the config asks for this runtime."""

    def check(self) -> None:
        """Raise AutogptError if it cannot run commands on this machine."""

    def identity(self, *, with_python: bool) -> str:
        """Return a key for what is installed. A stored verification holds only while this stays the same."""

    def location(self) -> str:
        """Return a key that two processes of one run share only if a command would behave alike in both."""

    def confines(self, purpose: Purpose) -> bool:
        """Return whether it enforces `Process.access` on such a command."""

    def variables(self) -> dict[str, str]:
        """Return the variables that commands start from."""

    def find_program(self, name: str) -> Path | None:
        """Return the program of this name on its PATH."""

    def python(self) -> Interpreter:
        """Return the Python environment in which the project is tested, unless one of the task's day is built."""

    def access(self, workspace: Workspace) -> Access:
        """Return the access of a command in `workspace`, from which every copy of an answer is hidden."""

    def run(self, process: Process) -> Finished:
        """Run a command until it ends or times out, and leave none of its processes behind.

        Only an agent may get a model's credentials. Raise AutogptError if the command cannot be started.
        """

    def in_background(self, process: Process) -> AbstractContextManager[object]:
        """Start a command that serves the others. It and its processes end with the context, or with this process."""

    def close(self) -> None:
        """End whatever it has kept running. It may still be used afterwards."""
