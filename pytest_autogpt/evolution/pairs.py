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
        self._arms, self._checks = (without, with_skill), checks
        self._policy = ErrorPolicy(self._arms)

    def is_complete(self, task: str, repeats: int, *, with_checks: bool = False) -> bool:
        without, with_skill = self.scored(task, repeats)
        is_graded = len(without) == len(with_skill) == repeats and not grading_differences([*without, *with_skill])
        return is_graded and not (with_checks and self._scope(task, repeats).unsettled)

    def of(self, task: str, repeats: int) -> Pair:
        """Return a task's evidence. Trials that were not graded alike are none."""
        without, with_skill = self.scored(task, repeats)
        if grading_differences([*without, *with_skill]):
            return Pair(least=0.0, most=0.0)

        def leads(arms: Sequence[Outcomes]) -> tuple[float, float]:
            def lead(arm: Outcomes, winner: list[Trial], loser: list[Trial]) -> float:
                passes = self._policy.sure_passes(arm, winner)
                return passes / repeats - fmean(map(arm.succeeds, loser)) if loser else 0.0

            return lead(arms[1], with_skill, without), -lead(arms[0], without, with_skill)

        scope, (least, most) = self._scope(task, repeats), leads(self._arms)
        old, new = mean_cost(without), mean_cost(with_skill)
        before, after = _mean_time(without), _mean_time(with_skill)
        return Pair(
            least=least,
            most=most,
            accepted=leads([scope.accepted(arm) for arm in self._arms]) if scope.uses and not scope.unsettled else None,
            costs=None if old is None or new is None else (old, new + self._arms[1].waste(task)),
            times=None if before is None or after is None else (before, after),
        )

    def scored(self, task: str, repeats: int) -> list[list[Trial]]:
        return [[trial for trial in arm.scored.get(task, []) if trial.repeat <= repeats] for arm in self._arms]

    def _scope(self, task: str, repeats: int) -> CheckScope:
        # A stored baseline may have further repeats, which this attempt does not bring up to date.
        return CheckScope(self._checks, [Outcomes("", trials) for trials in self.scored(task, repeats)], [task])


def _mean_time(trials: Sequence[Trial]) -> float | None:
    times = [time for time in map(AMOUNTS["time"], trials) if time is not None]
    return fmean(times) if times and len(times) == len(trials) else None
