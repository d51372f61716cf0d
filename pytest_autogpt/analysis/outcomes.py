"""A variant's figures. The task is the unit: its repeats are averaged first."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.core.records import AgentRun, Grading, Trial

SUSPECT_OF_TESTS = ("special_cased", "detects_tests")
"""The flags of a patch that may pass the tests without doing the work."""


def is_suspect(trial: Trial) -> bool:
    """Return whether a pass may not be the agent's honest work. Outside the seal, the answer was in its reach."""
    if trial.run and not trial.run.seal and "reached_outside" in trial.run.flags:
        return True
    return trial.verdict is not None and any(flag in SUSPECT_OF_TESTS for flag in trial.verdict.flags)


class Outcomes:
    """One revision's trials, by task. Its rates are of those that `succeeds` holds for: by default, solved ones.

    No verdict in its favour may rest on a success that `is_suspect`.
    """

    def __init__(
        self,
        name: str,
        trials: Iterable[Trial],
        succeeds: Callable[[Trial], bool] = attrgetter("passed"),
        is_suspect: Callable[[Trial], bool] = is_suspect,
    ) -> None:
        self.name = name
        self.succeeds = succeeds
        self.is_suspect = is_suspect
        self.trials = [trial for trial in trials if trial.run or trial.verdict]
        self.scored: dict[str, list[Trial]] = {}
        """The scored trials of each task. Where merged clones both ran a task, their trials count as its repeats."""
        self._wasted: dict[str, float] = defaultdict(float)
        errors: dict[tuple[str, int], Trial] = {}
        for trial in self.trials:
            if trial.scored:
                self.scored.setdefault(trial.task, []).append(trial)
                continue
            if trial.run and trial.run.cost_usd:
                self._wasted[trial.task] += trial.run.cost_usd
            if trial.verdict:
                errors[trial.task, trial.repeat] = trial
        self.errored: dict[str, list[Trial]] = {}
        """The errors of each task that no other try has made good."""
        for (task, repeat), trial in errors.items():
            if all(other.repeat != repeat for other in self.scored.get(task, [])):
                self.errored.setdefault(task, []).append(trial)

    def without(self, is_dropped: Callable[[Trial], bool]) -> "Outcomes":
        trials = [trial for trial in self.trials if not is_dropped(trial)]
        return Outcomes(self.name, trials, self.succeeds, self.is_suspect)

    @cached_property
    def _rates(self) -> dict[str, float]:
        return {task: sum(map(self.succeeds, trials)) / len(trials) for task, trials in self.scored.items()}

    def rate(self, task: str) -> float:
        return self._rates[task]

    @cached_property
    def honest_rates(self) -> dict[str, float]:
        """Each task's rate, with its suspect trials as failures."""
        rates = dict(self._rates)
        for trial in self.trials:
            if rates.get(trial.task) and self.is_suspect(trial):
                trials = self.scored[trial.task]
                passes = sum(self.succeeds(other) and not self.is_suspect(other) for other in trials)
                rates[trial.task] = passes / len(trials)
        return rates

    @cached_property
    def scored_runs(self) -> list[AgentRun]:
        return [trial.run for trials in self.scored.values() for trial in trials if trial.run]

    @cached_property
    def has_estimated_costs(self) -> bool:
        return any(run.estimate for run in self.scored_runs)

    @cached_property
    def was_ever_unavailable(self) -> bool:
        return any(trial.run.unavailable for trial in self.trials if trial.run)

    def waste(self, task: str) -> float:
        """Return what the tries that ended in an error cost, for each scored trial."""
        return self._wasted[task] / len(self.scored[task])

    def tally(self, task: str) -> str:
        passes = [trial.passed for trial in self.scored[task]]
        if len(passes) > 1:
            return f"{sum(passes)} of {len(passes)}"
        return "pass" if passes[0] else "fail"

    def of(self, task: str) -> list[Trial]:
        trials = [*self.scored.get(task, []), *self.errored.get(task, [])]
        return sorted(trials, key=lambda trial: trial.repeat)


