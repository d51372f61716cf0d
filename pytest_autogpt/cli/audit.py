"""``autogpt audit``."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.agents.files.parts import Part, trim
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.cli.answers import html_option, task_grid, write_page
from pytest_autogpt.cli.common import Opened, json_option, opened, plugin_options, say, say_json
from pytest_autogpt.cli.questions import asked, selecting, selection_options
from pytest_autogpt.core.config import Variant
from pytest_autogpt.core.options import OPTIONS
from pytest_autogpt.reports.audit import Audit, build_audit, render_audit
from pytest_autogpt.reports.rules import surveyed_rules
from pytest_autogpt.run.request import RunOptions
from pytest_autogpt.run.variants import VariantRequest, requests_named

HALVES_IN_WORDS = ("one half", "the other half")

_TO_CONFIRM = (
    *("agent", "model", "effort", "agent_arg", "agent_files", "limit", "repeat"),
    *("timeout", "budget", "trial_budget", "runtime", "sandbox", "overlay", "without"),
)
"""The options that the confirming comparison is given, in order."""


@click.command()
@click.argument("pytest_args", nargs=-1, metavar="[-- PYTEST ARGS]")
@json_option
@html_option
@plugin_options(*OPTIONS)
@selection_options
def audit(
    pytest_args: tuple[str, ...],
    as_json: bool,
    html: Path | None,
    variant: str | None,
    wanted: tuple[str, ...],
    keyword: str | None,
    workers: str | None,
    repo: Path,
    **given: Any,
) -> None:
    """Say which parts of your agent files earn their tokens, for the price of one comparison.

    A part is a section, an imported file, a rule file, a skill, or an add-on such as a hook or an MCP server.
    Each task is run twice: with half of the parts, and with the rest. If a part is proven to harm, the files
    without it are written as an overlay.
    With --variant, it audits that variant of the config.
    """
    options = RunOptions(**given)
    with opened(repo) as here:
        own = Variant()
        if variant:
            own = requests_named([variant], here.config, here.git.path)[0].variant
        audited = VariantRequest(name="audit", variant=own, default_files="current")
        agent = here.config.bench.agent if options.agent is None else options.agent
        request = replace(here.request(replace(options, agent=agent)), variants=[audited], is_audit=True)
        selected = selecting(here, wanted, keyword, pytest_args)
        with asked(here, request, workers, selected, is_quiet=as_json) as question:
            options = _with_own_choices(options, own)
            halves = question.selection.renamed(HALVES_IN_WORDS)
            report = build_audit(
                question.result.parts, halves, here.config, here.store.made_tasks(), surveyed_rules(here.store)
            )
            report = replace(report, warnings=[*question.result.left_out, *question.notes, *report.warnings])
            if cut := [part.name for part in report.parts if not part.kept]:
                overlay, without = trim(question.result.plan.arms[0].files, cut)
                folder = _nearby(here.store.save_overlay(overlay)) if overlay else None
                report = replace(report, overlay=folder, command=_confirmation(repo, options, folder, without, workers))
            if as_json:
                say_json(replace(report, overlay=report.overlay and os.path.abspath(report.overlay)))
            else:
                say(render_audit(report))
            if html:
                write_page(html, _page(report, options.agent, question.result.parts, halves, here))


def _with_own_choices(options: RunOptions, own: Variant) -> RunOptions:
    chosen = {key: value for key, value in asdict(own).items() if value}
    return options.with_variant(replace(options.as_variant(), **chosen))


def _page(report: Audit, agent: str | None, parts: Sequence[Part], halves: Selection, here: Opened) -> str:
    # Jinja is slow to import.
    from pytest_autogpt.reports import html as pages

    if report.command and agent and "{prompt" in agent:
        # An agent's command may hold a key, and a page gets passed around.
        report = replace(report, command=report.command.replace(shlex.quote(agent), "YOUR-AGENT"))
    grid = task_grid(halves, here)
    return pages.render_audit(report, parts, grid, project=here.git.path.name)


def _nearby(folder: Path) -> str:
    if folder.is_relative_to(Path.cwd()):
        return str(folder.relative_to(Path.cwd()))
    return str(folder)


def _confirmation(
    repo: Path, options: RunOptions, overlay: str | None, without: Sequence[str], workers: str | None
) -> str:
    """Return the command that compares the checkout's files with the trimmed ones, with the audit's agent."""
    options = replace(options, overlay=overlay, without=without)
    words = ["autogpt", "compare"]
    if repo != Path():
        words += ["--repo", str(repo)]
    for name in _TO_CONFIRM:
        flag = "--" + name.replace("_", "-")
        value = getattr(options, name)
        if value is True:
            words.append(flag)
        elif isinstance(value, list | tuple):
            words += [word for item in value for word in (flag, item)]
        elif isinstance(value, float):
            words += [flag, f"{value:g}"]
        elif value is not None and value is not False:
            words += [flag, str(value)]
    if workers:
        words += ["-n", workers]
    return shlex.join(words)
