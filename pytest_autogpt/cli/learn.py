"""``autogpt learn``."""

from pathlib import Path
from typing import Any

import click

from pytest_autogpt.cli.common import repo_option, workers_option
from pytest_autogpt.cli.evolving import agent_options, evolving, learner_options, set_up_learner
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution import learning
from pytest_autogpt.run.request import RunOptions


@click.command()
@agent_options
@learner_options
@workers_option
@repo_option
def learn(repo: Path, workers: str | None, learner: str | None, learner_model: str | None, **given: Any) -> None:
    """Have an agent study training trials and write candidate skills.

    It uses the trials that `bench run` has stored for the older tasks, and runs some if there are none.
    The newer tasks, and those from today's code, are held out for `validate`. Your agent files are not touched.
    """
    options = RunOptions(**given)
    with evolving(repo, workers, options) as context:
        learner_set_up = set_up_learner(context, learner, learner_model)
        split = context.tasks.next_split()
        if split and context.tasks.is_limited:
            # A cutoff can never be moved back to take in more tasks.
            context.tasks.require(context.design(1), 1, len(context.tasks.held_out(split)))
        context.fix_split(split)
        trials = learning.stored_trials(context, any_agent=options.agent is None)
        if trials:
            context.say(f"Learning from {count(len(trials), 'stored trial')}.")
        else:
            trials = learning.train(context, context.tasks.training()[: context.config.evolve.train])
        if skills := learning.learn(context, learner_set_up, trials):
            context.say(f"Next: autogpt validate {skills[0].name}, or autogpt evolve to screen them all first")
