"""What errors and suspect trials count as, in reports, audits and the gate alike.

Errors may not be random: a set-up that crashes where it would have failed gets a second try, which its rival does not.
So a claim must hold with the claimant's errors counted as failures. An error that a later try has replaced is forgiven
only if it is explained: the agent could tell that its service was at fault, or the other arms were down too.

A suspect trial, such as one that silenced a linter, keeps its result, but is a failure in its own side's claim.
"""

import itertools
from collections.abc import Collection, Iterable, Sequence

from pytest_autogpt.agents.base import CRASHED
from pytest_autogpt.analysis.checks import SUSPECT_OF_CHECKS
from pytest_autogpt.analysis.outcomes import SUSPECT_OF_TESTS, Outcomes
from pytest_autogpt.core.records import OUTAGE_STREAK, Trial
from pytest_autogpt.core.text import count

LONGEST_GAP_S = 300
"""How long after one error of an outage has ended the next may begin."""

_SUSPECT_FLAGS = (*SUSPECT_OF_TESTS, *SUSPECT_OF_CHECKS, "reached_outside")


class ErrorPolicy:
    """Judges the errors of arms that are compared with each other."""

    def __init__(self, arms: Sequence[Outcomes]) -> None:
        self._crashed: set[tuple[str, str, int]] = set()
        if not any(arm.was_ever_unavailable for arm in arms):
            return
        ran = [(arm.name, trial) for arm in arms for trial in arm.trials if trial.run]
        # By when they ended: a long run that began before an outage must not split it, or hide in it.
        ran.sort(key=lambda named_trial: _ended(named_trial[1]))
        in_outages: set[int] = set()
        for start in range(len(ran) - OUTAGE_STREAK + 1):
            window = ran[start : start + OUTAGE_STREAK]
            if _is_outage(window):
                in_outages.update(id(trial) for _, trial in window)
        for arm, trial in ran:
            if _was_down(trial) and id(trial) not in in_outages and not _explains_itself(trial):
                self._crashed.add((arm, trial.task, trial.repeat))

    def is_second_try(self, arm: Outcomes, trial: Trial) -> bool:
        """Return whether a scored trial took the place of an unexplained error."""
        return (arm.name, trial.task, trial.repeat) in self._crashed

    def sure_passes(self, arm: Outcomes, trials: Iterable[Trial]) -> int:
        """Return how many of an arm's trials passed beyond suspicion, and without needing a second try."""
        passes = 0
        for trial in trials:
            if arm.succeeds(trial) and not arm.is_suspect(trial) and not self.is_second_try(arm, trial):
                passes += 1
        return passes

    def worst_rate(self, arm: Outcomes, task: str) -> float:
        """Return an arm's pass rate on a task, with its errors counted as failures."""
        if not self._crashed and task not in arm.errored:
            return arm.honest_rates[task]
        trials = arm.scored.get(task, []) + arm.errored.get(task, [])
        return self.sure_passes(arm, trials) / len(trials)

    def worst_differences(self, winner: Outcomes, loser: Outcomes, tasks: Collection[str]) -> list[float]:
        """Return the winner's lead on each task with its errors as failures, also on the tasks that they lost it."""
        lost = (task for task in winner.errored if task in loser.scored and task not in winner.scored)
        return [self.worst_rate(winner, task) - loser.rate(task) for task in (*tasks, *lost)]

    def describe(self, arm: Outcomes) -> str:
        """Name what counts against an arm besides its failures, and end the sentence with the remedy."""
        suspects = [trial for trial in arm.trials if arm.succeeds(trial) and arm.is_suspect(trial)]
        if suspects:
            flags = sorted({flag for trial in suspects for flag in trial.flags}.intersection(_SUSPECT_FLAGS))
            trials = count(len(suspects), "suspect trial")
            return f"{arm.name}'s {trials} ({', '.join(flags)}). Read those patches, on the page that --html writes."
        if any(self.is_second_try(arm, trial) for trial in arm.trials if trial.scored):
            return (
                f"{arm.name}'s errors. A retry does not undo an error that the agent left unexplained: "
                "fix its cause, and run with --fresh."
            )
        return f"{arm.name}'s errors. Run it again to retry them."


def _ended(trial: Trial) -> float:
    if trial.ended:
        return trial.ended
    if trial.run:
        return trial.started + trial.run.duration_s
    return trial.started


def _was_down(trial: Trial) -> bool:
    return bool(trial.run and trial.run.unavailable)


def _is_outage(window: Sequence[tuple[str, Trial]]) -> bool:
    """One arm that keeps crashing, one task that crashes every arm, or errors far apart in time are no outage."""
    trials = [trial for _, trial in window]
    if not all(_was_down(trial) for trial in trials):
        return False
    arms = {arm for arm, _ in window}
    tasks = {trial.task for trial in trials}
    gaps = [later.started - _ended(earlier) for earlier, later in itertools.pairwise(trials)]
    return len(arms) > 1 and len(tasks) > 1 and max(gaps) <= LONGEST_GAP_S


def _explains_itself(trial: Trial) -> bool:
    """An agent that counts its model calls also tells a fault of its service from one of its own."""
    return trial.run is not None and trial.run.model_calls is not None and CRASHED not in trial.run.flags
