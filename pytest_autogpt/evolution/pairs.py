"""From the trials of two arms to one task's evidence.

As `ErrorPolicy` has it, each claim counts its own side's errors as failures, and passes over the other's.
"""

from statistics import fmean

from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences, mean_cost
from pytest_autogpt.analysis.sequential import Pair
from pytest_autogpt.core.records import Trial


class Pairs:
    def __init__(self, without: Outcomes, with_skill: Outcomes) -> None:
        self._arms = (without, with_skill)
        self._policy = ErrorPolicy(self._arms)

    def is_complete(self, task: str, repeats: int) -> bool:
        without, with_skill = self._scored(task, repeats)
        return len(without) == len(with_skill) == repeats and not grading_differences([*without, *with_skill])

    def of(self, task: str, repeats: int) -> Pair:
        """Return a task's evidence. Trials that were not graded alike are none."""
        without, with_skill = self._scored(task, repeats)
        if grading_differences([*without, *with_skill]):
            return Pair(least=0.0, most=0.0, costs=None)

        def lead(arm: Outcomes, winner: list[Trial], loser: list[Trial]) -> float:
            return self._policy.sure_passes(arm, winner) / repeats - fmean(t.passed for t in loser) if loser else 0.0

        old, new = mean_cost(without), mean_cost(with_skill)
        return Pair(
            least=lead(self._arms[1], with_skill, without),
            most=-lead(self._arms[0], without, with_skill),
            costs=None if old is None or new is None else (old, new + self._arms[1].waste(task)),
        )

    def _scored(self, task: str, repeats: int) -> list[list[Trial]]:
        return [[trial for trial in arm.scored.get(task, []) if trial.repeat <= repeats] for arm in self._arms]
