"""A variant's figures. The task is the unit: its repeats are averaged first."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.core.records import Grading, Trial


class Outcomes:
    """One revision's trials, by task. Its rates are of those that `succeeds` holds for: by default, solved ones.

    No verdict in its favour may rest on a success that `is_in_doubt`.
    """

    def __init__(
        self,
        name: str,
        trials: Iterable[Trial],
        succeeds: Callable[[Trial], bool] = attrgetter("passed"),
        is_in_doubt: Callable[[Trial], bool] = lambda trial: False,
    ) -> None:
        self.name, self.succeeds, self.is_in_doubt = name, succeeds, is_in_doubt
        self.trials = [trial for trial in trials if trial.run or trial.verdict]
        self.scored: dict[str, list[Trial]] = {}
        """The scored trials of each task. Where merged clones both ran a task, their trials count as its repeats."""
        self._wasted: dict[str, float] = defaultdict(float)
        errors: dict[tuple[str, int], Trial] = {}
        for trial in self.trials:
            if trial.scored:
                self.scored.setdefault(trial.task, []).append(trial)
                continue
            self._wasted[trial.task] += (trial.run and trial.run.cost_usd) or 0
            if trial.verdict:
                errors[trial.task, trial.repeat] = trial
        self.errored: dict[str, list[Trial]] = {}
        """The errors of each task that no other try has made good."""
        for (task, repeat), trial in errors.items():
            if all(other.repeat != repeat for other in self.scored.get(task, [])):
                self.errored.setdefault(task, []).append(trial)

    @cached_property
    def _rates(self) -> dict[str, float]:
        return {task: sum(map(self.succeeds, trials)) / len(trials) for task, trials in self.scored.items()}

    def rate(self, task: str) -> float:
        return self._rates[task]

    @cached_property
    def _costs(self) -> dict[str, float | None]:
        return {task: mean_cost(trials) for task, trials in self.scored.items()}

    def cost(self, task: str) -> float | None:
        return self._costs[task]

    def waste(self, task: str) -> float:
        """Return what the tries that ended in an error cost, for each scored trial."""
        return self._wasted[task] / len(self.scored[task])

    def tally(self, task: str) -> str:
        passes = [trial.passed for trial in self.scored[task]]
        return f"{sum(passes)} of {len(passes)}" if len(passes) > 1 else "pass" if passes[0] else "fail"

    def of(self, task: str) -> list[Trial]:
        return sorted([*self.scored.get(task, []), *self.errored.get(task, [])], key=lambda trial: trial.repeat)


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
    return sum(costs) / len(costs) if costs and len(costs) == len(trials) else None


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
    tasks = {task for task in tasks if task in outcomes.scored}
    runs = [trial.run for task in tasks for trial in outcomes.scored[task] if trial.run]
    passed = round(sum(map(outcomes.rate, tasks)), 6)
    # What was spent on errors was spent all the same.
    paid = [t.run.cost_usd or 0 for t in outcomes.trials if t.run and (t.task in tasks or not tasks)]
    known_cost = round(sum(paid), 6)
    cost = known_cost if runs and all(run.cost_usd is not None for run in runs) else None
    tallies = [(len(outcomes.scored[task]), sum(trial.passed for trial in outcomes.scored[task])) for task in tasks]
    k, solved = min((trials for trials, _ in tallies), default=0), sum(passes for _, passes in tallies)
    tokens = [run.input_tokens + (run.output_tokens or 0) for run in runs if run.input_tokens is not None]
    return Score(
        name=outcomes.name,
        valid=len(tasks),
        passed=int(passed) if passed == int(passed) else passed,
        pass_rate=passed / len(tasks) if tasks else None,
        interval=stats.rate_interval(passed, len(tasks)) if tasks else None,
        k=k,
        pass_at_k=fmean(stats.pass_at_k(*tally, k) for tally in tallies) if tasks else None,
        errors=sum(map(len, outcomes.errored.values())),
        avg_time_s=fmean(run.duration_s for run in runs) if runs else None,
        cost_usd=cost,
        known_cost_usd=known_cost,
        avg_cost_usd=None if cost is None else cost / len(runs),
        cost_per_solved_usd=cost / solved if cost is not None and solved else None,
        avg_tokens=fmean(tokens) if tokens else None,
    )
