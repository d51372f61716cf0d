"""Which stored trials count: by variant, by revision, and once for each change."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.core.records import AgentRun, Revision, Trial
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.store import Store

RECENT_REVISIONS = 3
"""How many revisions of an agent and model the usual cost of a trial is taken from."""


def counted_trials(store: Store, revision: Revision, aliases: Aliases) -> list[Trial]:
    """Return, for each change and repeat, every try of the attempt that `revision` used last.

    A change has several attempts if it was run again on a new base, with a new prompt or after a hook had changed.
    """
    slots: dict[tuple[str, int], list[Trial]] = defaultdict(list)
    for trial in store.trials([revision.id]):
        task = aliases.get(trial.task, trial.task)
        if task and (trial.run or trial.verdict) and revision.id not in trial.set_aside_by:
            slots[task, trial.repeat].append(trial)
    counted = []
    for (task, _), tries in slots.items():
        last = max(tries, key=lambda trial: trial.last_used(revision))
        counted += [trial.on_task(task) for trial in tries if trial.inputs == last.inputs]
    return sorted(counted, key=lambda trial: trial.started)


def variant_histories(store: Store) -> dict[str, list[Revision]]:
    """Return each variant's revisions, with the one in use last. The oldest variant comes first."""
    revisions = store.revisions()
    by_age = sorted(revisions, key=lambda revision: revision.created)
    histories: dict[str, list[Revision]] = {revision.variant: [] for revision in by_age}
    for revision in revisions:
        histories[revision.variant].append(revision)
    return histories


def default_variants(histories: Mapping[str, Sequence[Revision]], archived: Collection[str]) -> list[str]:
    """Return the variants that a report shows when none is named."""
    active = [name for name in histories if name not in archived]
    # Evolution's arms ran on other tasks, under a stopping rule, and would mislead side by side.
    benchmarks = [name for name in active if not histories[name][-1].purpose]
    paid = [name for name in benchmarks if not is_dry_run(name)]
    return paid or benchmarks or active[:1]


def usual_cost(revision: Revision, store: Store) -> float | None:
    """Return what a trial has lately cost with this agent and model."""
    costs = [run.charge_usd for run in _recent_runs(revision, store) if run.charge_usd is not None]
    return fmean(costs) if costs else None


def usual_duration(revision: Revision, store: Store) -> float | None:
    """Return how many seconds this agent and model have lately worked on a task."""
    durations = [run.duration_s for run in _recent_runs(revision, store)]
    return fmean(durations) if durations else None


def _recent_runs(revision: Revision, store: Store) -> list[AgentRun]:
    """Return a revision's own runs, or if it has none, the latest of its agent and model."""
    alike = [other.id for other in store.revisions() if {"agent", "model"}.isdisjoint(revision.differences(other))]
    for revisions in ([revision.id], alike[-RECENT_REVISIONS:]):
        if runs := [trial.run for trial in store.trials(revisions) if trial.scored and trial.run]:
            return runs
    return []
