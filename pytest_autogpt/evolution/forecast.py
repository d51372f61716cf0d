"""What a round or an attempt will cost and what it can detect, to be said before anything is paid for."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_autogpt.analysis import screening
from pytest_autogpt.analysis.sequential import Design
from pytest_autogpt.core.records import TRAINING
from pytest_autogpt.core.text import count, dollars
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.experiment import Experiment
from pytest_autogpt.evolution.sentences import NOUNS, size_of_gain
from pytest_autogpt.store.counted import usual_cost


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one ``evolve`` command has to do."""

    rounds: int
    training: int
    """The training trials of each round."""
    has_waiting: bool
    """Whether candidates from before wait to be screened or tested."""
    retests: bool


def of_command(context: EvolutionContext, work: Work) -> tuple[int, list[str]]:
    """Return the most trials that the command may run, and the lines that say so."""
    tasks = context.tasks
    number = context.attempts.next_number("add", tasks)
    design = context.design(number)
    held = len(tasks.held_out())
    screening_trials = 2 * screening.most_pairs(min(len(tasks.training()), tasks.screened))
    testing_trials = 2 * design.repeats * held
    batches = work.rounds + work.has_waiting
    steps = {
        f"for training, and {count(work.rounds, 'run')} of the learner": work.rounds * work.training,
        "to screen the candidates": batches * screening_trials,
        "to test those that pass, the best first": batches * testing_trials,
    }
    if work.retests:
        removal = context.design(context.attempts.next_number("remove", tasks), "remove")
        steps["to screen the skills in production"] = 2 * screening.most_pairs(min(held, tasks.screened))
        steps["to test by removal those that look harmful"] = 2 * removal.repeats * held
    most = sum(steps.values())
    lines = [
        f"This command runs at most {count(most, 'trial')}, and pauses if it needs more. {price_of(context, most)}"
    ]
    lines += [f"  up to {trials:,} {purpose}" for purpose, trials in steps.items() if trials]
    if batches:
        lines += _what_can_be_proven(context, design, number, held)
    return most, lines


def _what_can_be_proven(context: EvolutionContext, design: Design, number: int, held: int) -> Iterator[str]:
    """Say what the attempt with this `number` can detect on `held` held-out tasks."""
    goal = f"The objective is {NOUNS[design.objective]}."
    smallest = design.smallest_gain(held)
    if smallest:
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
        yield context.tasks.remedy()


def of_attempt(context: EvolutionContext, experiment: Experiment, name: str, *, is_resumed: bool) -> str:
    attempt = experiment.attempt
    tasks = set(attempt.tasks)
    stored = 0
    for arm in experiment.arms:
        for trial in context.arms.outcomes(arm).trials:
            if trial.scored and trial.task in tasks and trial.repeat <= attempt.repeats:
                stored += 1
    trials = 2 * attempt.repeats * len(tasks) - stored

    verb = "Resuming" if is_resumed else "Testing"
    text = f"{verb} {name}"
    if experiment.gate.design.is_removal:
        text += " by taking it out"
    text += f", attempt {attempt.number}: {count(len(tasks), 'held-out task')}"
    text += f", {count(trials, 'trial')} unless it stops early"
    if stored:
        text += f", besides {stored:,} that are stored"
    return f"{text}. {price_of(context, trials)}"


def price_of(context: EvolutionContext, trials: int) -> str:
    if context.is_dry_run:
        return "This is a dry run, which is free and is not recorded."
    budget = context.budget
    training_arm = context.arms.arm(TRAINING, "", context.standing())
    trial_cost = usual_cost(training_arm.revision, context.store)
    if budget.cap:
        left = f"{dollars(budget.left)} of the budget is left"
    else:
        left = "there is no cap"
    if trial_cost is None:
        return f"What a trial costs is not known yet, and {left}."
    total = trial_cost * trials
    text = f"That is about {dollars(total)} at {dollars(trial_cost)} each, and {left}"
    if budget.cap and total > budget.left:
        text += ", so it may pause before the end"
    return f"{text}."
