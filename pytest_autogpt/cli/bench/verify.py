"""``autogpt bench verify``."""

from dataclasses import replace
from pathlib import Path

import click

from pytest_autogpt.cli.bench.tasks import summary
from pytest_autogpt.cli.common import opened, repo_option, say, workers_option
from pytest_autogpt.core.options import DEFAULT_LIMIT
from pytest_autogpt.plugin.launcher import launch
from pytest_autogpt.run.request import RunOptions


@click.command()
@click.option(
    "--limit", type=click.IntRange(0), default=DEFAULT_LIMIT, show_default=True, help="The newest N; 0 for all."
)
@workers_option
@repo_option
def verify(repo: Path, limit: int, workers: str | None) -> None:
    """Check, at no cost, which tasks can be scored.

    A task is valid when some of its tests fail before the real fix and pass with it. Tasks are tried
    again if their real fix could not be made to pass, or has since failed a test.
    """
    with opened(repo) as here:
        request = replace(here.request(RunOptions(limit=limit)), work="verify", retries="all")
        if not launch(request, workers).is_done:
            raise click.exceptions.Exit(1)
        say(["", *summary(here)])
