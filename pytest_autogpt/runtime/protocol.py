"""What a runtime is given, and what it must provide. Every command on a snapshot goes through one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.copies import Releases
from pytest_autogpt.runtime.interpreter import Interpreter
from pytest_autogpt.runtime.logs import LOG_LIMIT
from pytest_autogpt.runtime.refusals import Refusal
from pytest_autogpt.runtime.secrets import Secrets

Purpose = Literal["preset", "agent", "tests", "setup", "install", "service", "tool"]
"""Why a command is run, from which a runtime decides what it may reach.

A `preset` is an agent that is known by name, and an `agent` is one of the user's own; either may be a learner or a
judge. `tests` covers checks, and `setup` covers ``setup_cmd`` and builds: both run what an agent wrote. `install` and
`service` are the user's ``install_cmd`` and ``services_cmd``. A `tool` is an install of our own.
"""
Care = Literal["usual", "repeat", "watch"]
"""What matters more than a command's speed.

A `repeat` can decide against a patch, so it must not fail for a cache that it may only read. With `watch`, the
connections that are refused are recorded. That can disturb a program which gets many signals, so no such run decides a
verdict.
"""


@dataclass(frozen=True, kw_only=True)
class Repository:
    """Where the user's history lies. It holds every answer."""

    root: Path
    checkouts: tuple[Path, ...] = ()
    """Its git folder and its other worktrees."""
    forges: tuple[str, ...] = ()
    """The hosts of its remotes, as patterns."""


@dataclass(frozen=True, kw_only=True)
class Home:
    """Where a snapshot's sealed commands have their HOME and their caches. The runtime makes both folders."""

    folder: Path
    caches: Path
    tree: Tree
    """The project's files, which say what caches it uses."""
    is_trusted: bool
    """Whether the snapshot's code is the project's own, so that other snapshots may get what it downloads."""


@dataclass(frozen=True, kw_only=True)
class Access:
    """What a sealed command needs beyond what its purpose gets. Where paths nest, the innermost decides."""

    hidden: tuple[Path, ...] = ()
    """Where answers are."""
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    hosts: tuple[str, ...] = ()
    """As patterns of `core.hosts`."""
    variables: tuple[str, ...] = ()
    """Globs for the user's variables."""
    inherited: Mapping[str, str] = field(default_factory=dict)
    """The user's variables, as they were when the command's were made from them."""
    home: Home | None = None
    downloads: bool = False
    """Whether it is also a build that gets its own packages."""
    copies: tuple[Path, ...] = ()
    """Installed copies of the project. They are hidden too."""
    releases: Releases | None = None
    """What no toolchain may show it a copy of."""
    care: Care = "usual"

    def plus(
        self,
        *,
        hidden: Iterable[Path] = (),
        readable: Iterable[Path] = (),
        writable: Iterable[Path] = (),
        hosts: Iterable[str] = (),
        variables: Iterable[str] = (),
    ) -> "Access":
        return replace(
            self,
            hidden=(*self.hidden, *hidden),
            readable=(*self.readable, *readable),
            writable=(*self.writable, *writable),
            hosts=(*self.hosts, *hosts),
            variables=(*self.variables, *variables),
        )

    def joined(self, other: "Access") -> "Access":
        """Return it with the other's paths, hosts and variables too."""
        return self.plus(
            hidden=other.hidden,
            readable=other.readable,
            writable=other.writable,
            hosts=other.hosts,
            variables=other.variables,
        )


@dataclass(frozen=True, kw_only=True)
class Process:
    """A command to run to its end."""

    purpose: Purpose
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    logs: Path
    """The folder that gets its output and status, even if the caller dies. It must be out of the command's reach."""
    timeout: float
    stdin: str | None = None
    split_stderr: bool = False
    limit: int = LOG_LIMIT
    """How many bytes of each output stream are kept."""
    ends_at_limit: bool = False
    """Whether more output than that counts as running out of time."""
    access: Access = Access()
    reports: Path | None = None
    """A folder that it writes its results to. See `supervised.written_in_time`."""
    is_always_sealed: bool = False
    """Whether it must be sealed even by a runtime that seals nothing else."""
    grace: float = 0
    """How long it has between SIGTERM and SIGKILL, if its caller ends first."""
    remover: Sequence[str] = ()
    """For a command that only asks an engine to run its processes, the command that removes those."""


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A command that ended by itself or at its time limit."""

    exit_code: int
    timed_out: bool
    duration_s: float
    stdout: bytes
    stderr: bytes
    seal: str = ""
    """The mechanism that sealed it, if any did."""
    reached: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    """The hosts that it tried, each as ``name:port``, as far as its network was limited."""
    fault: str = ""
    """Why its result says nothing of the command, if the machine has failed it. Only an agent's is returned so."""
    may_collide: bool = True
    """Whether another command could have held a port that it wanted."""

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
    secrets: Secrets
    """All that it has handed to commands so far."""

    def __init__(self, repository: Repository, config: Config) -> None:
        """This must start nothing."""

    @staticmethod
    def is_chosen(config: Config) -> bool:
        """Return whether the config asks for this runtime."""

    def check(self) -> None:
        """Raise AutogptError if it cannot run commands on this machine."""

    def settle(self, on_progress: Callable[[str], None]) -> Config:
        """Make what all the workers of a run share, and return the config that names just that.

        It is called where the repository is, and may take minutes.
        """

    def send(self, name: str, offset: int) -> bytes:
        """Return a piece of what `receive` asks for. An empty piece is its end."""

    def receive(self, read: Callable[[str, int], bytes]) -> None:
        """On another machine, get what `settle` has made. `read` calls the controller's `send`."""

    def on_host(self) -> "Runtime":
        """Return the runtime for what needs this machine's programs, such as services and judges."""

    def cache(self) -> Path:
        """Return the folder for what is installed, which may be of no use to another runtime."""

    def describe(self) -> list[str]:
        """Return a line that says what is in force, and one for each limit that it cannot enforce."""

    def identity(self, *, with_python: bool) -> str:
        """Return a key for what is installed. A stored verification holds only while this stays the same."""

    def location(self) -> str:
        """Return a key that two processes of one run share only if a command would behave alike in both."""

    def variables(self) -> dict[str, str]:
        """Return the user's variables, which commands' own are made from."""

    def variables_of(self, process: Process) -> dict[str, str]:
        """Return those of a command's variables that it would get."""

    def find_program(self, name: str) -> Path | None:
        """Return the program of this name on its PATH."""

    def python(self) -> Interpreter:
        """Return the Python environment in which the project is tested, unless one of the task's day is built."""

    def tools_python(self) -> Interpreter:
        """Return the Python for tools that are no part of the project."""

    def probe(self, python: Path) -> Interpreter:
        """Return the Python environment that this program starts, which lies in its `cache`."""

    def access(self, workspace: Workspace) -> Access:
        """Return the access of a command in `workspace`, from which every copy of an answer is hidden."""

    def run(self, process: Process) -> Finished:
        """Run a command until it ends or times out, and leave none of its processes behind.

        Its output is not masked. Raise AutogptError if it cannot be started.
        """

    def refusals(self, process: Process, finished: Finished, text: str) -> list[Refusal]:
        """Return what a command was refused. `text` is what it said of its failures."""

    def in_background(self, process: Process) -> AbstractContextManager[object]:
        """Start a command that serves the others. It and its processes end with the context, or with this process."""

    def close(self) -> None:
        """End whatever it has kept running. It may still be used afterwards."""
