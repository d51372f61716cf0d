"""A paired verdict on each thing that a variant may change. docs/comparing.md gives the method."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from statistics import fmean
from typing import Literal, cast

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.rates import compare_rates
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count

MeasureVerdict = Literal["better", "worse", "inconclusive"]

CHECK = "check:"
LEAST_SECONDS = 0.1
"""Shorter runs differ by how busy the machine was."""
WIDEST_RATIO = 100
"""A value counts as at least this much less than its task's largest, so that a free run has a logarithm."""
_WIDEST_LOG = math.log(WIDEST_RATIO)
_is_solved = attrgetter("passed")


@dataclass(frozen=True, kw_only=True)
class Measure:
    interval: stats.Interval | None = None
    verdict: MeasureVerdict = "inconclusive"
    confidence: float | None = None
    tasks: int = 0
    baseline_value: float | None = None
    variant_value: float | None = None
    tasks_needed: int | None = None
    missing: bool = False
    note: str = ""
    """Why it is missing, or what stands in the way of a verdict."""


@dataclass(frozen=True, kw_only=True)
class Rate(Measure):
    difference: float | None = None


@dataclass(frozen=True, kw_only=True)
class Ratio(Measure):
    ratio: float | None = None


def _cost(trial: Trial) -> float | None:
    return trial.run.cost_usd if trial.run else None


def _tokens(trial: Trial) -> float | None:
    run = trial.run
    return None if run is None or run.input_tokens is None else run.input_tokens + (run.output_tokens or 0)


def _tool_calls(trial: Trial) -> float | None:
    return trial.run.tool_calls if trial.run else None


def _time(trial: Trial) -> float | None:
    # A fixture that hands in an attempt need not time it.
    return max(trial.run.duration_s, LEAST_SECONDS) if trial.run and trial.run.duration_s else None


def _patch_size(trial: Trial) -> float | None:
    return trial.lines and trial.lines[0] / trial.lines[1]


AMOUNTS: dict[str, Callable[[Trial], float | None]] = {
    "cost": _cost,
    "tokens": _tokens,
    "time": _time,
    "patch_size": _patch_size,
    "tool_calls": _tool_calls,
}


class Amounts:
    """One variant's values of a measure for which lower is better."""

    def __init__(self, outcomes: Outcomes, measure: str, tasks: Collection[str]) -> None:
        self.name, value_of = outcomes.name, AMOUNTS[measure]
        # The size of a patch that does not work says nothing.
        is_of_solved = measure == "patch_size"
        self.values: dict[str, list[float]] = {}
        self.unknown: set[str] = set()
        for task in tasks:
            trials = outcomes.scored[task]
            found = list(map(value_of, filter(_is_solved, trials) if is_of_solved else trials))
            if None in found:
                self.unknown.add(task)
            elif found:
                self.values[task] = cast("list[float]", found)
        self.waste: dict[str, float] = {task: outcomes.waste(task) for task in self.values if measure == "cost"}

    def mean(self, tasks: Collection[str]) -> float:
        return fmean([self._means[task] for task in tasks])

    def log(self, task: str, floor: float, *, with_waste: bool) -> float:
        """Return the mean of the logs. The log of the mean would grow with the number of repeats."""
        waste, values = self.waste.get(task, 0) if with_waste else 0, self.values[task]
        if len(values) == 1:
            return math.log(max(values[0] + waste, floor))
        return sum([math.log(max(value + waste, floor)) for value in values]) / len(values)

    @cached_property
    def _means(self) -> dict[str, float]:
        return {task: sum(values) / len(values) + self.waste.get(task, 0) for task, values in self.values.items()}


class Figures:
    """One variant's trials, arranged for each measure."""

    def __init__(self, outcomes: Outcomes, scope: CheckScope, tasks: Collection[str]) -> None:
        self.name, self.outcomes = outcomes.name, outcomes
        self.tasks = tasks = [task for task in tasks if task in outcomes.scored]
        self.rates: dict[str, tuple[Outcomes, list[str]]] = {"tests": (outcomes, tasks)}
        """For each rate, the trials, and the tasks on which it is known."""
        if scope.uses:
            self.rates["accepted"] = scope.accepted(outcomes), [task for task in tasks if task not in scope.unsettled]
        for name in scope.uses:
            judged = scope.passing(outcomes, name)
            self.rates[CHECK + name] = judged, [task for task in tasks if task in judged.scored]
        self.amounts = {name: Amounts(outcomes, name, tasks) for name in AMOUNTS}

    def known(self, measure: str) -> Collection[str]:
        """Return the tasks on which a measure is known."""
        return self.amounts[measure].values if measure in self.amounts else self.rates.get(measure, (None, ()))[1]

    def value(self, measure: str, tasks: Collection[str] = ()) -> float | None:
        """Return a rate, or a mean for each trial, on `tasks` or else wherever it is known."""
        if not (tasks := tasks or self.known(measure)):
            return None
        if measure in self.amounts:
            return round(self.amounts[measure].mean(tasks), 9)
        return round(fmean(map(self.rates[measure][0].rate, tasks)), 9)


def known_for_all(measure: str, variants: Sequence[Figures]) -> set[str]:
    return (
        {*variants[0].known(measure)}.intersection(*(each.known(measure) for each in variants)) if variants else set()
    )


