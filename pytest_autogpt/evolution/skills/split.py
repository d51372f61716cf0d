"""Training tasks and held-out ones.

The history is split by time, since a snapshot holds the answers to earlier tasks. A task that is made from today's code
holds every other task's answer, so it is held out, unless its files have been given to training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task


@dataclass(frozen=True, kw_only=True)
class Landmark:
    """A place in history that can be found again after a rebase, which changes ids and dates."""

    task: str
    date: str
    likeness: str
    """A digest of the task's title and source paths, which a rebase leaves unchanged."""

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(task=task.id, date=task.date, likeness=digest([task.title, task.source_files]))

    def position(self, tasks: Sequence[Task]) -> int:
        """Return how many of `tasks`, which are listed newest first, are newer than this landmark."""
        for position, task in enumerate(tasks):
            if task.id == self.task:
                return position
        for position, task in enumerate(tasks):
            if self.of(task).likeness == self.likeness:
                return position
        for position, task in enumerate(tasks):
            if task.date <= self.date:
                return position
        return len(tasks)


@dataclass(frozen=True, kw_only=True)
class Split:
    cutoffs: tuple[Landmark, ...] = ()
    """Each marks the newest training task of its day. With none, no task of the history is held out."""
    training_files: frozenset[str] = frozenset()
    studied: frozenset[str] = frozenset()
    """The id and the `change` of each task that a learner was shown."""

    def newer_than_cutoff(self, tasks: Sequence[Task]) -> list[Task]:
        mined = [task for task in tasks if not task.recipe]
        newer = min((cutoff.position(mined) for cutoff in self.cutoffs), default=0)
        return mined[:newer]

    def held_out(self, tasks: Sequence[Task]) -> list[Task]:
        """Return those of all the tasks that are held out. A few are neither that nor fit for training."""
        known = self.studied | {task.change for task in tasks if task.id in self.studied and task.change}
        unseen = self.newer_than_cutoff(tasks)
        for task in tasks:
            if task.recipe and known.isdisjoint((task.change, *task.recipe.rests_on)):
                unseen.append(task)
        return [task for task in unseen if self.training_files.isdisjoint(task.source_files)]

    def training(self, tasks: Sequence[Task]) -> list[Task]:
        mined = [task for task in tasks if not task.recipe]
        older = mined[len(self.newer_than_cutoff(tasks)) :]
        made = [task for task in tasks if task.recipe and self.training_files.issuperset(task.source_files)]
        return older + made


def history_to_hold_out(mined: int, made: int, wanted: int) -> int:
    """Return how many tasks of the history to hold out: half, but made tasks stand in for some that training wants."""
    return max(min(mined // 2, mined - wanted), (mined + made) // 2 - made, 0)


def files_for_training(made: Sequence[Task], wanted: int) -> list[str]:
    """Choose source files with about `wanted` of these tasks, which take no more than a third from the held-out set."""
    chosen: set[str] = set()
    # The order is arbitrary, and the same in every clone.
    for files in sorted({task.source_files for task in made}, key=digest):
        if sum(chosen.issuperset(task.source_files) for task in made) >= wanted:
            break
        wider = chosen.union(files)
        if 3 * sum(not wider.isdisjoint(task.source_files) for task in made) <= len(made):
            chosen = wider
    return sorted(chosen)
