"""Which trials of two variants are compared with each other, and why the rest are not."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences
from pytest_autogpt.core.likeness import Likeness, Unlike, days_allowed
from pytest_autogpt.core.records import Revision, Trial


@dataclass(frozen=True, kw_only=True)
class Pairing:
    one: Outcomes
    other: Outcomes
    """These two lack the trials of a paired task that are in no pair."""
    tasks: list[str]
    """In the order in which they were finished."""
    left_out: dict[str, Unlike]


def likeness_of(arms: Sequence[Outcomes], revisions: Sequence[Revision], baseline_days: int) -> Likeness:
    one, other = revisions
    if any(revision.labels.get("agent") in DRY_RUNS for revision in revisions):
        return Likeness(one, other, days=None)
    reports_model = all(any(trial.run and trial.run.model for trial in arm.trials) for arm in arms)
    return Likeness(one, other, days=days_allowed(baseline_days, reports_model=reports_model))


def pair_up(one: Outcomes, other: Outcomes, likeness: Likeness | None) -> Pairing:
    """With no `likeness`, the caller has seen to it that the agents were alike."""
    finished = {}
    left_out = {}
    dropped: set[int] = set()
    for task, ours in one.scored.items():
        theirs = other.scored.get(task)
        if not theirs:
            continue
        if unlike := _why_unlike(ours, theirs, likeness):
            paired = {id(trial) for trial in _pairs_among(ours, theirs, likeness)}
            if not paired:
                left_out[task] = unlike
                continue
            dropped.update(id(trial) for trial in (*ours, *theirs) if id(trial) not in paired)
        finished[task] = max(ours[0].started, theirs[0].started)
    if dropped:
        one = one.without(lambda trial: id(trial) in dropped)
        other = other.without(lambda trial: id(trial) in dropped)
    tasks = sorted(finished, key=lambda task: (finished[task], task))
    return Pairing(one=one, other=other, tasks=tasks, left_out=left_out)


def _pairs_among(ours: Sequence[Trial], theirs: Sequence[Trial], likeness: Likeness | None) -> list[Trial]:
    """Return the trials that are pairs by their repeat, or where merged clones both ran that, by their run."""

    def of_repeat(trials: Sequence[Trial], repeat: int, run: str | None) -> list[Trial]:
        return [trial for trial in trials if trial.repeat == repeat and run in (None, trial.run_id)]

    def if_paired(repeat: int, run: str | None) -> list[Trial]:
        one = of_repeat(ours, repeat, run)
        other = of_repeat(theirs, repeat, run)
        if one and other and not _why_unlike(one, other, likeness):
            return [*one, *other]
        return []

    paired = []
    runs = {trial.run_id for trial in ours}
    for repeat in {trial.repeat for trial in ours}:
        if pair := if_paired(repeat, None):
            paired += pair
        else:
            for run in runs:
                paired += if_paired(repeat, run)
    return paired


def _why_unlike(ours: Sequence[Trial], theirs: Sequence[Trial], likeness: Likeness | None) -> Unlike | None:
    if likeness:
        for one in ours:
            for other in theirs:
                if unlike := likeness.why_unlike(one, other):
                    return unlike
    if differences := grading_differences([*ours, *theirs]):
        return Unlike("grading", ", ".join(differences))
    return None
