"""``autogpt compare`` and ``autogpt audit``."""

import contextlib
import itertools
import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.agents.files.parts import trim
from pytest_autogpt.analysis.selection import Selection, select_revisions
from pytest_autogpt.cli.answers import Outputs, answer, html_option, output_options, task_grid, write_page
from pytest_autogpt.cli.common import (
    Opened,
    json_option,
    opened,
    plugin_options,
    repo_option,
    say,
    say_json,
    task_option,
    workers_option,
)
from pytest_autogpt.cli.engine import is_run_done
from pytest_autogpt.core.config import Variant
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.options import OPTIONS
from pytest_autogpt.plugin.question import Question
from pytest_autogpt.reports.audit import build_audit, render_audit
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.run.questions import Choices, plan_comparison
from pytest_autogpt.run.variants import Request, requests_named

_TO_CONFIRM = ("agent", "model", "effort", "agent_arg", "agent_files", "limit", "repeat")
_CAPS = ("timeout", "budget", "trial_budget", "sandbox")


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    keyword = click.option("-k", "keyword", metavar="EXPRESSION", help="Run only the tasks that match, as in pytest.")
    return task_option(keyword(workers_option(repo_option(command))))


@click.command()
@click.argument("arguments", nargs=-1, metavar="[NAME]... [-- PYTEST ARGS]")
@click.option("--against", metavar="REF", help="Compare that commit's agent files with the checkout's.")
@click.option("--only-base", is_flag=True, hidden=True, help="For the GitHub Action: run the baseline, and no more.")
@output_options
@plugin_options(*OPTIONS, repeatable=("agent", "model", "effort", "overlay"))
@_run_options
def compare(
    arguments: tuple[str, ...], against: str | None, only_base: bool, repo: Path, variant: str | None, **options: Any
) -> None:
    """Run several variants side by side under one budget, and say which to use.

    A NAME is a [variants.NAME] table of the config, or none, current or history. The first is the baseline.
    A cut by the budget leaves them even, and repeating the command goes on from there.

    \b
    autogpt compare                              do our agent files help?
    autogpt compare --model haiku --model opus   which model is worth its price?
    autogpt compare --against main               did this branch make them worse?
    autogpt compare --without 'AGENTS.md#Style'  do they need this part? Or add some, with --overlay
    autogpt compare small large                  variants from the config
    """
    outputs = Outputs(*(options.pop(each.name) for each in fields(Outputs)))
    choices = Choices(**{each.name: options.pop(each.name) for each in fields(Choices)})
    names = list(itertools.takewhile(lambda word: not word.startswith("-") and "::" not in word, arguments))
    listed = [name.strip() for each in (*names, *filter(None, [variant])) for name in each.split(",")]
    with opened(repo) as here:
        requests, shared = plan_comparison(listed, against, choices, here.config, here.git.path)
        # --autogpt-agent switches the plugin on. Where each variant has an agent, it is never used.
        shared = replace(shared, agent=here.config.bench.agent if shared.agent is None else shared.agent)
    question, is_quiet = Question(requests[:1] if only_base else requests), outputs.as_json or outputs.markdown
    with _asked(repo, question, options | _as_options(shared), arguments[len(names) :], is_quiet) as (here, selection):
        built = build_report(selection, here.store, here.config)
        answer(replace(built, warnings=[*question.notes, *built.warnings]), selection, here, outputs)


