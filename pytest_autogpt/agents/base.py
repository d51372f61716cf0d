"""What an agent is given, and what it must provide."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.serialization import json_lines


@dataclass(frozen=True, kw_only=True)
class Job:
    """One task, as put to an agent."""

    prompt: str
    prompt_file: Path
    snapshot: Snapshot
    scratch: Path
    """A folder of the agent's own, outside the snapshot."""
    model: str = ""
    effort: str = ""
    args: tuple[str, ...] = ()
    budget_usd: float = 0
    """The most that this trial should cost; 0 for no cap."""
    test_cmd: str = ""
    """A shell command that runs the tests which the agent may see; empty for a learner."""
    off_limits: tuple[Path, ...] = ()
    """Where answers are kept. An agent with a sandbox of its own should hide these."""
    readable: tuple[Path, ...] = ()
    """What the task needs to read, even inside those: its dependencies."""
    writable: tuple[Path, ...] = ()
    """Besides the snapshot: its throwaway environment and temporary folder."""


@dataclass(frozen=True, kw_only=True)
class Command:
    """A process to start in the snapshot, without a shell."""

    argv: Sequence[str]
    stdin: str | None = None
    env: Mapping[str, str] | None = None
    """All of its variables. By default, the snapshot's."""
    readable: Sequence[Path] = ()
    """What it needs to read under --autogpt-sandbox, even inside the repository."""


@dataclass(frozen=True, kw_only=True)
class Output:
    """What a command left when it ended."""

    stdout: str
    stderr: str
    exit_code: int
    timed_out: bool
    changed: bool
    """Whether its patch holds anything."""
    snapshot: Path
    scratch: Path

    @property
    def last_words(self) -> str:
        lines = [*self.stdout.strip().splitlines()[-5:], *self.stderr.strip().splitlines()[-5:]]
        return "\n".join([f"exit status {self.exit_code}", *(line[:300] for line in lines)])


class Agent(ABC):
    """Subclass this to add an agent, and return it from ``pytest_autogpt_agent``."""

    name: str = "agent"
    """Starts the default name of its variants."""

    @abstractmethod
    def command(self, job: Job) -> Command:
        """The process that does the work."""

    def read(self, output: Output) -> AgentRun:
        """What the output says of the run. Duration and exit status are filled in afterwards."""
        failed_to_start = output.exit_code != 0 and not output.timed_out and not output.changed
        last_line = output.stdout.strip().rpartition("\n")[2]
        cost = next(json_lines(last_line), {}).get("total_cost_usd")
        return AgentRun(
            cost_usd=dollars(cost),
            unavailable=output.last_words if failed_to_start else None,
            final_message=output.stdout.strip()[-1000:],
        )

    def check(self) -> None:  # noqa: B027
        """Raise AutogptError if it cannot run here. Called before any money is spent, and spends none."""

    def prepare(self, snapshot: Snapshot) -> list[str]:
        """Make a snapshot safe for this agent, and return a note for the user on each change."""
        return []

    def reads(self, path: str) -> bool:
        """Whether it would ever load this instruction or skill file."""
        return True

    def fingerprint(self) -> str:
        """Text that changes when the agent does. Stored trials are replayed only while it stays the same."""
        return self.name


def dollars(value: object) -> float | None:
    """A negative or endless cost would undo the budget, so it counts as unknown."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
        return float(value)
    return None
