"""Keeping a repository's stored tasks in step with its history."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.settings import TestSettings
from pytest_autogpt.store import Store
from pytest_autogpt.tasks.funnel import Funnel
from pytest_autogpt.tasks.registry import find_tasks, list_sources, state_of_sources
from pytest_autogpt.tasks.source import MineOptions


@dataclass(frozen=True, kw_only=True)
class Mining:
    """How the stored tasks were found."""

    options: MineOptions
    inputs: str
    funnel: Funnel


def current_tasks(
    git: Git,
    store: Store,
    settings: TestSettings,
    options: MineOptions | None = None,
) -> tuple[list[Task], Mining]:
    """Return the tasks. With no `options` the last ones are used, and nothing is mined unless something has changed."""
    last = store.remembered("mining", Mining)
    chosen = options or (last.options if last else MineOptions())
    inputs = state_of_sources(git, settings, chosen)
    if last and not options and last.inputs == inputs and (stored := store.tasks()):
        return stored, last
    try:
        tasks, funnel = find_tasks(git, settings, chosen, _show_progress)
    finally:
        _show("")
    if not tasks:
        raise AutogptError(funnel.explain_no_tasks())
    mining = Mining(options=chosen, inputs=inputs, funnel=funnel)
    earlier = store.tasks()
    store.save_tasks(tasks, mining=mining)
    _carry_verifications(git, store, earlier, tasks)
    return tasks, mining


def _carry_verifications(git: Git, store: Store, earlier: Sequence[Task], tasks: Sequence[Task]) -> None:
    """List the verifications of rewritten commits under their new ids, where the content is the same."""
    old_ids, rewritten = {task.id for task in earlier}, store.verified_tasks() - {task.id for task in tasks}
    gone = {(task.test_files, task.source_files) for task in earlier if task.id in rewritten}
    for task in tasks:
        if task.id not in old_ids and (task.test_files, task.source_files) in gone:
            store.copy_verifications(list_sources(git, task).content_key(task), task.id)


def _show_progress(commits: int) -> None:
    _show(f"autogpt: mining, {commits:,} commits read")


def _show(line: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
