"""``autogpt bench run``."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import opened, plugin_options, repo_option, task_option, workers_option
from pytest_autogpt.core.options import OPTIONS
from pytest_autogpt.plugin.launcher import launch
from pytest_autogpt.run.request import RunOptions


@click.command()
@plugin_options(*OPTIONS)
@task_option
@workers_option
@repo_option
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]")
def run(repo: Path, wanted: tuple[str, ...], workers: str | None, pytest_args: tuple[str, ...], **given: Any) -> None:
    """Run an agent on the tasks, and store the results as a variant.

    Finished trials are replayed, never paid for again, so to resume a run, repeat it.

    \b
    autogpt bench run --agent oracle --limit 5      a free check of your set-up
    autogpt bench run --agent-files none -n 4       without your CLAUDE.md and skills
    autogpt bench run --agent-files current -n 4    with them
    autogpt bench run --agent 'my-agent {prompt}' -- --junitxml=out.xml
    """
    options = RunOptions(**given)
    with opened(repo) as here:
        selection = here.selecting(wanted, pytest_args)
    if options.agent is None:
        options = replace(options, agent=here.config.bench.agent)
    if not launch(here.request(options), workers, selection).is_done:
        raise click.exceptions.Exit(1)
