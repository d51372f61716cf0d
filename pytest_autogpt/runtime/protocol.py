"""What an executor is given, and what it must provide. Every command on a snapshot goes through one."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.runtime.logs import LOG_LIMIT


@dataclass(frozen=True, kw_only=True)
class Access:
    """What a confined command may touch. All other paths are read-only, and where these nest the innermost decides."""

    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Process:
    """A command to run to its end."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    logs: Path
    """The folder that gets its output and status, even if the caller dies. `read_finished` reads it."""
    timeout: float
    stdin: str | None = None
    split_stderr: bool = False
    limit: int = LOG_LIMIT
    """How many bytes of each output stream are kept."""
    ends_at_limit: bool = False
    """Whether more output than that counts as running out of time."""
    access: Access = Access()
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


class Executor(Protocol):
    """A place where commands run. `executors.EXECUTORS` lists them."""

    confines: bool
    """Whether it enforces `Process.access`, so that the user's caches cannot be written to."""

    def is_chosen(self, settings: EnvironmentSettings) -> bool:
        """Return whether the settings ask for this executor."""

    def check(self) -> None:
        """Raise AutogptError if it cannot run commands on this machine."""

    def run(self, process: Process) -> Finished:
        """Run a command until it ends or times out, and leave none of its processes behind."""

    def in_background(self, process: Process) -> AbstractContextManager[object]:
        """Start a command that serves the others. It and its processes end with the context, or with this process."""


def read_finished(logs: Path) -> Finished | None:
    """Return what an executor left in `logs`, or None if the command was cut off."""
    try:
        status = json.loads((logs / "status.json").read_text())
    except FileNotFoundError:
        return None
    stderr = logs / "stderr"
    return Finished(
        **status, stdout=(logs / "stdout").read_bytes(), stderr=stderr.read_bytes() if stderr.exists() else b""
    )


def own_python() -> tuple[Path, ...]:
    """Return what a confined command must read to run on this interpreter, with this package."""
    return Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]
