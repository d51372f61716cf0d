"""``autogpt learn``, ``validate`` and ``evolve``."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import opened, plugin_options, repo_option, workers_option
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.evolution import learning, summary, validation
from pytest_autogpt.evolution.arms import OutOfMoneyError
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.engine import SetUp
from pytest_autogpt.evolution.lifecycle import next_steps, open_for_changes
from pytest_autogpt.evolution.loop import Evolution
from pytest_autogpt.plugin.batch import PluginEngine

SUMMARY = "summary.md"

_agent_options = plugin_options("agent", "model", "effort", "timeout", "budget", "sandbox")
_learner_option = click.option(
    "--learner", metavar="AGENT", help="The agent that writes candidates. Default: the one that is measured."
)
_learner_model_option = click.option("--learner-model", metavar="NAME", help="The learner's model.")


@click.command()
@_agent_options
@_learner_option
@_learner_model_option
@workers_option
@repo_option
def learn(learner: str | None, learner_model: str | None, **options: Any) -> None:
    """Have an agent study training trials and write candidate skills.

    It uses the trials that `bench run` has stored for the older tasks, and runs some if there are none.
    The newer tasks, and those from today's code, are held out for `validate`. Your agent files are not touched.
    """
    with _evolving(**options) as context:
        teacher = _learner(context, learner, learner_model)
        split = context.tasks.next_split()
        if split and context.tasks.is_limited:
            # A cutoff can never be moved back to take in more tasks.
            context.tasks.require(context.design(1), 1, len(context.tasks.held_out(split)))
        context.fix_split(split)
        trials = learning.stored_trials(context, any_agent=options["agent"] is None)
        if trials:
            context.say(f"Learning from {count(len(trials), 'stored trial')}.")
        trials = trials or learning.train(context, context.tasks.training()[: context.config.evolve.train])
        for skill in learning.learn(context, teacher, trials)[:1]:
            context.say(f"Next: autogpt validate {skill.name}, or autogpt evolve to screen them all first")


@click.command()
@click.argument("name")
@click.option("--remove", is_flag=True, help="Test the version in production, even if there is a newer one.")
@_agent_options
@workers_option
@repo_option
def validate(name: str, remove: bool, **options: Any) -> None:
    """Test a skill on the held-out tasks, against your agent files without it.

    It stops as soon as it has decided, or could no longer prove a gain. If it is cut off, run it again to go on. A
    skill in production is tested by taking it out. Your agent files are not touched.
    """
    with _evolving(**options) as context:
        entry = context.library.readable_entry(name)
        if remove and not entry.in_production:
            raise AutogptError(f"`{name}` is not in production, so it cannot be taken out. Drop --remove.")
        edit = entry.pending if entry.pending and entry.pending.state != "deprecated" and not remove else None
        validation.validate(context, edit or entry.current)


@click.command()
@_agent_options
@_learner_option
@_learner_model_option
@click.option("--rounds", type=click.IntRange(1), default=1, show_default=True, help="How often to learn and test.")
@click.option("--promote", is_flag=True, help="Write proven skills to your agent files, and take harmful ones out.")
@click.option(
    "--summary",
    "summary_file",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help=f"Where to write a summary for a pull request. Default: {FOLDER}/data/{SUMMARY}.",
)
@workers_option
@repo_option
def evolve(
    learner: str | None,
    learner_model: str | None,
    rounds: int,
    promote: bool,
    summary_file: Path | None,
    **options: Any,
) -> None:
    """Learn skills from new trials, test them, and keep what is proven.

    One budget covers every round and the learner. With nothing new to learn from it spends nothing,
    so it can run every night. Commit .autogpt/ afterwards: its history counts the attempts.
    """
    with _evolving(**options) as context:
        evolution = Evolution(context, _learner(context, learner, learner_model), promote=promote)
        try:
            evolution.run(rounds)
        except OutOfMoneyError:
            _sum_up(context, evolution.fates(), summary_file, is_paused=True)
            raise
        _sum_up(context, evolution.fates(), summary_file)


def _sum_up(
    context: EvolutionContext, fates: list[summary.Fate], file: Path | None, *, is_paused: bool = False
) -> None:
    for line in ["", "What became of each skill:", *summary.for_terminal(fates), ""] if fates else ():
        context.say(line)
    if file or (fates and not context.is_dry_run):
        file = file or context.store.folder / SUMMARY
        text = "\n".join(
            summary.for_pull_request(fates, f"The last command spent {_spent(context)}.", is_paused=is_paused)
        )
        write_whole(file, text.encode(errors="replace") + b"\n")
        context.say(f"A summary for a pull request is in {os.path.relpath(file)}")


def _spent(context: EvolutionContext) -> str:
    budget = context.budget
    unpriced = f", and {count(budget.unknown, 'run')} that reported no cost" if budget.unknown else ""
    return f"{dollars(budget.spent)}{unpriced}"


def _learner(context: EvolutionContext, name: str | None, model: str | None) -> SetUp:
    table = context.config.evolve
    model = model or (table.learner_model if name in (None, table.learner) else "")
    learner = (
        context.engine.set_up(name or table.learner or None, model)
        if name or table.learner or model
        else context.set_up
    )
    learner.agent.check()
    return learner


@contextlib.contextmanager
def _evolving(repo: Path, workers: str | None, **options: Any) -> Iterator[EvolutionContext]:
    with opened(repo) as here, open_for_changes(here.git.path) as library, Terminal() as terminal:
        here.tasks()
        options |= {"agent": options["agent"] or here.config.bench.agent, "limit": here.config.evolve.limit}
        engine = PluginEngine(here.git.path, options, workers, limits_each_source=True)
        context = EvolutionContext(here.git, here.store, library, engine, terminal, options["budget"])
        try:
            yield context
        except OutOfMoneyError as error:
            context.say(f"{error} Nothing is lost: run the same command again to go on.")
        else:
            context.say(f"Spent {_spent(context)}.")
        for line in () if context.is_dry_run else next_steps(here.git, library):
            context.say(line)
