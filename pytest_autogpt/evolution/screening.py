"""A cheap first look on training tasks. It proves nothing, and saves held-out attempts for likely winners."""

from collections.abc import Sequence

from pytest_autogpt.analysis.comparison import cost_ratio
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.outcomes import grading_differences
from pytest_autogpt.core.text import count
from pytest_autogpt.evolution import leaks
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.learning import stored_trials
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill

CHEAPER = 0.85


def screen(context: EvolutionContext, skills: Sequence[Skill]) -> None:
    standing, tasks = context.standing(), _choose_tasks(context)
    # The baseline gets new trials too: on tasks that were chosen for having failed, any second try does better.
    baseline = context.arms.arm("screening", "", standing, salt=skills[0].version)
    arms = [context.arms.arm("screening", skill.name, context.with_skill(skill)) for skill in skills]
    old, *others = context.arms.run_once_each(f"Screening {count(len(skills), 'candidate')}", [baseline, *arms], tasks)
    for skill, new in zip(skills, others, strict=True):
        unfair = leaks.named_by(skill, tasks, context.tasks.verifications)
        fair = [task for task in tasks if task in old.scored and new.of(task) and task not in unfair]
        fair = [task for task in fair if not grading_differences([*old.of(task), *new.of(task)])]
        policy = ErrorPolicy([old, new])
        gains = [policy.worst_rate(new, task) - old.rate(task) for task in fair]
        wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        ratio = cost_ratio(old, new, [task for task in fair if task in new.scored])
        # With no fair task there is nothing against it.
        passed = not fair or wins > losses or (ratio is not None and ratio <= CHEAPER and wins >= losses - 1)
        event = history.Screened(
            name=skill.name,
            version=skill.version,
            passed=passed,
            tasks=len(fair),
            wins=wins,
            losses=losses,
            cost_ratio=ratio,
        )
        context.library.record(event)
        outcome = "it goes on to the held-out tasks" if passed else "it stays a candidate"
        errors = f", with {count(len(new.errored), 'error')}" if new.errored else ""
        tally = f"won {wins} and lost {losses} of {count(len(fair), 'training task')}{errors}"
        context.say(f"Screened {skill.name}: {tally}; {outcome}.")


def _choose_tasks(context: EvolutionContext) -> list[str]:
    """Return mostly failed tasks, where a gain can show, and some solved ones, where harm can."""
    size, training = context.config.evolve.screen, [task.id for task in context.tasks.training()]
    solved = [trial.task for trial in stored_trials(context, any_agent=False) if trial.passed]
    others = [task for task in training if task not in solved]
    return list(dict.fromkeys([*solved[: size // 3], *others, *solved]))[:size]
