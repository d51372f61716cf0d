"""What ``autogpt learn``, ``validate`` and ``evolve`` share."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from pytest_autogpt.cli.common import Command, opened, plugin_options
from pytest_autogpt.cli.terminal import Terminal
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.evolution.arms import OutOfMoneyError
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.engine import Engine, SetUp
from pytest_autogpt.evolution.lifecycle import next_steps, open_for_changes
from pytest_autogpt.plugin.launcher import launch_quietly, plan_only
from pytest_autogpt.run.request import RunOptions

agent_options = plugin_options("agent", "model", "effort", "timeout", "budget", "runtime", "sandbox")


def learner_options(command: Command) -> Command:
    learner = click.option(
        "--learner", metavar="AGENT", help="The agent that writes candidates. Default: the one that is measured."
    )
    model = click.option("--learner-model", metavar="NAME", help="The learner's model.")
    return learner(model(command))


@contextlib.contextmanager
def evolving(repo: Path, workers: str | None, options: RunOptions) -> Iterator[EvolutionContext]:
    with opened(repo) as here, open_for_changes(here.git.path) as library, Terminal() as terminal:
        here.tasks()
        options = replace(options, agent=options.agent or here.config.bench.agent, limit=here.config.evolve.limit)
        engine = Engine(
            request=replace(here.request(options), limits_each_source=True),
            plan=plan_only,
            launch=partial(launch_quietly, workers=workers),
        )
        context = EvolutionContext(here.git, here.store, library, engine, terminal, options.budget)
        try:
            yield context
        except OutOfMoneyError as error:
            context.say(f"{error} Nothing is lost: run the same command again to go on.")
        else:
            context.say(f"Spent {spent(context)}.")
        if not context.is_dry_run:
            for line in next_steps(here.git, library):
                context.say(line)


def set_up_learner(context: EvolutionContext, name: str | None, model: str | None) -> SetUp:
    table = context.config.evolve
    if not model and name in (None, table.learner):
        model = table.learner_model
    learner = context.set_up
    if name or table.learner or model:
        learner = context.engine.set_up(name or table.learner or None, model)
    learner.agent.check()
    return learner


def spent(context: EvolutionContext) -> str:
    budget = context.budget
    if budget.unknown:
        return f"{dollars(budget.spent)}, and {count(budget.unknown, 'run')} that reported no cost"
    return dollars(budget.spent)