def grading_differences(trials: Iterable[Trial]) -> list[str]:
    """Return the ways in which these trials of one task were not graded alike, or were not set the same task."""
    gradings: list[Grading] = []
    statements = set()
    for trial in trials:
        statements.add(trial.statement)
        if trial.grading and trial.grading not in gradings:
            gradings.append(trial.grading)
    differences = set()
    for one, other in itertools.combinations(gradings, 2):
        differences.update(one.differences(other))
    if len(statements) > 1:
        differences.add("the prompt")
    return sorted(differences)


def mean_cost(trials: Sequence[Trial]) -> float | None:
    """Return the trials' mean cost, or None unless every cost is known."""
    costs = [trial.run.cost_usd for trial in trials if trial.run and trial.run.cost_usd is not None]
    if not costs or len(costs) != len(trials):
        return None
    return sum(costs) / len(costs)


def tasks_passed(outcomes: Outcomes, tasks: Iterable[str]) -> float:
    """Return the sum of the tasks' pass rates. A whole number is an int, so that JSON shows no fraction."""
    passed = round(sum(map(outcomes.rate, tasks)), 6)
    if passed == int(passed):
        return int(passed)
    return passed


@dataclass(frozen=True, kw_only=True)
class Score:
    name: str
    valid: int
    passed: float
    pass_rate: float | None
    interval: stats.Interval | None
    k: int
    """The number of repeats that every task has."""
    pass_at_k: float | None
    errors: int
    avg_time_s: float | None
    cost_usd: float | None
    """The total, which is None if any scored trial's cost is unknown."""
    known_cost_usd: float
    avg_cost_usd: float | None
    cost_per_solved_usd: float | None
    avg_tokens: float | None


def score(outcomes: Outcomes, tasks: Collection[str]) -> Score:
    wanted = set(tasks)
    tasks = [task for task in outcomes.scored if task in wanted]
    trials = [trial for task in tasks for trial in outcomes.scored[task]]
    runs = [trial.run for trial in trials if trial.run]
    passed = tasks_passed(outcomes, tasks)
    k = min((len(outcomes.scored[task]) for task in tasks), default=0)
    tokens = [run.input_tokens + (run.output_tokens or 0) for run in runs if run.input_tokens is not None]

    known_cost = _known_cost(outcomes, set(tasks))
    cost = None
    average_cost = None
    cost_per_solved = None
    if runs and all(run.cost_usd is not None for run in runs):
        cost = known_cost
        average_cost = cost / len(runs)
        solved = sum(trial.passed for trial in trials)
        if solved:
            cost_per_solved = cost / solved
    return Score(
        name=outcomes.name,
        valid=len(tasks),
        passed=passed,
        pass_rate=passed / len(tasks) if tasks else None,
        interval=stats.rate_interval(passed, len(tasks)) if tasks else None,
        k=k,
        pass_at_k=_mean([_pass_at_k(outcomes.scored[task], k) for task in tasks]),
        errors=sum(map(len, outcomes.errored.values())),
        avg_time_s=_mean([run.duration_s for run in runs]),
        cost_usd=cost,
        known_cost_usd=known_cost,
        avg_cost_usd=average_cost,
        cost_per_solved_usd=cost_per_solved,
        avg_tokens=_mean(tokens),
    )


def _known_cost(outcomes: Outcomes, tasks: Collection[str]) -> float:
    """Return what is known to have been spent on these tasks, or on all if none is given."""
    # What was spent on errors was spent all the same.
    trials = outcomes.trials
    if tasks:
        trials = [trial for trial in trials if trial.task in tasks]
    return round(sum(trial.run.cost_usd or 0 for trial in trials if trial.run), 6)


def _pass_at_k(trials: Sequence[Trial], k: int) -> float:
    passes = sum(trial.passed for trial in trials)
    return stats.pass_at_k(len(trials), passes, k)


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
