"""Printing a report, writing its page and failing on it, for ``bench report`` and ``compare`` alike."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.cli.common import Opened, json_option, say, say_json
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.evolution.lifecycle import open_for_reading
from pytest_autogpt.evolution.report import cards, steps
from pytest_autogpt.reports.markdown import render_markdown
from pytest_autogpt.reports.report import Report
from pytest_autogpt.reports.terminal import render_report
from pytest_autogpt.tasks.registry import real_fixes

if TYPE_CHECKING:
    from pytest_autogpt.reports.html.tasks import TaskGrid

html_option = click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page with charts and diffs."
)


@dataclass(frozen=True)
class Outputs:
    """The forms in which a report is asked for."""

    as_json: bool
    markdown: bool
    html: Path | None
    fail_on: str | None
    verbose: bool

    def __post_init__(self) -> None:
        if self.as_json and self.markdown:
            raise click.UsageError("Choose one of --json and --markdown.")


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    markdown = click.option("--markdown", is_flag=True, help="Print Markdown, for a job summary or a comment.")
    fail_on = click.option(
        "--fail-on",
        type=click.Choice(["worse"]),
        help="Exit 1 if the answer is that the baseline is proven better, or a variant has no result.",
    )
    verbose = click.option("--verbose", is_flag=True, help="Print every measure, table and note.")
    return json_option(markdown(html_option(fail_on(verbose(command)))))


def answer(report: Report, selection: Selection, here: Opened, outputs: Outputs, *, with_totals: bool = False) -> None:
    if outputs.as_json:
        say_json(report)
    elif outputs.markdown:
        say(render_markdown(report, selection, here.store.all_tasks()))
    else:
        say(render_report(report, is_verbose=outputs.verbose, with_totals=with_totals, has_page=bool(outputs.html)))
    if outputs.html:
        write_page(outputs.html, comparison_page(report, selection, here))
    if outputs.fail_on:
        apply_gate(report, here.config)


def comparison_page(report: Report, selection: Selection, here: Opened) -> str:
    from pytest_autogpt.reports.html import render_comparison

    library = open_for_reading(here.git)
    return render_comparison(
        report,
        selection,
        here.store,
        here.config,
        task_grid(selection, here),
        project=here.git.path.name,
        skills=list(cards(library)),
        changes=[step for step in steps(library) if step.changes_agent_files],
    )


def task_grid(selection: Selection, here: Opened) -> "TaskGrid":
    from pytest_autogpt.reports.html.tasks import TaskGrid

    tried: set[str] = set()
    for outcomes in selection.shown:
        tried.update(outcomes.scored, outcomes.errored)
    tasks = [task for task in here.known_tasks().values() if task.id in tried]
    tasks.sort(key=lambda task: task.date, reverse=True)
    verifications = here.store.verifications(here.config.bench).newest()
    return TaskGrid(selection, here.store, tasks, verifications, real_fixes(here.git, tasks, whole=True))


def write_page(path: Path, page: str, remark: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8")
    click.echo(f"\nWrote {path}{remark}", err=True)


def apply_gate(report: Report, config: Config) -> None:
    """Raise an error if the answer is that the baseline is proven better, or if there is no answer to go by."""
    if report.baseline_is_proven_better:
        raise AutogptError(f"The baseline, {report.recommendation.variant}, is proven better.")
    # A gate that passes when the agent was down would guard nothing.
    if len(report.comparisons) < max(1, len(report.variants) - 1):
        raise AutogptError("--fail-on needs a baseline and other variants, all with scored tasks in common.")
    wanted = config.objective(has_hook_checks=bool(report.checks))
    if wanted != report.objective and (report.checks or wanted != "accepted"):
        raise AutogptError(f"--fail-on needs the objective, {wanted}, for every variant.")
    is_unchecked = wanted == "accepted" and any(use.outdated for use in report.checks.values())
    if is_unchecked or any("grading" in comparison.left_out for comparison in report.comparisons):
        raise AutogptError(
            "--fail-on needs variants that were graded alike. Run `autogpt bench regrade`, which runs no agent."
        )
