"""What a run will do. It is settled on the controller before any money is spent, and sent to every worker."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import DiscoveredFiles
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.checks.judge import JudgeSetUp
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.records import AUDIT, Revision, Task
from pytest_autogpt.core.trees import overlaid
from pytest_autogpt.run.halves import Draw, Half
from pytest_autogpt.runtime.protocol import Repository

Work = Literal["trial", "verify", "regrade", "calibrate", "preview", "add-ons"]
"""What is done with each task. Only a trial runs an agent; `run.upkeep` has the rest."""
Retries = Literal["none", "invalid", "all"]
"""Which verifications are made again if they are in doubt. With `all`, a task may come to require fewer tests."""


@dataclass(frozen=True, kw_only=True)
class Arm:
    """One of the set-ups that a run pays for. A comparison, an audit and a test of a skill have two or more."""

    revision: Revision
    files: AgentFiles
    bench: Bench
    """The settings, with its own agent and model."""
    shares: bool = False
    """Whether the user did not name it, so that it may replay another variant's trials."""
    has_default_files: bool = False
    """Whether it has today's agent files only because a comparison gives them by default."""
    pass_env: tuple[str, ...] = ()
    """Globs for the variables that only its agent gets."""
    half: Half | None = None
    draws: tuple[Draw, ...] = ()
    """If there are any, the arm runs just these."""
    seen: dict[str, str] = field(default_factory=dict)
    """The text of the files that its agent sees on the newest task, for reports."""
    giveaways: dict[str, str] = field(default_factory=dict)
    """The tasks whose answer it is given, each with the file that holds it."""

    @property
    def is_free(self) -> bool:
        return self.bench.agent in DRY_RUNS


@dataclass(frozen=True, kw_only=True)
class Plan:
    root: str
    checkouts: list[str]
    forges: list[str]
    config: Config
    arms: list[Arm]
    tasks: list[Task]
    work: Work = "trial"
    repeat: int = 1
    keep: bool = False
    graded_alike: tuple[Revision, ...] = ()
    """The revisions, besides the arms', whose trials of each task are graded again if their verdicts are stale."""
    regrades_all: bool = False
    retries: Retries = "none"
    renews: bool = False
    """Whether a stored trial is bought again if it would be no pair with the other arms' trials."""
    stops_early: bool = False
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

    @property
    def repository(self) -> Repository:
        return Repository(root=Path(self.root), checkouts=tuple(map(Path, self.checkouts)), forges=tuple(self.forges))

    def config_of(self, arm: Arm) -> Config:
        return replace(self.config, bench=arm.bench)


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
        for draw in self.arm.draws:
            if draw.task == self.task.id and draw.repeat == self.repeat:
                return draw
        return None

    @property
    def parts(self) -> tuple[str, ...] | None:
        """The parts that it has, if it is an audit's or a screening's."""
        if self.draw:
            return self.draw.parts
        if self.arm.half:
            return self.arm.half.present[self.task.id][self.repeat - 1]
        return None

    @property
    def files(self) -> AgentFiles:
        files = self.arm.files
        if self.draw:
            return replace(files, current=DiscoveredFiles(files=overlaid(files.current.files, self.draw.changes)))
        if self.arm.half:
            left_out = set(self.arm.half.parts).difference(self.parts or ())
            return replace(files, parts_left_out=tuple(sorted(left_out)))
        return files

    @property
    def key(self) -> SlotKey:
        return SlotKey(self.arm.revision.id, self.task.id, self.repeat)

    @property
    def id(self) -> str:
        words = re.findall(r"[a-z0-9]+", self.task.title.lower())
        parts = [self.task.id, "-".join(words[:6])[:50].rstrip("-")]
        if self.repeat > 1:
            parts.append(f"repeat{self.repeat}")
        if self.is_one_of_several or self.arm.revision.purpose:
            parts.append(self.arm.revision.variant)
        return "-".join(part for part in parts if part)


def slots(plan: Plan) -> list[Slot]:
    """Return a run's slots in order.

    Tasks that ended in an error come last, or a few that always do would stop every run before the rest.
    """
    arms = plan.arms
    places = [(position, repeat) for position in range(len(plan.tasks)) for repeat in range(1, plan.repeat + 1)]
    is_read_task_by_task = plan.stops_early or (len(arms) > 1 and arms[0].revision.purpose not in ("", AUDIT))
    if not is_read_task_by_task:
        # Every task once before any twice, so that a run cut short still covers them all.
        places.sort(key=lambda place: place[1])
    ordered = []
    for position, repeat in places:
        for turn in range(len(arms)):
            # Arms take turns to go first, so that none has the warm prompt cache or the quiet hour to itself.
            arm = arms[(position + repeat + turn) % len(arms)]
            slot = Slot(plan.tasks[position], repeat, arm, is_one_of_several=len(arms) > 1)
            if slot.draw or not arm.draws:
                ordered.append(slot)
    return sorted(ordered, key=lambda slot: plan.errors.get(slot.task.id, 0))
