"""The valid tasks that evolution uses, split into training tasks and held-out ones."""

from collections.abc import Sequence
from functools import cached_property

from pytest_autogpt.analysis import sequential
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution.engine import Engine, Listener, SetUp
from pytest_autogpt.evolution.skills import history, split
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.evolution.skills.split import Landmark


class TooFewTasksError(AutogptError):
    """No result could pass the gate."""


class TaskSplit:
    def __init__(
        self, mined: Sequence[Task], set_up: SetUp, library: Library, engine: Engine, listener: Listener
    ) -> None:
        self.mined, self.in_use = mined, set_up.tasks
        self._library, self._engine, self._listener = library, engine, listener
        self._repeats = set_up.config.evolve.repeats
        self.is_limited = len(self.in_use) == set_up.config.evolve.limit < len(mined)
        """Whether `limit` under ``[evolve]`` leaves tasks out."""

    @cached_property
    def verifications(self) -> dict[str, Verification]:
        total = len(self.in_use)
        return self._engine.verify(
            lambda done: self._listener.progress(f"Verifying tasks, at no cost: {done} of {total}")
        )

    @cached_property
    def valid(self) -> list[Task]:
        """The tasks in use that can be scored. They are newest first, whatever order a hook gave them."""
        usable = {task for task, found in self.verifications.items() if found.valid}
        return [task for task in self.mined if task.id in usable]

    def newer_than_cutoff(self, cutoff: Landmark | None = None) -> Sequence[Task]:
        """Return every mined task that is held out, or would be with a further `cutoff`."""
        return split.held_out(self.mined, [*self._library.cutoffs, *filter(None, [cutoff])])

    def held_out(self, cutoff: Landmark | None = None) -> list[Task]:
        """Return the valid tasks that are held out, or would be with a further `cutoff`."""
        held = {task.id for task in self.newer_than_cutoff(cutoff)}
        return [task for task in self.valid if task.id in held]

    def training(self) -> list[Task]:
        return self.valid[len(self.held_out()) :]

    def next_cutoff(self) -> Landmark | None:
        """Return the cutoff that holds out the newest half, unless that would be a move backwards or none."""
        if not self.valid:
            raise AutogptError("None of the tasks in use is valid. `autogpt bench tasks` says why.")
        cutoff = Landmark.of(self.valid[len(self.valid) // 2])
        return cutoff if not self._library.cutoffs or self.held_out(cutoff) != self.held_out() else None

    def fix_cutoff(self, cutoff: Landmark | None) -> None:
        if cutoff:
            self._library.record(history.Cutoff(newest_training=cutoff))
        self._listener.say(
            f"{count(len(self.valid), 'valid task')}: {len(self.training())} for training, "
            f"the newest {len(self.held_out())} held out."
        )

    def require(self, number: int, tasks: int, left_out: int = 0) -> None:
        """Raise TooFewTasksError unless attempt `number` could pass on this many held-out tasks."""
        alpha = sequential.error_share(number)
        if tasks < sequential.fewest_tasks(alpha):
            unfair = f" ({left_out} more left out, because it names or quotes their fix)" if left_out else ""
            more = "New commits will be held out too."
            if self.is_limited and not (self._library.cutoffs and self.training()):
                more = "Raise `limit` under [evolve] in the config."
            raise TooFewTasksError(
                f"Too few tasks: with {count(tasks, 'held-out task')}{unfair}, no result could pass, "
                f"so nothing was run. Attempt {number} needs at least {sequential.fewest_tasks(alpha)} if the skill "
                f"wins every one, and about {sequential.tasks_needed(0.2, alpha, self._repeats)} to prove a gain of "
                f"20 points. At most half of the valid tasks are held out. {more}"
            )
