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
        self.mined = mined
        self.in_use = set_up.tasks
        self._config = set_up.config
        self._library = library
        self._engine = engine
        self._listener = listener
        table = set_up.config.evolve
        self.screened = table.screen * table.candidates
        """The most tasks that one screening uses."""
        self.is_limited = any(self._limit_cuts(source) for source in set_up.config.bench.sources)
        """Whether `limit` under ``[evolve]`` leaves tasks out."""

    @cached_property
    def verifications(self) -> dict[str, Verification]:
        total = len(self.in_use)

        def show_progress(done: int) -> None:
            self._listener.progress(f"Verifying tasks, at no cost: {done} of {total}")

        return self._engine.verify(show_progress)

    @cached_property
    def valid(self) -> list[Task]:
        """The tasks in use that can be scored: the history's, newest first whatever a hook did, then the made ones."""
        usable = {task_id for task_id, verification in self.verifications.items() if verification.valid}
        tasks = [task for task in self.mined if task.id in usable]
        return sorted(tasks, key=lambda task: bool(task.recipe))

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
        mined = self.of_history
        if not mined:
            return []
        made = len(_made(self.held_out()))
        newest = mined[split.history_to_hold_out(len(mined), made, self._wanted)]
        cutoff = history.Cutoff(newest_training=Landmark.of(newest))
        if self._library.split().cutoffs and self.training([cutoff]) == self.training():
            return []
        return [cutoff]

    def next_split(self) -> list[history.Event]:
        """Return the events that would give the learner its tasks."""
        events = self.next_cutoff()
        training = self.training(events)
        enough = min(FEWEST_TRAINING, self._wanted)
        if _made(training):
            # Once some files are training files, a handful of tasks is no reason to give up more.
            enough = 1
        if len(training) >= enough:
            return events
        made = _made(self.held_out(events))
        if files := split.files_for_training(made, self._wanted - len(training)):
            events.append(history.FileSplit(training_files=tuple(files)))
        return events

    def describe(self) -> str:
        held = self.held_out()
        training = self.training()
        made = len(_made(held))
        line = f"{count(len(self.valid), 'valid task')}: {len(training)} for training"
        if by_file := len(_made(training)):
            line += f" ({by_file} of them from today's code, split by source file)"
        if not made:
            return f"{line}, the newest {len(held)} held out."
        return f"{line}, {len(held)} held out ({made} of them from today's code)."

    def require(self, design: Design, number: int, tasks: int, left_out: int = 0) -> None:
        """Raise TooFewTasksError unless attempt `number` could pass on this many held-out tasks."""
        if tasks >= design.fewest_tasks():
            return
        held = count(tasks, "held-out task")
        if left_out:
            held += f" ({left_out} more left out, because the skill or your agent files give their fix away)"
        gain = "a saving of 20%"
        if design.objective in ("tests", "accepted"):
            gain = "a gain of 20 points"
        raise TooFewTasksError(
            f"Too few tasks: with {held}, no result could pass, "
            f"so nothing was run. Attempt {number} needs at least {design.fewest_tasks()} if the skill wins every "
            f"one, and about {design.tasks_needed(0.2)} to prove {gain}. {self.remedy()}"
        )

    def remedy(self) -> str:
        """Return what would give more held-out tasks."""
        # A cutoff never moves back, so older tasks would only add to training.
        is_worth_raising = self._config.bench.sources != ("history",) or not self._library.split().cutoffs
        remedies = []
        if advice := more_sources(self._config.bench.sources):
            remedies.append(advice)
        if self.is_limited and is_worth_raising:
            remedies.append("Raise `limit` under [evolve] in the config.")
        return " ".join(remedies) or "New commits will be held out too."

    @property
    def _wanted(self) -> int:
        return max(self._config.evolve.train, self.screened)

    def _limit_cuts(self, source: str) -> bool:
        """Return whether a source has reached the limit, and has more tasks than are in use."""
        in_use = sum(task.source == source for task in self.in_use)
        mined = sum(task.source == source for task in self.mined)
        return 0 < self._config.evolve.limit <= in_use < mined

    def _valid_of(self, tasks: Sequence[Task]) -> list[Task]:
        chosen = {task.id for task in tasks}
        return [task for task in self.valid if task.id in chosen]


def _made(tasks: Sequence[Task]) -> list[Task]:
    """Return those of `tasks` that were made from today's code."""
    return [task for task in tasks if task.recipe]
