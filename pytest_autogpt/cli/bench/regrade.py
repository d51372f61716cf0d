"""``autogpt bench regrade``."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from pytest_autogpt.analysis.selection import require_variants
from pytest_autogpt.cli.common import opened, plugin_options, repo_option, workers_option
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.config import RuntimeName
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import TRAINING
from pytest_autogpt.core.text import count
from pytest_autogpt.plugin.launcher import launch_quietly
from pytest_autogpt.reports.checks import broken_checks, describe_judging
from pytest_autogpt.reports.terminal import describe_regrading
from pytest_autogpt.run.events import on_each_slot
from pytest_autogpt.run.request import RunOptions
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.store.counted import variant_histories


@click.command()
@click.argument("variants", nargs=-1, metavar="[VARIANT]...")
@click.option(
    "--all", "everything", is_flag=True, help="Also grade the patches for which nothing is known to have changed."
)
@plugin_options("budget", "runtime")
@workers_option
@repo_option
def regrade(
    repo: Path,
    variants: tuple[str, ...],
    everything: bool,
    budget: float | None,
    runtime: RuntimeName | None,
    workers: str | None,
) -> None:
    """Grade stored patches again by today's settings and checks. Only an `ask` check's judge is paid.

    Use it after changing a check, test_cmd, test_timeout, regression or a hook that prepares snapshots. It takes
    the patches that were graded before that change, and those that an error left ungraded. With no names it
    takes every variant that is not archived. Earlier verdicts are kept in the trials' folders.
    """
    with opened(repo) as here, Terminal() as terminal:
        histories = variant_histories(here.store)
        require_variants(variants, histories)
        archived = here.store.archived()
        active = [name for name in histories if name not in archived and histories[name][-1].purpose in ("", TRAINING)]
        revisions = [histories[name][-1] for name in variants or active]
        # A patch that was made in the sandbox never runs outside it.
        is_sandboxed = any(revision.setup["sandbox"] for revision in revisions)
        request = replace(
            here.request(RunOptions(limit=0, budget=budget, runtime=runtime, sandbox=is_sandboxed)),
            work="regrade",
            revisions=revisions,
            regrades_all=everything,
            listeners=[
                on_each_slot(lambda done, total: terminal.progress(f"Grading: {done} of {count(total, 'task')}"))
            ],
        )
        result = launch_quietly(request, workers)
        for line in _outcome(result):
            terminal.say(line)
        for task, message in result.lost.items():
            terminal.say(f"  {task}  {message}")
        if result.lost:
            raise AutogptError(
                f"The patches of {count(len(result.lost), 'task')}, listed above, keep their earlier verdicts. "
                "Fix the cause, and run this again."
            )
        terminal.say("Next: autogpt bench report")


def _outcome(result: RunResult) -> Iterator[str]:
    checked = [trial for trial in result.checked if trial.checks]
    if result.regraded:
        yield describe_regrading(result.regraded)
    elif not checked:
        yield "No patch was graded again." if result.lost else "Every verdict is up to date."
    if checked:
        failed = sum(bool(trial.checks_failed) for trial in checked)
        yield f"Applied the checks to {count(len(checked), 'stored trial')}, and found fault with {failed}."
    if result.judge_costs:
        yield describe_judging(result.judge_costs)
    for name, why in broken_checks(checked).items():
        yield f"The check {name} gave no answer on some: {why}"
