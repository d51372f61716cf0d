"""What ``autogpt compare`` and ``autogpt audit`` share: running a question's trials."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click

from pytest_autogpt.analysis.selection import Selection, select_revisions
from pytest_autogpt.cli.common import Command, Opened, repo_option, task_option, workers_option
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.plugin.launcher import launch
from pytest_autogpt.reports.run_summary import notes_for_answer
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.result import RunResult


def selection_options(command: Command) -> Command:
    keyword_option = click.option(
        "-k", "keyword", metavar="EXPRESSION", help="Run only the tasks that match, as in pytest."
    )
    return task_option(keyword_option(workers_option(repo_option(command))))


def selecting(here: Opened, wanted: Sequence[str], keyword: str | None, pytest_args: Sequence[str]) -> list[str]:
    if keyword:
        pytest_args = ["-k", keyword, *pytest_args]
    return here.selecting(wanted, pytest_args)


@dataclass(frozen=True)
class Asked:
    result: RunResult
    selection: Selection
    notes: list[str]
    """What a reader of the answer should know of the run."""


@contextlib.contextmanager
def asked(
    here: Opened, request: RunRequest, workers: str | None, pytest_args: Sequence[str], *, is_quiet: bool
) -> Iterator[Asked]:
    """Run a question's trials, and yield them. Exit 1 afterwards if the run fell short, as it says itself."""
    # The run's own output must not get into the JSON or the Markdown.
    with contextlib.redirect_stdout(sys.stderr if is_quiet else sys.stdout):
        launched = launch(request, workers, ["--tb=no", "-p", "no:randomly", *pytest_args])
        print()
    result = launched.result
    if result is None or not result.reasons():
        raise click.exceptions.Exit(0 if launched.is_done else 1)
    revisions = [arm.revision for arm in result.plan.arms]
    selection = select_revisions(here.store, here.aliases(), revisions, result.asked_tasks)
    for outcomes in selection.shown:
        if not outcomes.scored:
            raise AutogptError(f"There is nothing to compare: {outcomes.name} has no scored trial. The cause is above.")
    if not selection.compared:
        raise AutogptError("There is nothing to compare: no task was scored for two variants. Run it again.")
    yield Asked(result, selection, notes_for_answer(result, request.options.min_pass_rate))
    if not launched.is_done:
        raise click.exceptions.Exit(1)
