"""From the trials of two arms to one task's evidence.

Errors may not be random: a skill that makes an agent crash where it would have failed must not gain a second try.
So each claim counts its own side's errors as failures, and passes over the other's.
"""

import itertools
from statistics import fmean

from pytest_autogpt.analysis.outcomes import Outcomes, mean_cost
from pytest_autogpt.analysis.sequential import Pair
from pytest_autogpt.core.records import Trial

OUTAGE = 3


class Pairs:
    def __init__(self, without: Outcomes, with_skill: Outcomes) -> None:
        self._arms = (without, with_skill)
        self._crashed = _crashes([*without.trials, *with_skill.trials])

    def is_complete(self, task: str, repeats: int) -> bool:
        return all(len(trials) == repeats for trials in self._scored(task, repeats))

    def of(self, task: str, repeats: int) -> Pair:
        without, with_skill = self._scored(task, repeats)

        def lead(winner: list[Trial], loser: list[Trial]) -> float:
            passes = sum(trial.passed and trial.slot not in self._crashed for trial in winner)
            return passes / repeats - fmean(trial.passed for trial in loser) if loser else 0.0

        old, new = mean_cost(without), mean_cost(with_skill)
        costs = None if old is None or new is None else (old, new + self._arms[1].waste(task))
        return Pair(least=lead(with_skill, without), most=-lead(without, with_skill), costs=costs)

    def _scored(self, task: str, repeats: int) -> list[list[Trial]]:
        return [[trial for trial in arm.scored.get(task, []) if trial.repeat <= repeats] for arm in self._arms]


def _crashes(trials: list[Trial]) -> set[tuple[str, str, int]]:
    """The slots in which the agent could not work, and the service is not known to be the cause."""
    crashed = set()
    in_order = sorted(trials, key=lambda trial: trial.started)
    for failed, group in itertools.groupby(in_order, lambda trial: bool(trial.run and trial.run.unavailable)):
        streak = list(group)
        is_outage = len(streak) >= OUTAGE and len({trial.revision for trial in streak}) > 1
        if failed and not is_outage:
            # An agent that counts its model calls also tells a fault of the service from one of its own.
            crashed |= {trial.slot for trial in streak if trial.run and trial.run.model_calls is None}
    return crashed
