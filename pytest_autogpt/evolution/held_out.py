"""Attempts on the held-out tasks: each one's share of the error rate, its baseline, and what it needs to be resumed."""

import json
import random
import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, Self

import msgspec

from pytest_autogpt.analysis.sequential import Design, Pair
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.likeness import DAY_S
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Library, Version
from pytest_autogpt.evolution.skills.split import Landmark
from pytest_autogpt.evolution.task_split import TaskSplit
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.folders import read_record
from pytest_autogpt.store.migrations.leftovers import todays_held_out_attempt


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The held-out trials of the agent files as they stand, which attempts share."""

    key: str
    """A key for those files and the agent's set-up."""
    salt: str
    bought: float
    """When its first trial was begun."""

    @classmethod
    def new(cls, key: str) -> Self:
        return cls(key=key, salt=secrets.token_hex(6), bought=time.time())


@dataclass(kw_only=True)
class HeldOutAttempt:
    """One test of a skill. It is kept with the trials, so where those are gone a second look is a second attempt."""

    id: str
    number: int
    subject: str
    """A key for the two sets of agent files and the agent's set-up."""
    seed: str
    """Attempts with the same seed take tasks in the same order, and so need much the same trials of their baseline."""
    tasks: list[str]
    left_out: int
    repeats: int
    given_up: dict[str, Pair] = field(default_factory=dict)
    """What some tasks count as, whatever is stored: those that ended in an error twice, or had an earlier baseline."""
    design: Design
    baseline: Baseline
    shared_arm: Literal["with", "without"]
    """The arm that `baseline` is of: the one with the skill, or the one without."""
    began: float
    aim: str = ""


class HeldOutAttempts:
    """The attempts that the skills' history records, with a file in `folder` for each that can be resumed."""

    def __init__(self, folder: Path, library: Library, record: Callable[[history.Event], None]) -> None:
        self._folder = folder
        self._library = library
        self._record = record

    def save(self, attempt: HeldOutAttempt) -> None:
        write_whole(self._folder / f"{attempt.id}.json", to_json(attempt).encode())

    def waiting_tasks(self) -> set[str]:
        """Return the tasks of all unfinished attempts, by the ids that they had then."""
        return {task for _, attempt in self._unfinished() for task in attempt.tasks}

    def resumable(
        self, version: Version, subjects: Collection[str], aim: str, in_use: Sequence[Task], aliases: Aliases
    ) -> HeldOutAttempt | None:
        """Return the unfinished attempt at one of `subjects`, with its tasks under today's ids."""
        ids_in_use = {task.id for task in in_use}
        for event, attempt in self._unfinished():
            if event.version != version.skill.version:
                continue
            if attempt.aim != aim or attempt.subject not in subjects:
                continue
            tasks = [aliases.get(task, task) for task in attempt.tasks]
            # A filter may have taken tasks away, and a squash may have made one of two.
            if ids_in_use.issuperset(tasks) and len(set(tasks)) == len(tasks):
                given_up = {aliases.get(task, task): pair for task, pair in attempt.given_up.items()}
                return replace(attempt, tasks=tasks, given_up=given_up)
        return None

    def next_number(self, question: history.Question, tasks: TaskSplit) -> int:
        """A merged branch brings only its own attempt, whose number tells of those before it."""
        earlier = self._counted(question, tasks)
        return max([len(earlier), *(event.number for event in earlier)]) + 1

    def stored_baseline(self, keys: Collection[str], days: int) -> tuple[Baseline, str] | None:
        """Return the newest baseline of these files that is under `days` old, with its seed."""
        for _, attempt in self._stored():
            baseline = attempt.baseline
            if baseline.key in keys and time.time() - baseline.bought < days * DAY_S:
                return baseline, attempt.seed
        return None

    def begin(
        self,
        version: Version,
        design: Design,
        tasks: TaskSplit,
        *,
        unfair: Collection[str],
        subject: str,
        aim: str,
        baseline: tuple[Baseline, str],
    ) -> HeldOutAttempt:
        """Record a new attempt on the held-out tasks, less the `unfair` ones."""
        question: history.Question = "remove" if design.is_removal else "add"
        earlier = self._counted(question, tasks)
        held = tasks.held_out()
        shared_baseline, seed = baseline
        fair = [task.id for task in held if task.id not in unfair]
        attempt = HeldOutAttempt(
            id=secrets.token_hex(6),
            number=self.next_number(question, tasks),
            subject=subject,
            seed=seed,
            tasks=sorted(fair, key=lambda task: random.Random(seed + task).random()),
            left_out=len(held) - len(fair),
            repeats=design.repeats,
            design=design,
            baseline=shared_baseline,
            shared_arm="with" if design.is_removal else "without",
            began=time.time(),
            aim=aim,
        )
        self.save(attempt)
        self._record(
            history.Started(
                name=version.skill.name,
                version=version.skill.version,
                own=version.is_own,
                attempt=attempt.id,
                question=question,
                number=attempt.number,
                series=earlier[-1].series if earlier else attempt.id,
                newest=Landmark.of(tasks.valid[0]),
                made=any(task.recipe for task in held),
            )
        )
        return attempt

    def _stored(self, finished: Collection[str] = ()) -> Iterator[tuple[history.Started, HeldOutAttempt]]:
        """Yield the attempts that have a file, newest first, but for the `finished` ones."""
        for event in reversed(self._library.events(history.Started)):
            file = self._folder / f"{event.attempt}.json"
            if event.attempt not in finished and file.exists():
                yield event, read_record(file, partial(_parse, event))

    def _unfinished(self) -> Iterator[tuple[history.Started, HeldOutAttempt]]:
        return self._stored({event.attempt for event in self._library.events(history.Measured)})

    def _counted(self, question: history.Question, tasks: TaskSplit) -> list[history.Started]:
        """Return the earlier attempts of the next one's series.

        A series goes on until all its tasks have left the held-out set. Removals cannot promote, so have their own.
        """
        mined = [task for task in tasks.mined if not task.recipe]
        held = len(self._library.split().newer_than_cutoff(mined))
        started = [event for event in self._library.events(history.Started) if event.question == question]
        live = {event.series for event in started if event.made or event.newest.position(mined) < held}
        return [event for event in started if event.series in live]


def _parse(event: history.Started, text: str) -> HeldOutAttempt:
    record = todays_held_out_attempt(json.loads(text), is_removal=event.question == "remove", started=event.time)
    return msgspec.convert(record, HeldOutAttempt)
