"""``autogpt trend``."""

import contextlib
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.answers import write_page
from pytest_autogpt.cli.common import json_option, opened, plugin_options, repo_option, say, say_json, workers_option
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.plugin.launcher import launch, plan_only
from pytest_autogpt.reports.trend import Trend, render_trend, render_trend_markdown
from pytest_autogpt.run.request import RunOptions, RunRequest
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.trend.watch import Watch, next_due


@click.command()
@click.option("--now", is_flag=True, help="Add a point, even if none is due.")
@click.option("--repin", is_flag=True, help="Pin today's tasks and agent files in place of the old ones.")
@click.option(
    "--fail-on", type=click.Choice(["worse"]), help="Exit 1 if the newest point is worse than the one before."
)
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a job summary.")
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page with a chart of each measure."
)
@plugin_options(
    "agent", "model", "effort", "agent-arg", "limit", "timeout", "budget", "trial-budget", "runtime", "sandbox"
)
@workers_option
@repo_option
def trend(
    now: bool,
    repin: bool,
    fail_on: str | None,
    as_json: bool,
    markdown: bool,
    html: Path | None,
    workers: str | None,
    repo: Path,
    **given: Any,
) -> None:
    """Watch whether the agent itself gets better or worse on your code.

    The first run pins the newest tasks and today's agent files. They are run again when the agent's version has
    changed, or the last point is a week old. Otherwise nothing is spent, so it can run every night.
    """
    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")
    with opened(repo) as here:
        given["agent"] = given["agent"] or here.config.bench.agent
        # The run's own output must not get into the JSON or the Markdown.
        with contextlib.redirect_stdout(sys.stderr if as_json or markdown else sys.stdout):
            request = here.request(RunOptions(**given))
            watch = Watch(here.git, here.store, request, plan=plan_only, launch=partial(_run, workers), say=print)
            series = watch.update(now=now, repin=repin)
    due = None if series.unfinished else next_due(series).isoformat()
    report = Trend(agent=watch.agent, points=series.points, next_due=due)
    if as_json:
        say_json(report)
    elif markdown:
        say(render_trend_markdown(report))
    else:
        say(render_trend(report))
    if html:
        from pytest_autogpt.reports.html import render_trend_page

        write_page(html, render_trend_page(report, project=here.git.path.name))
    if fail_on and report.is_worse:
        raise AutogptError(f"The agent got worse on {report.points[-1].date[:10]}.")


def _run(workers: str | None, request: RunRequest) -> RunResult:
    result = launch(request, workers, ["--tb=no", "-p", "no:randomly"]).result
    print()
    if result is None:
        raise click.exceptions.Exit(1)
    return result
