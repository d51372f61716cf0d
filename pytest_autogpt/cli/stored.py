"""``autogpt bench regrade`` and ``archive``."""

from collections.abc import Iterator
from pathlib import Path

import click

from pytest_autogpt.analysis.selection import require_variants, variant_histories
from pytest_autogpt.cli.common import opened, plugin_options, repo_option, say, workers_option
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import TRAINING
from pytest_autogpt.core.text import count
from pytest_autogpt.plugin.batch import PluginEngine, RegradeBatch
from pytest_autogpt.reports.checks import broken_checks, describe_judging
from pytest_autogpt.reports.terminal import describe_regrading


@click.command()
@click.argument("variants", nargs=-1, metavar="[VARIANT]...")
@click.option(
    "--all", "everything", is_flag=True, help="Also grade the patches for which nothing is known to have changed."
)
@plugin_options("budget")
@workers_option
@repo_option
def regrade(repo: Path, variants: tuple[str, ...], everything: bool, budget: float | None, workers: str | None) -> None:
    """Grade stored patches again by today's settings and checks. Only an `ask` check's judge is paid.

    Use it after changing a check, test_cmd, test_timeout, regression or a hook that prepares snapshots. It takes
    the patches that were graded before that change, and those that an error left ungraded. With no names it
    takes every variant that is not archived. Earlier verdicts are kept in the trials' folders.
    """
    with opened(repo) as here, Terminal() as terminal:
        histories = variant_histories(here.store)
        require_variants(variants, histories)
        active = [
            name
            for name in histories
            if name not in here.store.archived() and histories[name][-1].purpose in ("", TRAINING)
        ]
        revisions = [histories[name][-1] for name in variants or active]
        # A patch that was made in the sandbox never runs outside it.
        options = {
            "limit": 0,
            "agent": "noop",
            "budget": budget,
            "sandbox": any(each.setup.get("sandbox") for each in revisions),
        }
        batch: RegradeBatch = RegradeBatch(
            revisions,
            lambda done: terminal.progress(f"Grading: {done} of {count(len(batch.tasks), 'task')}"),
            everything=everything,
        )
        PluginEngine(here.git.path, options, workers).run_for_free(batch)
        for line in _outcome(batch):
            terminal.say(line)
        for task, message in batch.lost.items():
            terminal.say(f"  {task}  {message}")
        if batch.lost:
            raise AutogptError(
                f"The patches of {count(len(batch.lost), 'task')}, listed above, keep their earlier verdicts. "
                "Mend the cause, and run this again."
            )
        terminal.say("Next: autogpt bench report")


def _outcome(batch: RegradeBatch) -> Iterator[str]:
    trials, judged = batch.coordinator.trials, batch.coordinator.answers.costs
    checked = [trial for trial in trials.checked.values() if trial.checks]
    if trials.regraded:
        yield describe_regrading(trials.regraded.values())
    elif not checked:
        yield "No patch was graded again." if batch.lost else "Every verdict is up to date."
    if checked:
        failed = sum(bool(trial.checks_failed) for trial in checked)
        yield f"Applied the checks to {count(len(checked), 'stored trial')}, and found fault with {failed}."
    if judged:
        yield describe_judging(judged)
    yield from (f"The check {name} gave no answer on some: {why}" for name, why in broken_checks(checked).items())


@click.command()
@click.argument("variant")
@repo_option
def archive(repo: Path, variant: str) -> None:
    """Hide a variant from reports.

    Its trials stay. A report that names it shows it, and running it brings it back.
    """
    with opened(repo) as here:
        require_variants([variant], variant_histories(here.store))
        here.store.set_archived(variant, True)
    say([f"Archived {variant}. Its trials stay, and running it again brings it back."])
