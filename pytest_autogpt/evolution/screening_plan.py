"""What a screening that was cut off needs to go on."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from pytest_autogpt.core.serialization import from_json
from pytest_autogpt.evolution.skills.history import Question
from pytest_autogpt.store.folders import read_record


@dataclass(frozen=True, kw_only=True)
class ScreeningPlan:
    """All that a screening's choices depend on. It is kept until the end, so that no trial is bought twice."""

    id: str
    subject: str
    """A key for the agent's set-up, the checkout's agent files and the objective."""
    versions: list[str]
    tasks: list[str]
    known: dict[str, bool]


def plan_file(folder: Path, question: Question) -> Path:
    return folder / f"screening-{question}"


def stored_plan(folder: Path, question: Question) -> ScreeningPlan | None:
    file = plan_file(folder, question)
    if not file.exists():
        return None
    return read_record(file, partial(from_json, kind=ScreeningPlan))


def planned_tasks(folder: Path) -> set[str]:
    """Return the tasks of unfinished screenings, by the ids that they had then."""
    tasks: set[str] = set()
    for question in get_args(Question):
        if plan := stored_plan(folder, question):
            tasks.update(plan.tasks)
    return tasks
