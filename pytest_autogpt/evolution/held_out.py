"""An attempt on the held-out tasks: its share of the error budget, and what it needs to be resumed."""

import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_autogpt.analysis import sequential
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.skills import history, split
from pytest_autogpt.evolution.skills.format import Skill


class TooFewTasksError(AutogptError):
    """No result could pass the gate."""


@dataclass(kw_only=True)
class Attempt:
    """It is kept with the trials. Where those are gone, a second look is a second attempt."""

    id: str
    number: int
    subject: str
    """Names the two harnesses and the agent's set-up."""
    seed: str
    """Attempts with the same one take tasks in the same order, and share the trials of their baseline."""
    tasks: list[str]
    left_out: int
    repeats: int
    given_up: dict[str, sequential.Pair] = field(default_factory=dict)
    """Tasks that ended in an error twice, and what they count as."""

    def save(self, lab: EvolutionContext) -> None:
        write_whole(_file(lab, self.id), to_json(self).encode())


def unfinished(lab: EvolutionContext, skill: Skill, subject: str) -> Attempt | None:
    finished = {event.attempt for event in lab.library.events(history.Measured)}
    for event in reversed(lab.library.events(history.Started)):
        if event.version == skill.version and event.attempt not in finished and _file(lab, event.attempt).exists():
            attempt = from_json(_file(lab, event.attempt).read_text(), Attempt)
            # A rebase gives tasks new ids, and a filter may have taken some away.
            if attempt.subject == subject and {task.id for task in lab.set_up.tasks}.issuperset(attempt.tasks):
                return attempt
    return None


def next_number(lab: EvolutionContext, question: history.Question, cutoff: split.Landmark | None = None) -> int:
    return len(_counted(lab, question, cutoff)) + 1


def require_tasks(lab: EvolutionContext, number: int, tasks: int, left_out: int = 0) -> None:
    alpha = sequential.error_share(number)
    if tasks < sequential.fewest_tasks(alpha):
        unfair = f" ({left_out} more left out, because it names or quotes their fix)" if left_out else ""
        more = "New commits will be held out too."
        if lab.is_limited and (not lab.library.cutoffs or len(lab.split()[0]) == 0):
            more = "Raise `limit` under [evolve] in the config."
        raise TooFewTasksError(
            f"Too few tasks: with {count(tasks, 'held-out task')}{unfair}, no result could pass, so nothing was run. "
            f"Attempt {number} needs at least {sequential.fewest_tasks(alpha)} if the skill wins every one, and about "
            f"{sequential.tasks_needed(0.2, alpha, lab.config.evolve.repeats)} to prove a gain of 20 points. "
            f"At most half of the valid tasks are held out. {more}"
        )


def begin(
    lab: EvolutionContext,
    skill: Skill,
    question: history.Question,
    subject: str,
    tasks: Sequence[Task],
    held: Sequence[Task],
    seed: str,
) -> Attempt:
    earlier = _counted(lab, question)
    attempt = Attempt(
        id=secrets.token_hex(6),
        number=len(earlier) + 1,
        subject=subject,
        seed=seed,
        tasks=sorted((task.id for task in tasks), key=lambda task: random.Random(seed + task).random()),
        left_out=len(held) - len(tasks),
        repeats=lab.config.evolve.repeats,
    )
    attempt.save(lab)
    lab.library.record(
        history.Started(
            name=skill.name,
            version=skill.version,
            attempt=attempt.id,
            question=question,
            number=attempt.number,
            series=earlier[-1].series if earlier else attempt.id,
            newest=split.Landmark.of(held[0]),
        )
    )
    return attempt


def _counted(
    lab: EvolutionContext, question: history.Question, cutoff: split.Landmark | None = None
) -> list[history.Started]:
    """A series counts until all its tasks have left the held-out set. Removals cannot promote, so have their own."""
    held = len(split.held_out(lab.mined, [*lab.library.cutoffs, *filter(None, [cutoff])]))
    started = [event for event in lab.library.events(history.Started) if event.question == question]
    live = {event.series for event in started if event.newest.position(lab.mined) < held}
    return [event for event in started if event.series in live]


def _file(lab: EvolutionContext, attempt: str) -> Path:
    return lab.store.folder / "attempts" / f"{attempt}.json"