def compare_measures(baseline: Figures, variant: Figures, objective: str, comparisons: int = 1) -> dict[str, Measure]:
    """Compare every measure. The objective has 5% of error to itself, and those others that are known share 5%."""
    paired = {name: sorted(known_for_all(name, [baseline, variant])) for name in (*baseline.rates, *AMOUNTS)}
    others = sum(bool(tasks) for name, tasks in paired.items() if name != objective)

    def compared(name: str, tasks: Collection[str]) -> Measure:
        if not tasks:
            note = _why_missing(name, baseline, variant)
            return Ratio(missing=True, note=note) if name in AMOUNTS else Rate(missing=True, note=note)
        return compare_on(
            baseline, variant, name, tasks, stats.ALPHA / comparisons / (1 if name == objective else others)
        )

    return {name: compared(name, tasks) for name, tasks in paired.items()}


def compare_on(baseline: Figures, variant: Figures, measure: str, tasks: Collection[str], alpha: float) -> Measure:
    """Compare one measure on some tasks, on all of which it is known for both."""
    if measure in AMOUNTS:
        found: Measure = _compare_amounts(baseline.amounts[measure], variant.amounts[measure], tasks, alpha)
    else:
        found = _compare_rates(baseline.rates[measure][0], variant.rates[measure][0], tasks, alpha)
    return replace(found, confidence=1 - alpha, tasks=len(tasks))


def _compare_rates(baseline: Outcomes, variant: Outcomes, tasks: Collection[str], alpha: float) -> Rate:
    found = compare_rates(baseline, variant, tasks, alpha)
    assert found.verdict != "cheaper"
    return Rate(
        difference=found.mean,
        interval=found.interval,
        verdict=found.verdict,
        baseline_value=fmean(map(baseline.rate, tasks)),
        variant_value=fmean(map(variant.rate, tasks)),
        tasks_needed=found.tasks_needed(alpha) if found.verdict == "inconclusive" and not found.obstacle else None,
        note=found.obstacle,
    )


def _compare_amounts(baseline: Amounts, variant: Amounts, tasks: Collection[str], alpha: float) -> Ratio:
    floors = {task: max(*baseline.values[task], *variant.values[task]) / WIDEST_RATIO or 1e-9 for task in tasks}

    def logs(new: Amounts, old: Amounts, *, old_waste: bool) -> list[float]:
        return [
            new.log(task, floor, with_waste=True) - old.log(task, floor, with_waste=old_waste)
            for task, floor in floors.items()
        ]

    observed = logs(variant, baseline, old_waste=True)
    low, high = stats.log_ratio_interval(observed, alpha)
    verdict: MeasureVerdict = "better" if high < 0 else "worse" if low > 0 else "inconclusive"
    note, needed = "", None
    winner, loser = (variant, baseline) if verdict == "better" else (baseline, variant)
    if verdict == "inconclusive":
        noise = stats.variance(observed) if len(tasks) >= 20 else stats.USUAL_LOG_VARIANCE
        effect = max(abs(fmean(observed)), -math.log(1 - stats.MARGIN))
        needed = max(stats.tasks_for_log_ratio(effect, noise, alpha), len(tasks) + 1)
    elif winner.unknown:
        note = f"It is unknown for {winner.name} on {count(len(winner.unknown), 'task')}, where it may be the highest."
    elif winner.mean(tasks) >= loser.mean(tasks):
        note = f"It is lower for {winner.name} on a typical task, but not in total."
    elif any(loser.waste.values()) and stats.log_ratio_interval(logs(winner, loser, old_waste=False), alpha)[1] >= 0:
        # The loser's errors may have been an outage's fault.
        note = f"The lead rests on what {loser.name}'s errors cost."
    return Ratio(
        ratio=round(math.exp(fmean(observed)), 9),
        interval=(math.exp(max(low, -_WIDEST_LOG)), math.exp(min(high, _WIDEST_LOG))),
        verdict="inconclusive" if note else verdict,
        baseline_value=baseline.mean(tasks),
        variant_value=variant.mean(tasks),
        tasks_needed=needed,
        note=note,
    )


def _why_missing(name: str, baseline: Figures, variant: Figures) -> str:
    if name == "accepted":
        return "The checks have not been applied to the stored patches."
    if name.startswith(CHECK):
        return "It counts on no task for which both have a patch."
    silent = [each.name for each in (baseline, variant) if each.amounts[name].unknown]
    if name == "patch_size":
        return "`autogpt bench regrade` measures older patches." if silent else "No task was solved by both."
    return f"Not reported for {' or '.join(silent)}."


def reversed_measure(measure: Measure) -> Measure:
    """Return a measure as the baseline sees it."""
    opposite: dict[MeasureVerdict, MeasureVerdict] = {"better": "worse", "worse": "better"}
    turned = replace(
        measure,
        verdict=opposite.get(measure.verdict, measure.verdict),
        baseline_value=measure.variant_value,
        variant_value=measure.baseline_value,
    )
    ends = measure.interval
    if isinstance(turned, Rate) and turned.difference is not None:
        return replace(turned, difference=-turned.difference, interval=ends and (-ends[1], -ends[0]))
    if isinstance(turned, Ratio) and turned.ratio:
        return replace(turned, ratio=1 / turned.ratio, interval=ends and (1 / ends[1], 1 / ends[0]))
    return turned
