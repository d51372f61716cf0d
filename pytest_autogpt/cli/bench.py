"""``autogpt bench verify`` and ``run``."""

from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import (
    opened,
    plugin_options,
    repo_option,
    say,
    task_option,
    workers_option,
)
from pytest_autogpt.cli.engine import run_plugin
from pytest_autogpt.cli.tasks import summary
from pytest_autogpt.core.options import DEFAULT_LIMIT, OPTIONS


@click.command()
@click.option(
    "--limit", type=click.IntRange(0), default=DEFAULT_LIMIT, show_default=True, help="The newest N; 0 for all."
)
@workers_option
@repo_option
def verify(repo: Path, limit: int, workers: str | None) -> None:
    """Check, at no cost, which tasks can be scored.

    A task is valid when some of its tests fail before the real fix and pass with it. Tasks that
    were lost to their environment are tried again.
    """
    with opened(repo) as here:
        run_plugin(here.git.path, {"agent": "noop", "verify_only": True, "limit": limit}, workers, [])
        say(["", *summary(here)])


@click.command()
@plugin_options(*OPTIONS)
@task_option
@workers_option
@repo_option
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]")
def run(repo: Path, wanted: tuple[str, ...], workers: str | None, pytest_args: tuple[str, ...], **options: Any) -> None:
    """Run an agent on the tasks, and store the results as a variant.

    Finished trials are replayed, never paid for again, so to resume a run, repeat it (without --fresh).

    \b
    autogpt bench run --agent oracle --limit 10     a free check of your set-up
    autogpt bench run --agent-files none -n 4       without your CLAUDE.md and skills
    autogpt bench run --agent-files current -n 4    with them
    autogpt bench run --agent 'my-agent {prompt}' -- --junitxml=out.xml
    """
    with opened(repo) as here:
        selection = here.selecting(wanted, pytest_args)
    if options["agent"] is None:
        options["agent"] = here.config.bench.agent
    run_plugin(here.git.path, options, workers, selection)
