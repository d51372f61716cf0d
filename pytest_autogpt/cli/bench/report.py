"""``autogpt bench report``."""

from pathlib import Path

import click

from pytest_autogpt.analysis.selection import Selection, select
from pytest_autogpt.cli.answers import Outputs, answer, comparison_page, output_options, write_page
from pytest_autogpt.cli.common import opened, repo_option
from pytest_autogpt.core.serialization import making_many_records
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.reports.recommendation import Recommendation
from pytest_autogpt.reports.report import Report, build_report


@click.command()
@click.argument("variants", nargs=-1, metavar="[VARIANT]...")
@click.option(
    "--baseline", metavar="NAME", help="What the others are compared with. Default: `baseline`, else the oldest."
)
@output_options
@repo_option
def report(
    repo: Path,
    variants: tuple[str, ...],
    baseline: str | None,
    as_json: bool,
    markdown: bool,
    html: Path | None,
    fail_on: str | None,
    verbose: bool,
) -> None:
    """Say which variant to use, what it gains and what it may lose.

    Each two variants are compared task by task, on the tasks that both have. With no
    names, every variant is shown but the archived ones and the dry runs `oracle` and `noop`.
    """
    outputs = Outputs(as_json, markdown, html, fail_on, verbose)
    with opened(repo) as here, making_many_records():
        wants_only_a_page = not (variants or as_json or fail_on)
        if html and wants_only_a_page and not here.store.revisions() and Library(here.git.path).entries:
            # A fresh clone has the skills' history, and no trials.
            nothing = Selection(histories={}, shown=[])
            page = comparison_page(Report(recommendation=Recommendation(variant=None, text="")), nothing, here)
            write_page(html, page, ", with the skills alone: no trials are stored.")
            return
        selection = select(here.store, here.aliases(), variants, baseline)
        answer(build_report(selection, here.store, here.config), selection, here, outputs, with_totals=True)
