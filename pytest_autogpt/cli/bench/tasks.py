"""``autogpt bench tasks``."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.analysis.selection import never_solved
from pytest_autogpt.cli.common import Opened, find_task, json_option, opened, repo_option, say, say_json
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.reports import tasks as reports
from pytest_autogpt.run.events import Event, Previewed
from pytest_autogpt.run.request import RunOptions
from pytest_autogpt.runtime.container.offers import offer_image
from pytest_autogpt.store.aliases import task_edits
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.flags import MEANINGS
from pytest_autogpt.tasks.overlaps import with_duplicates
from pytest_autogpt.tasks.registry import SOURCES, fixes, load_sources
from pytest_autogpt.tasks.statements import unstated_details

MOST_READ = 1000
"""How many unverified tasks have their fixes read, for their size and flags, unless a filter needs them all."""


@click.command()
@click.argument("name", metavar="[TASK]", required=False)
@click.option(
    "--source",
    "sources",
    type=click.Choice([source.name for source in SOURCES]),
    multiple=True,
    help="Only tasks from this source. Repeatable.",
)
@click.option(
    "--flag",
    "flags",
    type=click.Choice([*MEANINGS, "any", "none"]),
    multiple=True,
    help="Only tasks with this flag. Repeatable.",
)
@click.option("--status", type=click.Choice(["valid", "invalid", "unverified"]), help="Only tasks with this status.")
@click.option(
    "--min-size", type=click.IntRange(0), metavar="LINES", help="Only tasks whose fix is at least this large."
)
@click.option("--max-size", type=click.IntRange(0), metavar="LINES", help="Only tasks whose fix is at most this large.")
@json_option
@repo_option
def tasks(repo: Path, name: str | None, as_json: bool, **filters: Any) -> None:
    """List the tasks with their source, size and flags, and say why some cannot be scored.

    With the id of a TASK, or the start of one, show it just as the agent will get it. To leave a task
    out or reword it, give it a table in .autogpt/tasks.toml.
    """
    with opened(repo) as here:
        todays, _ = here.tasks()
        if name:
            _show_one(here, todays, name, as_json=as_json)
        else:
            _show_list(here, todays, reports.Filter(**filters), as_json=as_json)


def summary(here: Opened) -> Iterator[str]:
    """Yield the way from each source to the valid tasks."""
    todays, mining = here.tasks()
    excluded = sum(funnel.tasks for funnel in mining.funnels.values()) - len(todays)
    logs = here.store.verifications(here.config.bench).logs
    notes = list(task_edits(here.git, here.store).warnings)
    notes += reports.describe_pin(here.git, mining.pinned_to, mining.options.rev)
    verifications = _verifications(here, todays)
    notes += offer_image(here.git.path, here.config.bench, verifications.values())
    return reports.funnel(todays, mining.funnels, verifications, excluded=excluded, logs=logs, notes=notes)


def _show_list(here: Opened, todays: Sequence[Task], wanted: reports.Filter, *, as_json: bool) -> None:
    rows = [row for row in _rows(here, todays, todays, read_all=wanted.needs_fixes) if wanted.takes(row)]
    if as_json:
        say_json(rows)
    elif wanted != reports.Filter():
        say([*reports.table(rows), "", f"{len(rows)} of {len(todays)} tasks.", *reports.legend(rows)])
    else:
        say([*reports.table(rows), "", *reports.legend(rows), *summary(here)])


def _show_one(here: Opened, todays: Sequence[Task], name: str, *, as_json: bool) -> None:
    task_id = find_task(here.store.tasks(), name).id
    task = next((task for task in todays if task.id == task_id), None)
    if task is None:
        raise AutogptError(f"No agent gets the task {task_id}: .autogpt/tasks.toml excludes it.")
    [row] = _rows(here, todays, [task], read_all=True)
    if as_json:
        say_json([row])
    else:
        context = _context_of(here, task)
        say(reports.preview(row, _prompt_of(here, task), context, unstated_details(context)))


def _verifications(here: Opened, todays: Sequence[Task]) -> dict[str, Verification]:
    return with_duplicates(todays, here.store.verifications(here.config.bench).newest())


def _context_of(here: Opened, task: Task) -> TaskContext:
    return TaskContext(task, load_sources(here.git, task), here.config.bench)


def _rows(here: Opened, todays: Sequence[Task], shown: Sequence[Task], *, read_all: bool) -> list[reports.Row]:
    verified = _verifications(here, todays)
    held_out = Library(here.git.path).held_out_ids(here.store.tasks())
    unsolved = never_solved(here.store, here.aliases())
    rows = {task.id: reports.row_of(task, verified.get(task.id), is_held_out=task.id in held_out) for task in shown}
    to_read = {
        task.id: task for number, task in enumerate(shown) if read_all or number < MOST_READ or task.id in verified
    }
    for name, fix in fixes(here.git, list(to_read.values())):
        rows[name] = reports.with_fix(rows[name], to_read[name], fix)
    for task in shown:
        flags = list(rows[task.id].flags)
        # The prompt or the setting may have changed since it was verified.
        is_hidden = here.config.bench.hide_tests and rows[task.id].status == "valid"
        if is_hidden and unstated_details(_context_of(here, task)):
            flags.append("unstated_detail")
        if task.id in unsolved:
            flags.append("never_solved")
        rows[task.id] = replace(rows[task.id], flags=tuple(flags))
    return list(rows.values())


def _prompt_of(here: Opened, task: Task) -> str:
    """Return the prompt as the user's hooks and fixtures leave it."""
    # pytest is slow to import, and the list does without it.
    from pytest_autogpt.plugin.hooks import PytestHooks
    from pytest_autogpt.plugin.launcher import launch_quietly, with_hooks
    from pytest_autogpt.run.upkeep import preview_without_fixtures

    prompts: list[str] = []

    def collect(event: Event) -> None:
        if isinstance(event, Previewed):
            prompts.append(event.prompt)

    request = replace(here.request(RunOptions(agent="noop")), work="preview", tasks=[task.id], listeners=[collect])

    def preview_if_possible(hooks: PytestHooks) -> bool:
        if hooks.overrides_task_fixture():
            return False
        preview_without_fixtures(request, hooks)
        return True

    if not with_hooks(request, preview_if_possible):
        for problem in launch_quietly(request).lost.values():
            raise AutogptError(f"Its prompt cannot be rendered: {problem}")
    if not prompts:
        raise AutogptError(f"No agent gets the task {task.id}: pytest_autogpt_modify_tasks leaves it out.")
    return prompts[0]
