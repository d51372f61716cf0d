"""A variant's figures. The task is the unit: its repeats are averaged first."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import fmean

from pytest_autogpt.model import Trial


class Outcomes:
    """One revision's trials, by task."""

    def __init__(self, name: str, trials: Iterable[Trial]) -> None:
        self.name = name
        self.trials = [trial for trial in trials if trial.run or trial.verdict]
        newest: dict[tuple[str, int], Trial] = {}
        for trial in self.trials:
            slot = (trial.task, trial.repeat)
            if trial.verdict and not (slot in newest and newest[slot].scored):
                newest[slot] = trial
        self.scored: dict[str, list[Trial]] = defaultdict(list)
        self.errored: dict[str, list[Trial]] = defaultdict(list)
        """Errors that no later try has made good."""
        for trial in newest.values():
            (self.scored if trial.scored else self.errored)[trial.task].append(trial)
        self.scored, self.errored = dict(self.scored), dict(self.errored)

    def rate(self, task: str) -> float:
        return fmean(trial.passed for trial in self.scored[task])


@dataclass(frozen=True, kw_only=True)
class Score:
    name: str
    valid: int
    passed: float
    pass_rate: float | None
    errors: int
    avg_time_s: float | None
    cost_usd: float | None
    """None if any scored trial's cost is unknown."""
    known_cost_usd: float


def score(outcomes: Outcomes, tasks: Collection[str]) -> Score:
    tasks = {task for task in tasks if task in outcomes.scored}
    runs = [trial.run for task in tasks for trial in outcomes.scored[task] if trial.run]
    passed = round(sum(map(outcomes.rate, tasks)), 6)
    # What was spent on errors was spent all the same.
    paid = [t.run.cost_usd or 0 for t in outcomes.trials if t.run and (t.task in tasks or not tasks)]
    known_cost = round(sum(paid), 6)
    return Score(
        name=outcomes.name,
        valid=len(tasks),
        passed=int(passed) if passed == int(passed) else passed,
        pass_rate=passed / len(tasks) if tasks else None,
        errors=sum(map(len, outcomes.errored.values())),
        avg_time_s=fmean(run.duration_s for run in runs) if runs else None,
        cost_usd=known_cost if runs and all(run.cost_usd is not None for run in runs) else None,
        known_cost_usd=known_cost,
    )
