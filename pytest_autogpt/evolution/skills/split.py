"""Training tasks and held-out ones. They are split by time, since a snapshot holds the answers to earlier tasks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task

if TYPE_CHECKING:
    from pytest_autogpt.evolution.skills.library import Library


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
        for is_here in (
            lambda task: task.id == self.task,
            lambda task: self.of(task).likeness == self.likeness,
            lambda task: task.date <= self.date,
        ):
            if (found := next((n for n, task in enumerate(tasks) if is_here(task)), None)) is not None:
                return found
        return len(tasks)


def held_out(mined: Sequence[Task], cutoffs: Iterable[Landmark]) -> Sequence[Task]:
    """Return the tasks that are newer than the latest cutoff, or none if there is no cutoff.

    A cutoff marks the newest training task.
    """
    return mined[: min((cutoff.position(mined) for cutoff in cutoffs), default=0)]


def held_out_ids(tasks: Sequence[Task], library: "Library") -> set[str]:
    mined = [task for task in tasks if not task.recipe]
    return {
        task.id for task in (*held_out(mined, library.cutoffs), *(t for t in tasks if t.recipe and library.cutoffs))
    }
