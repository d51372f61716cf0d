"""What a round or an attempt will cost and what it can detect, to be said before anything is paid for."""

from collections.abc import Iterator

from pytest_autogpt.analysis import screening
from pytest_autogpt.core.records import TRAINING
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.experiment import Experiment
from pytest_autogpt.evolution.sentences import NOUNS, size_of_gain
from pytest_autogpt.store.counted import usual_cost

USUAL_SHARE = 0.4
"""The share of its largest number of trials that an attempt takes on average, in the simulated rounds."""


def of_round(context: EvolutionContext, training: int, *, retests: bool) -> Iterator[str]:
    """Describe a round that begins with this many `training` trials. With none, it only tests waiting candidates."""
    tasks, number = context.tasks, context.attempts.next_number("add", context.tasks)
    design, held = context.design(number), len(tasks.held_out())
    screened = 2 * screening.most_pairs(min(len(tasks.training()), tasks.screened))
    attempt = 2 * design.repeats * held
    steps = [f"{count(training, 'training trial')} and one run of the learner"] if training else []
    steps += [f"up to {count(screened, 'trial')} to screen the candidates", f"up to {attempt:,} for each that passes"]
    retested = 2 * screening.most_pairs(min(held, tasks.screened)) * retests
    steps += [f"up to {retested:,} to screen the skills in production"] * retests
    yield f"The round will run {', then '.join(steps)}."
    usual = training + screened + retested + round(USUAL_SHARE * attempt)
    yield f"If one passes, it takes about {count(usual, 'trial')}. {price_of(context, usual)}"

    goal = f"The objective is {NOUNS[design.objective]}."
    if smallest := design.smallest_gain(held):
        gain = size_of_gain(design.objective, smallest)
        yield f"{goal} On {count(held, 'held-out task')}, attempt {number} proves {gain} eight times in ten."
    elif held < design.tasks_for_guard():
        yield (
            f"{goal} A skill must also be shown not to lower the tests' pass rate by over {100 * design.margin:g} "
            f"points. Unless it raises that rate, this takes about {design.tasks_for_guard()} held-out tasks, and "
            f"there are {held}."
        )
    else:
        yield f"{goal} On {count(held, 'held-out task')}, only a skill that wins nearly every one can be proven."
    if not smallest or smallest > 0.2:
        yield tasks.cure()


def of_attempt(context: EvolutionContext, experiment: Experiment, name: str, *, is_resumed: bool) -> str:
    attempt, design = experiment.attempt, experiment.gate.design
    arms, tasks = map(context.arms.outcomes, experiment.arms), set(attempt.tasks)
    stored = sum(t.scored and t.task in tasks and t.repeat <= attempt.repeats for arm in arms for t in arm.trials)
    trials = 2 * attempt.repeats * len(tasks) - stored
    return (
        f"{'Resuming' if is_resumed else 'Testing'} {name}{' by taking it out' * design.is_removal}, "
        f"attempt {attempt.number}: {count(len(tasks), 'held-out task')}, {count(trials, 'trial')} "
        f"unless it stops early{f', besides {stored:,} that are stored' if stored else ''}. {price_of(context, trials)}"
    )


def price_of(context: EvolutionContext, trials: int) -> str:
    if context.is_dry_run:
        return "This is a dry run, which is free and is not recorded."
    budget, each = (
        context.budget,
        usual_cost(context.arms.arm(TRAINING, "", context.standing()).revision, context.store),
    )
    left = f"{dollars(budget.left)} of the budget is left" if budget.cap else "there is no cap"
    if each is None:
        return f"What a trial costs is not known yet, and {left}."
    pauses = ", so it may pause before the end" * bool(budget.cap and each * trials > budget.left)
    return f"That is about {dollars(each * trials)} at {dollars(each)} each, and {left}{pauses}."
