"""The valid tasks that evolution uses, split into training tasks and held-out ones."""

from collections.abc import Sequence
from functools import cached_property

from pytest_autogpt.analysis.sequential import Design
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution.engine import Engine, Listener, SetUp
from pytest_autogpt.evolution.skills import history, split
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.evolution.skills.split import Landmark
from pytest_autogpt.tasks.funnel import more_sources

FEWEST_TRAINING = 8
"""With fewer training tasks than this in the history, some are taken from today's code."""


class TooFewTasksError(AutogptError):
    """No result could pass the gate."""


class TaskSplit:
    def __init__(
        self, mined: Sequence[Task], set_up: SetUp, library: Library, engine: Engine, listener: Listener
    ) -> None:
        self.mined, self.in_use, self._config = mined, set_up.tasks, set_up.config
        self._library, self._engine, self._listener = library, engine, listener
        table = set_up.config.evolve
        self.screened = table.screen * table.candidates
        """The most tasks that one screening uses."""
        self.is_limited = any(
            0
            < table.limit
            <= sum(task.source == source for task in self.in_use)
            < sum(t.source == source for t in mined)
            for source in set_up.config.bench.sources
        )
        """Whether `limit` under ``[evolve]`` leaves tasks out."""

    @cached_property
    def verifications(self) -> dict[str, Verification]:
        total = len(self.in_use)
        return self._engine.verify(
            lambda done: self._listener.progress(f"Verifying tasks, at no cost: {done} of {total}")
        )

    @cached_property
    def valid(self) -> list[Task]:
        """The tasks in use that can be scored: the history's, newest first whatever a hook did, then the made ones."""
        usable = {task for task, found in self.verifications.items() if found.valid}
        return sorted((task for task in self.mined if task.id in usable), key=lambda task: bool(task.recipe))

    @property
    def of_history(self) -> list[Task]:
        return [task for task in self.valid if not task.recipe]

    def held_out(self, further: Sequence[history.Event] = ()) -> list[Task]:
        """Return the valid tasks that are held out, or would be after `further` events."""
        return self._valid_of(self._library.split(further).held_out(self.mined))

    def training(self, further: Sequence[history.Event] = ()) -> list[Task]:
        return self._valid_of(self._library.split(further).training(self.mined))

    def next_cutoff(self) -> list[history.Event]:
        """Return the cutoff that the tasks call for, unless that would be a move backwards or none."""
        if not self.valid:
            raise AutogptError("None of the tasks in use is valid. `autogpt bench tasks` says why.")
        if not (mined := self.of_history):
            return []
        made = sum(bool(task.recipe) for task in self.held_out())
        newest = mined[split.history_to_hold_out(len(mined), made, self._wanted)]
        cutoff = history.Cutoff(newest_training=Landmark.of(newest))
        return [cutoff] if not self._library.split().cutoffs or self.training([cutoff]) != self.training() else []

    def next_split(self) -> list[history.Event]:
        """Return the events that would give the learner its tasks."""
        events = self.next_cutoff()
        training, made = self.training(events), [task for task in self.held_out(events) if task.recipe]
        # Once some files are training files, a handful of tasks is no reason to give up more.
        is_short = len(training) < (1 if any(t.recipe for t in training) else min(FEWEST_TRAINING, self._wanted))
        files = split.files_for_training(made, self._wanted - len(training)) if is_short else []
        return [*events, history.FileSplit(training_files=tuple(files))] if files else events

    def describe(self) -> str:
        held, training = self.held_out(), self.training()
        made, by_file = sum(bool(task.recipe) for task in held), sum(bool(task.recipe) for task in training)
        line = f"{count(len(self.valid), 'valid task')}: {len(training)} for training"
        line += f" ({by_file} of them from today's code, split by source file)" if by_file else ""
        if not made:
            return f"{line}, the newest {len(held)} held out."
        return f"{line}, {len(held)} held out ({made} of them from today's code)."

    def require(self, design: Design, number: int, tasks: int, left_out: int = 0) -> None:
        """Raise TooFewTasksError unless attempt `number` could pass on this many held-out tasks."""
        if tasks < design.fewest_tasks():
            unfair = f" ({left_out} more left out, because it names or quotes their fix)" if left_out else ""
            gain = "a gain of 20 points" if design.objective in ("tests", "accepted") else "a saving of 20%"
            raise TooFewTasksError(
                f"Too few tasks: with {count(tasks, 'held-out task')}{unfair}, no result could pass, "
                f"so nothing was run. Attempt {number} needs at least {design.fewest_tasks()} if the skill wins every "
                f"one, and about {design.tasks_needed(0.2)} to prove {gain}. {self.remedy()}"
            )

    def remedy(self) -> str:
        """Return what would give more held-out tasks."""
        # A cutoff never moves back, so older tasks would only add to training.
        is_worth_raising = self._config.bench.sources != ("history",) or not self._library.split().cutoffs
        limit = "Raise `limit` under [evolve] in the config." * (self.is_limited and is_worth_raising)
        remedies = " ".join(filter(None, [more_sources(self._config.bench.sources), limit]))
        return remedies or "New commits will be held out too."

    @property
    def _wanted(self) -> int:
        return max(self._config.evolve.train, self.screened)

    def _valid_of(self, tasks: Sequence[Task]) -> list[Task]:
        chosen = {task.id for task in tasks}
        return [task for task in self.valid if task.id in chosen]