@click.command()
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]")
@json_option
@html_option
@plugin_options(*OPTIONS)
@_run_options
def audit(pytest_args: tuple[str, ...], as_json: bool, html: Path | None, repo: Path, **options: Any) -> None:
    """Say which parts of your agent files earn their tokens, for the price of one comparison.

    A part is a section, an imported file, a rule file or a skill. Each task is run twice: with a random half
    of the parts, and with the rest. The trimmed files are written as an overlay, and yours are never changed.
    With --variant, it audits that variant of the config.
    """
    name = options.pop("variant")
    with opened(repo) as here:
        own = requests_named([name], here.config, here.git.path)[0].variant if name else Variant()
        request = Request(
            name="audit", variant=replace(own, agent_files=own.agent_files or options["agent_files"] or "current")
        )
        given = options | ({"agent": here.config.bench.agent} if options["agent"] is None else {})
    question = Question([request], is_audit=True)
    with _asked(repo, question, given, pytest_args, as_json) as (here, selection):
        assert question.plan
        built = build_audit(question.parts, selection, here.config, here.store.made_tasks())
        built = replace(built, warnings=[*question.notes, *built.warnings])
        if cut := [row.name for row in built.parts if not row.kept]:
            overlay, without = trim(question.plan.arms[0].files, cut)
            folder = _nearby(here.store.save_overlay(overlay)) if overlay else None
            chosen = options | {key: value for key, value in _as_options(own).items() if value}
            command = _confirmation(repo, chosen, folder, without)
            built = replace(built, overlay=folder, command=command)
        if as_json:
            say_json(replace(built, overlay=built.overlay and os.path.abspath(built.overlay)))
        else:
            say(render_audit(built))
        if html:
            from pytest_autogpt.reports import html as pages

            if built.command and "{prompt" in (chosen["agent"] or ""):
                # An agent's command may hold a key, and a page gets passed around.
                built = replace(built, command=built.command.replace(shlex.quote(chosen["agent"]), "YOUR-AGENT"))
            write_page(
                html, pages.render_audit(built, question.parts, task_grid(selection, here), project=here.git.path.name)
            )


@contextlib.contextmanager
def _asked(
    repo: Path, question: Question, options: Mapping[str, Any], pytest_args: Sequence[str], is_quiet: bool
) -> Iterator[tuple[Opened, Selection]]:
    """Run a question's trials, and yield them. Exit 1 afterwards if the run fell short, as it says itself."""
    options = dict(options)
    wanted, keyword, workers = (options.pop(name) for name in ("wanted", "keyword", "workers"))
    with opened(repo) as here:
        extra = here.selecting(wanted, [*(["-k", keyword] if keyword else []), *pytest_args])
    # The run's own output must not get into the JSON or the Markdown.
    with contextlib.redirect_stdout(sys.stderr if is_quiet else sys.stdout):
        is_done = is_run_done(here.git.path, options, workers, ["--tb=no", *extra], question)
        if question.refusal:
            raise question.refusal
        print()
    if not question.plan or not question.has_run:
        raise click.exceptions.Exit(0 if is_done else 1)
    with opened(repo) as here:
        selection = select_revisions(here.store, here.aliases(), [arm.revision for arm in question.plan.arms])
        if not selection.common:
            raise AutogptError("There is nothing to compare: no task was scored for every variant. Run it again.")
        yield here, selection
    if not is_done:
        raise click.exceptions.Exit(1)


def _as_options(variant: Variant) -> dict[str, Any]:
    options = dict(vars(variant))
    return {"agent_arg": options.pop("agent_args"), **options}


def _nearby(folder: Path) -> str:
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)


def _confirmation(repo: Path, options: Mapping[str, Any], overlay: str | None, without: Sequence[str]) -> str:
    """Return the command that compares the checkout's files with the trimmed ones, with the audit's agent."""
    given = {key: options[key] for key in (*_TO_CONFIRM, *_CAPS)} | {"overlay": overlay, "without": tuple(without)}
    words = ["autogpt", "compare", *(["--repo", str(repo)] if repo != Path() else [])]
    for key, values in given.items():
        flag = f"--{key.replace('_', '-')}"
        for value in values if isinstance(values, tuple) else [values]:
            if value is not None and value is not False:
                words += [flag] if value is True else [flag, f"{value:g}" if isinstance(value, float) else str(value)]
    return shlex.join([*words, *(["-n", options["workers"]] if options["workers"] else [])])
