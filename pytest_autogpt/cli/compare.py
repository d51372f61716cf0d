"""``autogpt compare``."""

import itertools
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.analysis.stopping import look_at
from pytest_autogpt.cli.answers import Outputs, answer, output_options
from pytest_autogpt.cli.common import Opened, opened, plugin_options, say, say_json
from pytest_autogpt.cli.questions import asked, selecting, selection_options
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.options import OPTIONS
from pytest_autogpt.plugin.launcher import collect
from pytest_autogpt.reports.plan import make_quote, render_quote
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.run.questions import Choices, plan_comparison
from pytest_autogpt.run.request import RunOptions, RunRequest


@click.command()
@click.argument("arguments", nargs=-1, metavar="[NAME]... [-- PYTEST ARGS]")
@click.option("--against", metavar="REF", help="Compare that commit's agent files with the checkout's.")
@click.option("--only-base", is_flag=True, hidden=True, help="For the GitHub Action: run the baseline, and no more.")
@click.option("--all-tasks", is_flag=True, help="Run every task, also once there is an answer.")
@click.option("--plan", "only_plan", is_flag=True, help="Say what an answer would cost and take, and run nothing.")
@output_options
@plugin_options(*OPTIONS, repeatable=("agent", "model", "effort", "overlay"))
@selection_options
def compare(
    arguments: tuple[str, ...],
    against: str | None,
    only_base: bool,
    all_tasks: bool,
    only_plan: bool,
    variant: str | None,
    wanted: tuple[str, ...],
    keyword: str | None,
    workers: str | None,
    repo: Path,
    **given: Any,
) -> None:
    """Run several variants side by side under one budget, and say which to use.

    A NAME is a [variants.NAME] table of the config, or none, current or history. The first is the baseline.
    Each variant has today's agent files, unless it says otherwise. It stops as soon as it has an answer. A cut by
    the budget leaves the variants even, and repeating the command goes on from there.

    \b
    autogpt compare                              do our agent files help?
    autogpt compare --model haiku --model opus   which model is worth its price?
    autogpt compare --against main               did this branch make them worse?
    autogpt compare --without 'AGENTS.md#Style'  do they need this part? Or add some, with --overlay
    autogpt compare small large                  variants from the config
    """
    outputs = Outputs(**{field.name: given.pop(field.name) for field in fields(Outputs)})
    choices = Choices(**{field.name: given.pop(field.name) for field in fields(Choices)})
    words = list(itertools.takewhile(_is_name, arguments))
    pytest_args = arguments[len(words) :]
    if variant:
        words.append(variant)
    names = [name.strip() for word in words for name in word.split(",")]

    if only_plan and (outputs.markdown or outputs.html or outputs.fail_on):
        raise click.UsageError("--plan gives no report, so it cannot go with --markdown, --html or --fail-on.")

    with opened(repo) as here:
        variants, common = plan_comparison(names, against, choices, here.config, here.git.path)
        if only_base:
            variants = variants[:1]
        if common.agent is None:
            common = replace(common, agent=here.config.bench.agent)
        request = replace(here.request(RunOptions(**given).with_variant(common)), variants=variants)
        selected = selecting(here, wanted, keyword, pytest_args)
        if only_plan:
            _print_quote(here, request, workers, selected, as_json=outputs.as_json)
            return
        if len(variants) > 1 and not all_tasks:
            request = replace(request, stopping_rule=look_at)
        with asked(here, request, workers, selected, is_quiet=outputs.as_json or outputs.markdown) as question:
            report = build_report(question.selection, here.store, question.result.plan.config)
            report = replace(
                report,
                left_out=[*question.result.left_out, *report.left_out],
                warnings=list(dict.fromkeys([*question.result.left_out, *question.notes, *report.warnings])),
            )
            answer(report, question.selection, here, outputs)


def _print_quote(
    here: Opened, request: RunRequest, workers: str | None, pytest_args: Sequence[str], *, as_json: bool
) -> None:
    side_by_side = os.cpu_count() or 1 if workers in ("auto", "logical") else max(1, int(workers or 1))
    result = collect(request, pytest_args)
    if not result.expectation.slots:
        raise AutogptError("No valid task is selected. `autogpt bench tasks` lists them.")
    quote = make_quote(result, here.store, side_by_side)
    if as_json:
        say_json(quote)
    else:
        arguments = [word for word in sys.argv[2:] if word != "--plan"]
        if workers is None:
            arguments = ["-n", "4", *arguments]
        say(render_quote(quote, shlex.join(["autogpt", "compare", *arguments])))


def _is_name(word: str) -> bool:
    return not word.startswith("-") and "::" not in word
