"""Attempts on the held-out tasks: each one's share of the error budget, and what it needs to be resumed."""

import random
import secrets
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pytest_autogpt.analysis import sequential
from pytest_autogpt.analysis.aliases import Aliases
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.evolution.skills.split import Landmark
from pytest_autogpt.evolution.task_split import TaskSplit
from pytest_autogpt.store.folders import read_record


@dataclass(kw_only=True)
class HeldOutAttempt:
    """One test of a skill. It is kept with the trials, so where those are gone a second look is a second attempt."""

    id: str
    number: int
    subject: str
    """A key for the two sets of agent files and the agent's set-up."""
    seed: str
    """Attempts with the same seed take tasks in the same order, and share the trials of their baseline."""
    tasks: list[str]
    left_out: int
    repeats: int
    given_up: dict[str, sequential.Pair] = field(default_factory=dict)
    """The tasks that ended in an error twice, and what each counts as."""


class HeldOutAttempts:
    """The attempts that the skills' history records, with a file in `folder` for each that can be resumed."""

    def __init__(self, folder: Path, library: Library) -> None:
        self.folder, self._library = folder, library

    def save(self, attempt: HeldOutAttempt) -> None:
        write_whole(self.folder / f"{attempt.id}.json", to_json(attempt).encode())

    def waiting_tasks(self) -> set[str]:
        """Return the tasks of all unfinished attempts, by the ids that they had then."""
        return {task for _, attempt in self._unfinished() for task in attempt.tasks}

    def resumable(
        self, skill: Skill, subjects: Collection[str], in_use: Sequence[Task], aliases: Aliases
    ) -> HeldOutAttempt | None:
        """Return the unfinished attempt at one of `subjects`, with its tasks under today's ids."""
        for version, attempt in self._unfinished():
            tasks = [aliases.get(task, task) for task in attempt.tasks]
            # A filter may have taken tasks away, and a squash may have made one of two.
            is_whole = {task.id for task in in_use}.issuperset(tasks) and len(set(tasks)) == len(tasks)
            if version == skill.version and attempt.subject in subjects and is_whole:
                given_up = {aliases.get(task, task): pair for task, pair in attempt.given_up.items()}
                return replace(attempt, tasks=tasks, given_up=given_up)
        return None

    def next_number(self, question: history.Question, tasks: TaskSplit) -> int:
        return len(self._counted(question, tasks)) + 1

    def begin(
        self,
        skill: Skill,
        question: history.Question,
        tasks: TaskSplit,
        *,
        unfair: Collection[str],
        subject: str,
        seed: str,
        repeats: int,
    ) -> HeldOutAttempt:
        """Record a new attempt on the held-out tasks, less the `unfair` ones."""
        earlier, held = self._counted(question, tasks), tasks.held_out()
        fair = [task.id for task in held if task.id not in unfair]
        attempt = HeldOutAttempt(
            id=secrets.token_hex(6),
            number=len(earlier) + 1,
            subject=subject,
            seed=seed,
            tasks=sorted(fair, key=lambda task: random.Random(seed + task).random()),
            left_out=len(held) - len(fair),
            repeats=repeats,
        )
        self.save(attempt)
        self._library.record(
            history.Started(
                name=skill.name,
                version=skill.version,
                attempt=attempt.id,
                question=question,
                number=attempt.number,
                series=earlier[-1].series if earlier else attempt.id,
                newest=Landmark.of(held[0]),
            )
        )
        return attempt

    def _unfinished(self) -> Iterator[tuple[str, HeldOutAttempt]]:
        """Yield each attempt that has no result, newest first, with the version of its skill."""
        finished = {event.attempt for event in self._library.events(history.Measured)}
        for event in reversed(self._library.events(history.Started)):
            if event.attempt not in finished and (file := self.folder / f"{event.attempt}.json").exists():
                yield event.version, read_record(file, partial(from_json, kind=HeldOutAttempt))

    def _counted(self, question: history.Question, tasks: TaskSplit) -> list[history.Started]:
        """Return the earlier attempts that share an error budget with the next.

        A series counts until all its tasks have left the held-out set. Removals cannot promote, so have their own.
        """
        held = len(tasks.newer_than_cutoff())
        started = [event for event in self._library.events(history.Started) if event.question == question]
        live = {event.series for event in started if event.newest.position(tasks.mined) < held}
        return [event for event in started if event.series in live]
