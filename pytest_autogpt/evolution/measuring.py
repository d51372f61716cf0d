"""From a finished experiment to the event that records what it measured."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from msgspec.structs import replace as replace_fields

from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import Figures, Measure, Rate, Ratio
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.sequential import Gate
from pytest_autogpt.analysis.stats import MARGIN
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.records import AgentRun, Trial
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.experiment import Experiment
from pytest_autogpt.evolution.sentences import gain_of
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Version


def measure(
    context: EvolutionContext, experiment: Experiment, version: Version, standing: str, key: str
) -> history.Measured:
    """`standing` is the fingerprint of the checkout's agent files, and `key` that of the set-up."""
    attempt = experiment.attempt
    gate = experiment.gate
    skill = version.skill
    assert gate.verdict
    design = gate.design
    gains = _gains(gate)
    old = context.arms.outcomes(experiment.arms[0])
    new = context.arms.outcomes(experiment.arms[1])
    read = attempt.tasks[: len(gate.pairs)]
    trials = [*old.trials, *new.trials]
    reused = [trial for trial in trials if trial.started < attempt.began and trial.task in read and trial.scored]
    for arm in experiment.earlier_arms:
        trials += context.arms.outcomes(arm).trials
    runs = [trial.run for trial in trials if trial.run and trial.started >= attempt.began]
    models = sorted({run.model for run in runs if run.model})
    agent_versions = sorted({run.version for run in runs if run.version})
    measures = _measures(context, gate, old, new, read)

    tests_floor = gate.tests_floor()
    if tests_floor is not None:
        tests_floor = round(tests_floor, 6)
    tasks_needed = None
    obstacle = None
    if gate.verdict == "inconclusive":
        tasks_needed = _tasks_needed(context, experiment, measures)
        obstacle = gate.obstacle
    return history.Measured(
        name=skill.name,
        version=skill.version,
        own=version.is_own,
        attempt=attempt.id,
        question="remove" if design.is_removal else "add",
        number=attempt.number,
        verdict=gate.verdict,
        effect=round(gate.effect("tests"), 6),
        interval=_rounded(gate.interval("tests")),
        confidence=round(1 - 2 * design.gain_alpha, 6),
        tasks=len(gains),
        wins=sum(gain > 0 for gain in gains),
        losses=sum(gain < 0 for gain in gains),
        left_out=attempt.left_out,
        trials=len(runs),
        cost_usd=_total_cost(runs),
        cost_ratio=_cost_ratio(gate),
        agent=context.set_up.agent.name,
        model=", ".join(models) or context.config.bench.model or None,
        agent_version=", ".join(agent_versions) or None,
        loaded=_share_loaded(skill, new.trials),
        tasks_needed=tasks_needed,
        harness=standing,
        context=key,
        place=context.place,
        objective=design.objective,
        aim=attempt.aim,
        margin=design.margin,
        measures=measures,
        tests_floor=tests_floor,
        obstacle=obstacle,
        reused=len(reused),
    )


def _gains(gate: Gate) -> list[float]:
    """Return the skill's gain on each task. If it is proven worse, the other arm's claim is the one that counts."""
    objective = gate.design.objective
    if gate.verdict == "worse":
        return [-pair.mirrored().gain(objective) for pair in gate.pairs]
    return [pair.gain(objective) for pair in gate.pairs]


def _total_cost(runs: Sequence[AgentRun]) -> float | None:
    """Return what the runs cost, or None if an agent that could work reported no cost."""
    if any(run.cost_usd is None and not run.unavailable for run in runs):
        return None
    return round(sum(run.cost_usd for run in runs if run.cost_usd), 6)


def _cost_ratio(gate: Gate) -> float | None:
    costs = [pair.costs for pair in gate.pairs if pair.costs]
    old_total = sum(old for old, _ in costs)
    new_total = sum(new for _, new in costs)
    if not old_total:
        return None
    return round(new_total / old_total, 4)


def _measures(
    context: EvolutionContext, gate: Gate, old: Outcomes, new: Outcomes, read: Sequence[str]
) -> dict[str, history.Figure]:
    """Return every measure on the tasks that the gate read. The rates that it tested have its own figures."""
    objective = gate.design.objective
    repeats = {}
    for task in read:
        if old.of(task) and new.of(task):
            repeats[task] = min(_last_repeat(old, task), _last_repeat(new, task))
    old = _up_to(old, repeats)
    new = _up_to(new, repeats)
    scope = context.arms.scope([old, new])
    compared = Matchup.of(Figures(old, scope), Figures(new, scope)).measures()
    figures = {name: _figure(result) for name, result in compared.items() if not result.missing}

    rates: list[Objective] = ["tests"]
    if objective == "accepted" or "accepted" in figures:
        rates.append("accepted")
    for name in rates:
        figures[name] = replace_fields(
            figures.get(name, history.Figure()),
            difference=round(gate.effect(name), 6),
            interval=_rounded(gate.interval(name)),
        )
    return figures


def _last_repeat(arm: Outcomes, task: str) -> int:
    return max(trial.repeat for trial in arm.of(task))


def _up_to(arm: Outcomes, repeats: Mapping[str, int]) -> Outcomes:
    """Return an arm with only so many repeats of each task."""
    trials = [trial for trial in arm.trials if trial.repeat <= repeats.get(trial.task, 0)]
    return Outcomes(arm.name, trials)


def _figure(result: Measure) -> history.Figure:
    return history.Figure(
        without=result.baseline_value,
        with_skill=result.variant_value,
        difference=result.difference if isinstance(result, Rate) else None,
        ratio=result.ratio if isinstance(result, Ratio) else None,
        interval=result.interval and _rounded(result.interval),
    )


def _tasks_needed(context: EvolutionContext, experiment: Experiment, measures: dict[str, history.Figure]) -> int:
    """Return how many tasks the next attempt would need, if the gain is as it was seen, or at least 10%."""
    tested = experiment.gate.design
    following = context.design(experiment.attempt.number + 1)
    design = replace(following, objective=tested.objective, margin=tested.margin)
    gain = gain_of(measures.get(design.objective, history.Figure()))
    return max(design.tasks_needed(max(gain, MARGIN)), len(experiment.gate.pairs) + 1)


def _share_loaded(skill: Skill, trials: Sequence[Trial]) -> float | None:
    """Return how often the agent opened a skill. Only the presets say that, and they also count their model calls."""
    if skill.kind != "skill":
        return None
    names = {skill.name, str(skill.front_matter.get("name", ""))}
    runs = [trial.run for trial in trials if trial.scored and trial.run]
    runs = [run for run in runs if run.skills or run.model_calls is not None]
    if not runs:
        return None
    return round(fmean(not names.isdisjoint(run.skills) for run in runs), 4)


def _rounded(interval: tuple[float, float]) -> tuple[float, float]:
    return round(interval[0], 6), round(interval[1], 6)
