"""``autogpt rules``."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import json_option, opened, plugin_options, repo_option, say, say_json
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.config import config_path
from pytest_autogpt.plugin.launcher import with_hooks
from pytest_autogpt.reports.survey import describe_survey, survey_json
from pytest_autogpt.run.first_config import add_checks
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.request import RunOptions
from pytest_autogpt.run.rules import RuleFinder, RuleSurvey


@click.command()
@click.option("--agent", metavar="AGENT", help="The agent that proposes the checks. Default: the config's.")
@click.option("--write", is_flag=True, help="Add the checks that are kept to the config.")
@click.option("--retry", is_flag=True, help="Tell the agent why its proposals were dropped, and pay for one more try.")
@plugin_options("model", "effort", "timeout", "budget", "runtime")
@json_option
@repo_option
def rules(repo: Path, write: bool, retry: bool, as_json: bool, **given: Any) -> None:
    """Give each rule of your agent files a check, and see which rules your own fixes follow.

    An agent proposes the checks, as data. One is kept only if its example fails it and at least half of your recent
    real fixes pass it. Answers are stored for each part of the files, so only edited parts are paid for again.
    """
    options = RunOptions(**given)
    with opened(repo) as here, Terminal(on_stderr=as_json) as terminal:
        config = options.applied_to(here.config)
        bench = config.bench
        if options.agent not in (None, bench.agent):
            # The config's model and arguments are those of another agent.
            bench = replace(bench, agent=str(options.agent), model="", effort="", agent_args=())
        bench = replace(bench, model=options.model or bench.model, effort=options.effort or bench.effort)

        def survey_with(hooks: Hooks) -> RuleSurvey:
            finder = RuleFinder(here.git, here.store, replace(config, bench=bench), hooks, terminal.say)
            return finder.survey(partial(_show_progress, terminal), retries=retry)

        survey = with_hooks(here.request(), survey_with)
    if write and survey.new_checks:
        add_checks(here.git.path, survey.new_checks)
    if as_json:
        say_json(survey_json(survey))
    else:
        say(describe_survey(survey, here.config, written_to=config_path(here.git.path) if write else None))


def _show_progress(terminal: Terminal, done: int, total: int) -> None:
    terminal.progress(f"Trying the proposals on real fixes: {done} of {total}")
