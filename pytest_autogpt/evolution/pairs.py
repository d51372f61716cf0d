"""From the trials of two arms to one task's evidence.

As `ErrorPolicy` has it, each claim counts its own side's errors as failures, and passes over the other's.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences, mean_cost
from pytest_autogpt.analysis.sequential import Pair
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.records import Trial


class Pairs:
    def __init__(self, without: Outcomes, with_skill: Outcomes, checks: Mapping[str, Check]) -> None:
        self._arms = (without, with_skill)
        self._checks = checks
        self._policy = ErrorPolicy(self._arms)

    def is_complete(self, task: str, repeats: int, *, with_checks: bool = False) -> bool:
        without, with_skill = self.scored(task, repeats)
        if len(without) != repeats or len(with_skill) != repeats:
            return False
        if grading_differences([*without, *with_skill]):
            return False
        return not (with_checks and self._scope(task, repeats).unsettled)

    def of(self, task: str, repeats: int) -> Pair:
        """Return a task's evidence. Trials that were not graded alike are none."""
        without, with_skill = self.scored(task, repeats)
        if grading_differences([*without, *with_skill]):
            return Pair(least=0.0, most=0.0)

        def lead(arm: Outcomes, winner: list[Trial], loser: list[Trial]) -> float:
            if not loser:
                return 0.0
            passes = self._policy.sure_passes(arm, winner)
            return passes / repeats - fmean(map(arm.succeeds, loser))

        def least_and_most(arms: Sequence[Outcomes]) -> tuple[float, float]:
            return lead(arms[1], with_skill, without), -lead(arms[0], without, with_skill)

        least, most = least_and_most(self._arms)
        scope = self._scope(task, repeats)
        accepted = None
        if scope.uses and not scope.unsettled:
            accepted = least_and_most([scope.accepted(arm) for arm in self._arms])

        old_cost = mean_cost(without)
        new_cost = mean_cost(with_skill)
        costs = None
        if old_cost is not None and new_cost is not None:
            costs = (old_cost, new_cost + self._arms[1].waste(task))

        old_time = _mean_time(without)
        new_time = _mean_time(with_skill)
        times = None
        if old_time is not None and new_time is not None:
            times = (old_time, new_time)
        return Pair(least=least, most=most, accepted=accepted, costs=costs, times=times)

    def scored(self, task: str, repeats: int) -> list[list[Trial]]:
        return [[trial for trial in arm.scored.get(task, []) if trial.repeat <= repeats] for arm in self._arms]

    def _scope(self, task: str, repeats: int) -> CheckScope:
        # A stored baseline may have further repeats, which this attempt does not bring up to date.
        arms = [Outcomes("", trials) for trials in self.scored(task, repeats)]
        return CheckScope(self._checks, arms, [task])


def _mean_time(trials: Sequence[Trial]) -> float | None:
    times = [time for time in map(AMOUNTS["time"], trials) if time is not None]
    if not times or len(times) < len(trials):
        return None
    return fmean(times)
