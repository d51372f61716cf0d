"""What a run will do. It is settled on the controller before any money is spent, and sent to every worker."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import Found
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import AUDIT, Revision, Task
from pytest_autogpt.core.trees import overlaid
from pytest_autogpt.run.halves import Draw
from pytest_autogpt.store.revisions import Arm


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
    mode: Literal["run", "verify", "regrade", "calibrate", "preview"] = "run"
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

    def config_of(self, arm: Arm) -> Config:
        return replace(self.config, bench=arm.bench or self.config.bench)

    def is_free(self, arm: Arm) -> bool:
        return self.config_of(arm).bench.agent in DRY_RUNS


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
    is_one_of_several: bool = False

    @property
    def draw(self) -> Draw | None:
        return next((each for each in self.arm.draws if (each.task, each.repeat) == (self.task.id, self.repeat)), None)

    @property
    def parts(self) -> tuple[str, ...] | None:
        """The parts that it has, if it is an audit's or a screening's."""
        if self.draw:
            return self.draw.parts
        return self.arm.half.present(self.task, self.repeat) if self.arm.half else None

    @property
    def files(self) -> AgentFiles:
        if self.draw:
            return replace(
                self.arm.files, current=Found(files=overlaid(self.arm.files.current.files, self.draw.changes))
            )
        every = self.arm.half.parts if self.arm.half else ()
        return replace(self.arm.files, parts_left_out=tuple(sorted({*every} - {*(self.parts or ())})))

    @property
    def key(self) -> SlotKey:
        return SlotKey(self.arm.revision.id, self.task.id, self.repeat)

    @property
    def id(self) -> str:
        words = "-".join(re.findall(r"[a-z0-9]+", self.task.title.lower())[:6])[:50].rstrip("-")
        repeat = f"repeat{self.repeat}" if self.repeat > 1 else ""
        variant = self.arm.revision.variant if self.is_one_of_several or self.arm.revision.purpose else ""
        return "-".join(filter(None, [self.task.id, words, repeat, variant]))


def slots(plan: Plan) -> list[Slot]:
    """Return a run's slots in order.

    Tasks that ended in an error come last, or a few that always do would stop every run before the rest.
    """
    arms = plan.arms
    rounds = [
        (task, number, position) for position, task in enumerate(plan.tasks) for number in range(1, plan.repeat + 1)
    ]
    if len(arms) == 1 or arms[0].revision.purpose in ("", AUDIT):
        # Every task once before any twice, so that a run cut short still covers them all. The gate reads task by task.
        rounds.sort(key=lambda each: each[1])
    # Arms take turns to go first, so that none has the warm prompt cache or the quiet hour to itself.
    every = [
        Slot(task, number, arms[(position + number + turn) % len(arms)], len(arms) > 1)
        for task, number, position in rounds
        for turn in range(len(arms))
    ]
    every = [slot for slot in every if slot.draw or not slot.arm.draws]
    return sorted(every, key=lambda slot: plan.errors.get(slot.task.id, 0))
