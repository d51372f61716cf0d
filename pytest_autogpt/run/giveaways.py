"""Leaving out of a comparison the tasks whose answer an arm's agent files hold."""

from collections.abc import Mapping, Sequence

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.text import count, first_few
from pytest_autogpt.run.variants import ResolvedVariant
from pytest_autogpt.tasks.giveaways import Giveaways

FEW_TASKS = 20
REMEDY = (
    "To get them back, take what gives them away out of those files, or leave that part out with --without. "
    "With --agent-files history, each task has the files of its own day."
)


def find_giveaways(git: Git, tasks: Sequence[Task], variants: Sequence[ResolvedVariant]) -> list[dict[str, str]]:
    """Return, for each variant, the file that holds each task's answer. Files of a task's own day are older than it."""
    giveaways = Giveaways(git, tasks)
    by_content: dict[str, dict[str, str]] = {}
    for variant in variants:
        if variant.files.fingerprint() not in by_content:
            by_content[variant.files.fingerprint()] = giveaways.in_files(variant.files.given({}))
    return [by_content[variant.files.fingerprint()] for variant in variants]


def fair_tasks(tasks: Sequence[Task], holders: Mapping[str, str]) -> list[Task]:
    fair = [task for task in tasks if task.id not in holders]
    if tasks and not fair:
        raise AutogptError(f"Nothing was run. {describe_giveaways(holders, remaining=0)}")
    return fair


def describe_giveaways(holders: Mapping[str, str], remaining: int) -> str:
    """Say which tasks are left out. `holders` has the file that holds each one's answer."""
    text = f"Left out {count(len(holders), 'task')} whose answer a variant was given: {_list_holders(holders)}."
    if remaining < max(FEW_TASKS, len(holders)):
        text += f" That leaves {remaining}. {REMEDY}"
    return text


def warn_of_giveaways(holders: Mapping[str, str]) -> str:
    """Say, for a run of one variant, which of its tasks will not be compared."""
    tasks = count(len(holders), "task")
    return f"The agent is given the answer of {tasks}, which no comparison will count: {_list_holders(holders)}."


def _list_holders(holders: Mapping[str, str]) -> str:
    by_file: dict[str, list[str]] = {}
    for task, path in sorted(holders.items()):
        by_file.setdefault(path, []).append(task)
    return "; ".join(f"{path} for {first_few(tasks)}" for path, tasks in sorted(by_file.items()))
