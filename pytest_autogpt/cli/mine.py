"""``autogpt bench mine``."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import (
    opened,
    repo_option,
    say,
)
from pytest_autogpt.tasks.source import MineOptions


def _since(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """Check a date, since git takes any text for one, and reads what it does not know as now."""
    units = ("hour", "day", "week", "month", "year")
    if value is None or any(unit in value for unit in units):
        return value
    try:
        return datetime.fromisoformat(value).isoformat()
    except ValueError:
        raise click.BadParameter("give a date such as 2024-01-31, or '2 years ago'") from None


@click.command()
@click.option("--rev", default="HEAD", show_default=True, help="The branch or commit whose history is read.")
@click.option("--since", metavar="DATE", callback=_since, help="Only later commits: 2024-01-31, or '2 years ago'.")
@click.option("--limit", type=click.IntRange(0), default=0, help="Stop after the newest N tasks. Default: all.")
@click.option(
    "--max-files",
    type=click.IntRange(0),
    default=MineOptions.max_files,
    show_default=True,
    help="Leave out changes to more source and test files than this; 0 for no limit.",
)
@click.option("--title-only", is_flag=True, help="Make prompts from subjects alone, which give less away.")
@repo_option
def mine(repo: Path, **options: Any) -> None:
    """Find the commits that changed source and tests.

    Each becomes a task, with its message as the prompt. These options are remembered, and used when
    a run finds new commits. Stored trials are kept.
    """
    with opened(repo) as here:
        _, mining = here.tasks(MineOptions(**options))
    say([*mining.funnel.lines(), "", "Next: autogpt bench verify -n auto"])
