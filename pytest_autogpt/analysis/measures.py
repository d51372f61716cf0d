"""The things that a variant may change, and one variant's trials arranged for each. docs/comparing.md lists them."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, cast

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.records import Trial

MeasureVerdict = Literal["better", "worse", "inconclusive"]

CHECK = "check:"
LEAST_SECONDS = 0.1
"""Shorter runs differ by how busy the machine was."""
WIDEST_RATIO = 100
"""A value counts as at least this much less than its task's largest, so that a free run has a logarithm."""


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A variant against a baseline, on one measure. docs/reference.md describes each field."""

    interval: stats.Interval | None = None
    verdict: MeasureVerdict = "inconclusive"
    confidence: float | None = None
    tasks: int = 0
    wins: int = 0
    losses: int = 0
    baseline_value: float | None = None
    variant_value: float | None = None
    tasks_needed: int | None = None
    ceiling: bool = False
    missing: bool = False
    note: str = ""
    """Why it is missing, or what stands in the way of a verdict."""

    @property
    def lead(self) -> float:
        """How far the variant was seen to be ahead. It is negative if the baseline was."""
        return 0

    @property
    def worst_loss(self) -> float:
        """The most that the variant may be behind: in a rate, or as a share of the baseline's amount."""
        return math.inf

    @property
    def is_narrow(self) -> bool:
        """Whether the interval rules out the least difference that is worth planning for."""
        return False


@dataclass(frozen=True, kw_only=True)
class Rate(Measure):
    difference: float | None = None

    @property
    def lead(self) -> float:
        return self.difference or 0

    @property
    def worst_loss(self) -> float:
        if not self.interval:
            return math.inf
        return -self.interval[0]

    @property
    def is_narrow(self) -> bool:
        return self.interval is not None and all(abs(end) < stats.MARGIN for end in self.interval)


@dataclass(frozen=True, kw_only=True)
class Ratio(Measure):
    ratio: float | None = None

    @property
    def lead(self) -> float:
        return round((self.baseline_value or 0) - (self.variant_value or 0), 9)

    @property
    def worst_loss(self) -> float:
        if not self.interval:
            return math.inf
        return self.interval[1] - 1

    @property
    def is_narrow(self) -> bool:
        widest = -math.log(1 - stats.MARGIN)
        return self.interval is not None and all(abs(math.log(end)) < widest for end in self.interval)


def _cost(trial: Trial) -> float | None:
    return trial.run.cost_usd if trial.run else None


def _tokens(trial: Trial) -> float | None:
    run = trial.run
    if run is None or run.input_tokens is None:
        return None
    return run.input_tokens + (run.output_tokens or 0)


def _tool_calls(trial: Trial) -> float | None:
    return trial.run.tool_calls if trial.run else None


def _time(trial: Trial) -> float | None:
    # A fixture that hands in an attempt need not time it.
    if trial.run and trial.run.duration_s:
        return max(trial.run.duration_s, LEAST_SECONDS)
    return None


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

    def __init__(self, outcomes: Outcomes, measure: str) -> None:
        self.values: dict[str, list[float]] = {}
        self.unknown: set[str] = set()
        amount_of = AMOUNTS[measure]
        for task, trials in outcomes.scored.items():
            if measure == "patch_size":
                # The size of a patch that does not work says nothing.
                trials = [trial for trial in trials if trial.passed]
            values = list(map(amount_of, trials))
            if None in values:
                self.unknown.add(task)
            elif values:
                self.values[task] = cast("list[float]", values)
        self.waste: dict[str, float] = {}
        if measure == "cost":
            self.waste = {task: outcomes.waste(task) for task in self.values}

    def mean(self, tasks: Collection[str]) -> float:
        return fmean([self._means[task] for task in tasks])

    def log(self, task: str, floor: float, *, with_waste: bool) -> float:
        """Return the mean of the logs. The log of the mean would grow with the number of repeats."""
        waste = self.waste.get(task, 0) if with_waste else 0
        values = self.values[task]
        total = 0.0
        for value in values:
            total += math.log(max(value + waste, floor))
        return total / len(values)

    @cached_property
    def largest(self) -> dict[str, float]:
        return {task: max(values) for task, values in self.values.items()}

    @cached_property
    def _means(self) -> dict[str, float]:
        return {task: sum(values) / len(values) + self.waste.get(task, 0) for task, values in self.values.items()}


class Figures:
    """One variant's trials, arranged for each measure when that is first asked for."""

    def __init__(self, outcomes: Outcomes, scope: CheckScope) -> None:
        self.name = outcomes.name
        self.outcomes = outcomes
        self.scope = scope
        self.rate_names = ["tests"]
        if scope.uses:
            self.rate_names += ["accepted", *(CHECK + name for name in scope.uses)]
        self._rates = {"tests": outcomes}
        self._amounts: dict[str, Amounts] = {}

    def rate(self, measure: str) -> Outcomes:
        if measure not in self._rates:
            if measure == "accepted":
                self._rates[measure] = self.scope.accepted(self.outcomes)
            else:
                self._rates[measure] = self.scope.passing(self.outcomes, measure.removeprefix(CHECK))
        return self._rates[measure]

    def amounts(self, measure: str) -> Amounts:
        if measure not in self._amounts:
            self._amounts[measure] = Amounts(self.outcomes, measure)
        return self._amounts[measure]

    def known(self, measure: str, tasks: Collection[str]) -> list[str]:
        """Return those of `tasks` on which a measure is known."""
        if measure in AMOUNTS:
            known: Collection[str] = self.amounts(measure).values
        elif measure == "accepted" and self.scope.uses:
            known = self.outcomes.scored.keys() - self.scope.unsettled
        elif measure in self.rate_names:
            known = self.rate(measure).scored
        else:
            return []
        return [task for task in tasks if task in known]

    def value(self, measure: str, tasks: Collection[str]) -> float | None:
        """Return a rate, or a mean for each trial, on those of `tasks` where it is known."""
        known = self.known(measure, tasks)
        if not known:
            return None
        if measure in AMOUNTS:
            return round(self.amounts(measure).mean(known), 9)
        return round(fmean(map(self.rate(measure).rate, known)), 9)
