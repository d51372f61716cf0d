"""Choosing the stored trials that count: by variant, by revision, and once for each change."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean
from typing import Self, get_args

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Revision, ScoredReason, Trial
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import Aliases


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The variants and tasks that a report covers."""

    histories: dict[str, list[Revision]]
    """Each variant's revisions, with the one in use last."""
    shown: list[Outcomes]
    """Each variant's trials, with the baseline's first."""
    common: set[str]
    aliases: Aliases = field(default_factory=dict)
    reworded: set[str] = field(default_factory=set)
    """The tasks that are not among the common ones only because ``tasks.toml`` gave the variants different prompts."""

    @classmethod
    def of(cls, histories: dict[str, list[Revision]], shown: list[Outcomes], aliases: Aliases) -> Self:
        scored = [each.scored for each in shown if each.scored]
        common = set.intersection(*map(set, scored)) if scored else set()
        reworded = {task for task in common if len({frozenset(t.reworded for t in each[task]) for each in scored}) > 1}
        return cls(histories=histories, shown=shown, common=common - reworded, aliases=aliases, reworded=reworded)

    def grading_differences(self) -> list[list[str]]:
        """Return, for each common task, the ways in which its trials were not graded alike."""
        return [
            grading_differences(t for each in self.shown for t in each.scored.get(task, ())) for task in self.common
        ]


def outcomes_of(store: Store, revision: Revision, aliases: Aliases) -> Outcomes:
    return Outcomes(revision.variant, counted_trials(store.trials(revision.ids), revision, aliases))


def counted_trials(trials: Iterable[Trial], revision: Revision, aliases: Aliases) -> list[Trial]:
    """Return, for each change and repeat, every try of the attempt that `revision` used last.

    A change has several attempts if it was run again on a new base, with a new prompt or after a hook had changed.
    """
    slots: dict[tuple[str, int], list[Trial]] = defaultdict(list)
    for trial in trials:
        if (trial.run or trial.verdict) and (task := aliases.get(trial.task, trial.task)):
            slots[task, trial.repeat].append(trial)
    counted = []
    for (task, _), tries in slots.items():
        last = tries[0] if len(tries) == 1 else max(tries, key=lambda trial: trial.last_used(revision))
        # Format 1 recorded no inputs, and knew an attempt by its task's id.
        counted += [each.on_task(task) for each in tries if (each.inputs or each.task) == (last.inputs or last.task)]
    return sorted(counted, key=lambda trial: trial.started)


def variant_histories(store: Store) -> dict[str, list[Revision]]:
    """Return each variant's revisions, with the one in use last. The oldest variant comes first."""
    revisions = store.revisions()
    continued = {name for revision in revisions for name in revision.includes}
    by_age = sorted(revisions, key=lambda revision: revision.created)
    histories: dict[str, list[Revision]] = {revision.variant: [] for revision in by_age}
    for revision in revisions:
        if revision.id not in continued:
            histories[revision.variant].append(revision)
    return histories


def require_variants(names: Iterable[str], known: Collection[str]) -> None:
    if not known:
        raise AutogptError("No trials are stored yet. Start with a free one: `autogpt bench run --agent oracle`.")
    for name in names:
        if name not in known:
            raise AutogptError(f"There is no variant `{name}`. There are: {', '.join(known)}.")


def default_variants(histories: Mapping[str, Sequence[Revision]], archived: Collection[str]) -> list[str]:
    """Return the variants that a report shows when none is named."""
    active = [name for name in histories if name not in archived]
    # Evolution's arms ran on other tasks, under a stopping rule, and would mislead side by side.
    benchmarks = [name for name in active if not histories[name][-1].purpose]
    return [name for name in benchmarks if not is_dry_run(name)] or benchmarks or active[:1]


def select(store: Store, aliases: Aliases, names: Sequence[str] = (), baseline: str | None = None) -> Selection:
    known, asked = variant_histories(store), [*filter(None, [baseline]), *names]
    require_variants(asked, known)
    chosen = {*asked, *(names or default_variants(known, store.archived()))}
    histories = {name: history for name, history in known.items() if name in chosen}
    shown = [outcomes_of(store, history[-1], aliases) for history in histories.values()]
    first = baseline or next((each.name for each in shown if each.name == "baseline"), None)
    first = first or next((each.name for each in shown if each.scored), None)
    return Selection.of(histories, sorted(shown, key=lambda each: each.name != first), aliases)


def select_revisions(store: Store, aliases: Aliases, revisions: Sequence[Revision]) -> Selection:
    """Return just these revisions in this order, whatever else has gone by their names."""
    shown = [outcomes_of(store, each, aliases) for each in revisions]
    if unscored := [each.name for each in shown if not each.scored]:
        raise AutogptError(f"There is nothing to compare: {unscored[0]} has no scored trial. The cause is above.")
    return Selection.of({each.variant: [each] for each in revisions}, shown, aliases)


def usual_cost(revision: Revision, store: Store) -> float | None:
    """Return what a trial has lately cost with this agent and model."""
    alike = [each for each in store.revisions() if not {"agent", "model"}.intersection(revision.differences(each))]
    trials = store.trials([name for each in (*alike[-3:], revision) for name in each.ids])
    costs = [t.run.charge_usd for t in trials if t.scored and t.run and t.run.charge_usd is not None]
    return fmean(costs) if costs else None


def never_solved(store: Store, aliases: Aliases, at_hand: Iterable[Outcomes] = ()) -> set[str]:
    """Return the tasks on which agents have had two scored trials or more, and none has passed.

    The trials in `at_hand` are not read from the store again.
    """
    known = {trial.id: trial for each in at_hand for trial in each.trials}
    tallies = [(t.variant, t.stored_task or t.task, t.verdict and t.verdict.reason, 1) for t in known.values()]
    failures, solved, scored, is_dry = Counter[str](), set(), get_args(ScoredReason), cache(is_dry_run)
    for variant, task, reason, trials in (*tallies, *store.tallies(known)):
        if reason == "solved" and not is_dry(variant):
            solved.add(aliases.get(task, task))
        elif reason in scored and not is_dry(variant):
            failures[aliases.get(task, task)] += trials
    return {task for task, trials in failures.items() if trials > 1} - solved
