"""``autogpt bench report``."""

from pathlib import Path

import click

from pytest_autogpt.cli.common import json_option, opened, repo_option, say, say_json
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.reports.terminal import score_table


@click.command()
@click.argument("variants", nargs=-1, metavar="[VARIANT]...")
@json_option
@repo_option
def report(repo: Path, variants: tuple[str, ...], as_json: bool) -> None:
    """Compare variants on the tasks that they all have.

    With no names, shows every variant but the dry runs `oracle` and `noop`.
    """
    with opened(repo) as here:
        built = build_report(here.store, variants)
    if as_json:
        say_json(built)
    else:
        say([*score_table(built.variants), *(["", *built.warnings] if built.warnings else [])])
