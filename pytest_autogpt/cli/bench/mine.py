"""``autogpt bench mine``."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import opened, repo_option, say
from pytest_autogpt.reports.tasks import describe_pin
from pytest_autogpt.run.mining import Remine
from pytest_autogpt.tasks.funnel import describe_funnels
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
@click.option("--refresh", is_flag=True, help="Make the tasks from today's code anew. Their trials are paid for again.")
@repo_option
def mine(repo: Path, refresh: bool, **options: Any) -> None:
    """Find the commits that changed source and tests, and make the tasks of the config's other sources.

    These options are remembered, and used when a run finds new commits. Tasks that were made from
    today's code stay as they are until --refresh. Stored trials are kept.
    """
    with opened(repo) as here:
        remine = Remine(options=MineOptions(**options), refresh=refresh)
        _, mining = here.tasks(remine)
        lines = list(describe_funnels(mining.funnels))
        lines += describe_pin(here.git, mining.pinned_to, mining.options.rev)
    say([*lines, "", "Next: autogpt bench verify -n auto"])
