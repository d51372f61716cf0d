"""``autogpt bench tasks``."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

from pytest_autogpt.analysis.selection import never_solved
from pytest_autogpt.cli.common import Opened, find_task, json_option, opened, repo_option, say, say_json
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.reports import tasks as reports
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
    type=click.Choice([each.name for each in SOURCES]),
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
def tasks(repo: Path, name: str | None, as_json: bool, **filters: object) -> None:
    """List the tasks with their source, size and flags, and say why some cannot be scored.

    With the id of a TASK, or the start of one, show it just as the agent will get it. To leave a task
    out or reword it, give it a table in .autogpt/tasks.toml.
    """
    wanted = reports.Filter(**filters)  # type: ignore[arg-type]
    with opened(repo) as here:
        found = here.tasks()[0]
        if name:
            task = _find(here, found, name)
            [row] = _rows(here, found, [task], read_all=True)
            say_json([row]) if as_json else say(_preview(here, task, row))
            return
        rows = list(filter(wanted.takes, _rows(here, found, found, read_all=wanted.needs_fixes)))
        if as_json:
            say_json(rows)
        elif wanted != reports.Filter():
            say([*reports.table(rows), "", f"{len(rows)} of {len(found)} tasks.", *reports.legend(rows)])
        else:
            say([*reports.table(rows), "", *reports.legend(rows), *summary(here)])


def summary(here: Opened) -> Iterator[str]:
    """Yield the way from each source to the valid tasks."""
    (found, mining), edits = here.tasks(), task_edits(here.git, here.store)
    excluded = sum(funnel.tasks for funnel in mining.funnels.values()) - len(found)
    logs = here.store.verifications(here.config.bench).logs
    notes = [*edits.warnings, *reports.describe_pin(here.git, mining.pinned_to, mining.options.rev)]
    return reports.funnel(found, mining.funnels, _verifications(here, found), excluded=excluded, logs=logs, notes=notes)


def _verifications(here: Opened, found: Sequence[Task]) -> dict[str, Verification]:
    return with_duplicates(found, here.store.verifications(here.config.bench).newest())


def _find(here: Opened, found: Sequence[Task], name: str) -> Task:
    task = find_task(here.store.tasks(), name)
    for each in found:
        if each.id == task.id:
            return each
    raise AutogptError(f"No agent gets the task {task.id}: .autogpt/tasks.toml excludes it.")


def _rows(here: Opened, found: Sequence[Task], shown: Sequence[Task], *, read_all: bool) -> list[reports.Row]:
    verified, settings = _verifications(here, found), here.config.bench
    held = Library(here.git.path).held_out_ids(here.store.tasks())
    unsolved = never_solved(here.store, here.aliases())
    read = [task for number, task in enumerate(shown) if read_all or number < MOST_READ or task.id in verified]
    rows = {task.id: reports.row_of(task, verified.get(task.id), is_held_out=task.id in held) for task in shown}
    by_id = {task.id: task for task in read}
    for name, fix in fixes(here.git, read):
        rows[name] = reports.with_fix(rows[name], by_id[name], fix)
    for task in (task for task in shown if settings.hide_tests and rows[task.id].status == "valid"):
        # The prompt or the setting may have changed since it was verified.
        if unstated_details(TaskContext(task, load_sources(here.git, task), settings)):
            rows[task.id] = replace(rows[task.id], flags=(*rows[task.id].flags, "unstated_detail"))
    return [replace(row, flags=(*row.flags, "never_solved")) if row.id in unsolved else row for row in rows.values()]


def _preview(here: Opened, task: Task, row: reports.Row) -> Iterator[str]:
    from pytest_autogpt.plugin.batch import PluginEngine, PreviewBatch

    batch = PreviewBatch(task.id)
    PluginEngine(here.git.path, {"limit": 0}, None).run_for_free(batch)
    if batch.prompt is None:
        raise AutogptError(f"Its prompt cannot be rendered: {batch.lost.get(task.id)}")
    context = TaskContext(task, load_sources(here.git, task), here.config.bench)
    return reports.preview(row, batch.prompt, context, unstated_details(context))
