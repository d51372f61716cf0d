"""Leaving out of a run the tasks whose answer an arm's agent files hold."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_autogpt.agents.add_ons import scripts
from pytest_autogpt.agents.add_ons.plugins import INSTALLED, MANIFEST
from pytest_autogpt.agents.files.choice import content_key
from pytest_autogpt.agents.files.loading import add_ons_for
from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.text import count, first_few
from pytest_autogpt.run.variants import ResolvedVariant
from pytest_autogpt.tasks.context import own_files
from pytest_autogpt.tasks.giveaways import Giveaways
from pytest_autogpt.tasks.registry import list_sources

FEW_TASKS = 20
REMEDY = (
    "To get them back, take what gives them away out of those files, or leave that part out with --without. "
    "With --agent-files history, each task has the files of its own day."
)


def find_giveaways(git: Git, tasks: Sequence[Task], variants: Sequence[ResolvedVariant]) -> list[dict[str, str]]:
    """Return, for each variant, the file that holds each task's answer. Files of a task's own day are older than it."""
    giveaways = Giveaways(git, tasks)
    by_content: dict[str, dict[str, str]] = {}
    holders = []
    for variant in variants:
        files = variant.files.from_today()
        key = content_key(files)
        if key not in by_content:
            by_content[key] = giveaways.in_files(files)
        holders.append(by_content[key])
    return holders


def find_withheld(git: Git, tasks: Sequence[Task], variants: Sequence[ResolvedVariant]) -> dict[str, str]:
    """Return the tasks on which an add-on's file of today could be the answer, and the task's day has none.

    An installed plugin is of today whatever the task.
    """
    giveaways = Giveaways(git, tasks)
    withheld: dict[str, str] = {}
    for variant in variants:
        today = variant.files.from_today()
        if installed := {path: file for path, file in today.items() if path.startswith(f"{INSTALLED}/")}:
            withheld |= giveaways.in_files(installed)
        given = variant.files.given({})
        applied = [add_on for add_on in add_ons_for(variant.agent, given) if not add_on.not_applied]
        needed = scripts.files_of([replace(add_on, folder=None) for add_on in applied], given)
        needed |= {posixpath.join(add_on.folder, MANIFEST) for add_on in applied if add_on.folder} & given.keys()
        for task in tasks if not all(map(is_agent_file, needed)) else ():
            listing = list_sources(git, task)
            project = listing.files_before(git)
            there = variant.files.given(project, own_files(task, listing.changes))
            if missing := [path for path in sorted(needed) if path not in there and path not in project]:
                withheld[task.id] = missing[0]
    return withheld


def describe_withheld(withheld: Mapping[str, str]) -> str:
    tasks = count(len(withheld), "task")
    return f"Left out {tasks} on which a script of an add-on could be the answer: {_list_holders(withheld)}."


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


def _list_holders(holders: Mapping[str, str]) -> str:
    by_file: dict[str, list[str]] = {}
    for task, path in sorted(holders.items()):
        by_file.setdefault(path, []).append(task)
    return "; ".join(f"{path} for {first_few(tasks)}" for path, tasks in sorted(by_file.items()))
