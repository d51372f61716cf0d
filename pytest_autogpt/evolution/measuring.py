"""From a finished experiment to the event that records what it measured."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from msgspec.structs import replace as replace_fields

from pytest_autogpt.analysis.measures import Figures, Measure, Rate, Ratio, compare_measures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.sequential import Gate
from pytest_autogpt.analysis.stats import MARGIN
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.records import Trial
from pytest_autogpt.evolution.context import EvolutionContext
from pytest_autogpt.evolution.experiment import Experiment
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Version


def measure(
    context: EvolutionContext, experiment: Experiment, version: Version, standing: str, key: str
) -> history.Measured:
    """`standing` is the fingerprint of the checkout's agent files, and `key` that of the set-up."""
    attempt, gate, skill = experiment.attempt, experiment.gate, version.skill
    assert gate.verdict
    design, is_worse = gate.design, gate.verdict == "worse"
    gains = [
        -pair.mirrored().gain(design.objective) if is_worse else pair.gain(design.objective) for pair in gate.pairs
    ]
    costs = [pair.costs for pair in gate.pairs if pair.costs]
    old, new = map(context.arms.outcomes, experiment.arms)
    read = attempt.tasks[: len(gate.pairs)]
    trials = [
        *old.trials,
        *new.trials,
        *(t for arm in experiment.earlier_arms for t in context.arms.outcomes(arm).trials),
    ]
    began = attempt.began
    runs = [trial.run for trial in trials if trial.run and trial.started >= began]
    prices = [run.cost_usd for run in runs if not run.unavailable or run.cost_usd]
    measures = _measures(context, gate, old, new, read)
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
        cost_usd=None if None in prices else round(sum(filter(None, prices)), 6),
        cost_ratio=round(sum(new for _, new in costs) / total, 4) if (total := sum(old for old, _ in costs)) else None,
        agent=context.set_up.agent.name,
        model=", ".join(sorted({run.model for run in runs if run.model})) or context.config.bench.model or None,
        agent_version=", ".join(sorted({run.version for run in runs if run.version})) or None,
        loaded=_loaded(skill, new.trials),
        tasks_needed=_tasks_needed(context, experiment, measures) if gate.verdict == "inconclusive" else None,
        harness=standing,
        context=key,
        place=context.place,
        objective=design.objective,
        aim=attempt.aim,
        margin=design.margin,
        measures=measures,
        tests_floor=None if (floor := gate.tests_floor()) is None else round(floor, 6),
        obstacle=gate.obstacle if gate.verdict == "inconclusive" else None,
        reused=sum(t.started < began and t.task in read and t.scored for t in (*old.trials, *new.trials)),
    )


def _measures(
    context: EvolutionContext, gate: Gate, old: Outcomes, new: Outcomes, read: Sequence[str]
) -> dict[str, history.Figure]:
    """Return every measure on the tasks that the gate read. The rates that it tested have its own figures."""
    last = {task: max(trial.repeat for trial in new.of(task)) for task in read if new.of(task)}
    depth = {task: min(last[task], max(trial.repeat for trial in old.of(task))) for task in last if old.of(task)}
    arms = [Outcomes(arm.name, (t for t in arm.trials if t.repeat <= depth.get(t.task, 0))) for arm in (old, new)]
    scope, tasks = context.arms.scope(arms), sorted(arms[0].scored.keys() & arms[1].scored.keys())
    compared = compare_measures(Figures(arms[0], scope, tasks), Figures(arms[1], scope, tasks), gate.design.objective)
    figures = {name: _figure(each) for name, each in compared.items() if not each.missing}
    rates: tuple[Objective, ...] = ("tests", "accepted")
    for name in (each for each in rates if each in ("tests", gate.design.objective, *figures)):
        figures[name] = replace_fields(
            figures.get(name, history.Figure()),
            difference=round(gate.effect(name), 6),
            interval=_rounded(gate.interval(name)),
        )
    return figures


def _figure(found: Measure) -> history.Figure:
    return history.Figure(
        without=found.baseline_value,
        with_skill=found.variant_value,
        difference=found.difference if isinstance(found, Rate) else None,
        ratio=found.ratio if isinstance(found, Ratio) else None,
        interval=found.interval and _rounded(found.interval),
    )


def _tasks_needed(context: EvolutionContext, experiment: Experiment, measures: dict[str, history.Figure]) -> int:
    """Return how many tasks the next attempt would need, if the gain is as it was seen, or at least 10%."""
    tested = experiment.gate.design
    design = replace(context.design(experiment.attempt.number + 1), objective=tested.objective, margin=tested.margin)
    figure = measures.get(design.objective, history.Figure())
    gain = 1 - figure.ratio if figure.ratio is not None else figure.difference or 0
    return max(design.tasks_needed(max(gain, MARGIN)), len(experiment.gate.pairs) + 1)


def _loaded(skill: Skill, trials: Sequence[Trial]) -> float | None:
    """Return how often the agent opened a skill. Only the presets say that, and they also count their model calls."""
    names = {skill.name, str(skill.front_matter.get("name", ""))}
    runs = [t.run for t in trials if t.scored and t.run and (t.run.skills or t.run.model_calls is not None)]
    return round(fmean(not names.isdisjoint(run.skills) for run in runs), 4) if runs and skill.kind == "skill" else None


def _rounded(interval: tuple[float, float]) -> tuple[float, float]:
    return round(interval[0], 6), round(interval[1], 6)
