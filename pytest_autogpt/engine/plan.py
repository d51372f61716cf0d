"""What a run will do. It is settled on the controller before any money is spent, and sent to every worker."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Revision, Task
from pytest_autogpt.engine.revisions import Arm


@dataclass(frozen=True, kw_only=True)
class JudgeSetUp:
    agent: str
    """The judge's key."""
    files: dict[str, str]
    """The text of the checkout's files that its question names, which is the same for every variant."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    repository: str
    checkouts: list[str]
    config: Config
    arms: list[Arm]
    tasks: list[Task]
    mode: Literal["run", "verify", "regrade", "calibrate"] = "run"
    repeat: int = 1
    keep: bool = False
    graded_alike: tuple[Revision, ...] = ()
    """The revisions, besides the arms', whose trials of each task are graded again if their verdicts are stale."""
    regrade_all: bool = False
    """Whether to grade those trials again even if nothing has changed."""
    retry_lost: bool = False
    """Whether to verify again the tasks that were lost to their environment."""
    snapshot_hooks: str = ""
    """A key for the code of the hooks that change every snapshot, and so can change a test's result."""
    judges: dict[str, JudgeSetUp] = field(default_factory=dict)
    """The judge of each `ask` check, by the check's name. It is empty in a run that must cost nothing."""
    modules: dict[str, str] = field(default_factory=dict)
    """The conftest and the Python files beside it, for workers outside the repository."""
    scripts: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    """For those workers too, the path and content of a command agent's own script, by its word in the command."""
    errors: dict[str, int] = field(default_factory=dict)
    """How often each task has ended in an error and still waits for a verdict."""


class SlotKey(NamedTuple):
    revision: str
    task: str
    repeat: int


@dataclass(frozen=True)
class Slot:
    """The place of one trial in a run: a task, an arm, and which repeat."""

    task: Task
    repeat: int
    arm: Arm

    @property
    def key(self) -> SlotKey:
        return SlotKey(self.arm.revision.id, self.task.id, self.repeat)

    @property
    def id(self) -> str:
        words = "-".join(re.findall(r"[a-z0-9]+", self.task.title.lower())[:6])[:50].rstrip("-")
        repeat = f"repeat{self.repeat}" if self.repeat > 1 else ""
        return "-".join(
            filter(None, [self.task.id, words, repeat, self.arm.revision.purpose and self.arm.revision.variant])
        )


def slots(plan: Plan) -> list[Slot]:
    """Return a run's slots in order.

    Tasks that ended in an error come last, or a few that always do would stop every run before the rest.
    """
    repeats = range(1, plan.repeat + 1)
    if len(plan.arms) == 1:
        # Every task once before any twice, so that a run cut short still covers them all.
        every = [Slot(task, number, plan.arms[0]) for number in repeats for task in plan.tasks]
    else:
        # Arms take turns to go first, so that none has the warm prompt cache or the quiet hour to itself.
        every = [
            Slot(task, number, arm)
            for position, task in enumerate(plan.tasks)
            for number in repeats
            for arm in plan.arms[:: (-1) ** (position + number)]
        ]
    return sorted(every, key=lambda slot: plan.errors.get(slot.task.id, 0))


def other_checkouts(git: Git) -> list[str]:
    """Return the folders besides the checkout that hold the history."""
    lines = git.text("worktree", "list", "--porcelain").splitlines()
    worktrees = [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]
    return [*worktrees, git.text("rev-parse", "--path-format=absolute", "--git-common-dir")]
