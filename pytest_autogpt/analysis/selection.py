"""Choosing the variants and tasks that a report covers."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Self, get_args

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Revision, ScoredReason
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.counted import counted_trials, default_variants, variant_histories
from pytest_autogpt.store.store import Store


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
        scored = [outcomes.scored for outcomes in shown if outcomes.scored]
        common: set[str] = set()
        if scored:
            common = set.intersection(*map(set, scored))
        reworded = set()
        for task in common:
            wordings = set()
            for trials_by_task in scored:
                wordings.add(frozenset(trial.reworded for trial in trials_by_task[task]))
            if len(wordings) > 1:
                reworded.add(task)
        return cls(histories=histories, shown=shown, common=common - reworded, aliases=aliases, reworded=reworded)

    def grading_differences(self) -> list[list[str]]:
        """Return, for each common task, the ways in which its trials were not graded alike."""
        differences = []
        for task in self.common:
            trials = [trial for outcomes in self.shown for trial in outcomes.scored.get(task, ())]
            differences.append(grading_differences(trials))
        return differences


def outcomes_of(store: Store, revision: Revision, aliases: Aliases) -> Outcomes:
    return Outcomes(revision.variant, counted_trials(store, revision, aliases))


def require_variants(names: Iterable[str], known: Collection[str]) -> None:
    if not known:
        raise AutogptError("No trials are stored yet. Start with a free one: `autogpt bench run --agent oracle`.")
    for name in names:
        if name not in known:
            raise AutogptError(f"There is no variant `{name}`. There are: {', '.join(known)}.")


def select(store: Store, aliases: Aliases, names: Sequence[str] = (), baseline: str | None = None) -> Selection:
    known = variant_histories(store)
    asked = list(names)
    if baseline:
        asked.insert(0, baseline)
    require_variants(asked, known)
    chosen = set(asked)
    if not names:
        chosen.update(default_variants(known, store.archived()))
    histories = {name: history for name, history in known.items() if name in chosen}
    shown = [outcomes_of(store, history[-1], aliases) for history in histories.values()]
    first = baseline or _default_baseline(shown)
    shown.sort(key=lambda outcomes: outcomes.name != first)
    return Selection.of(histories, shown, aliases)


def _default_baseline(shown: Sequence[Outcomes]) -> str | None:
    """Return the variant that is called `baseline`, or else the first that has a scored trial."""
    if any(outcomes.name == "baseline" for outcomes in shown):
        return "baseline"
    for outcomes in shown:
        if outcomes.scored:
            return outcomes.name
    return None


def select_revisions(store: Store, aliases: Aliases, revisions: Sequence[Revision]) -> Selection:
    """Return just these revisions in this order, whatever else has gone by their names."""
    shown = [outcomes_of(store, revision, aliases) for revision in revisions]
    for outcomes in shown:
        if not outcomes.scored:
            raise AutogptError(f"There is nothing to compare: {outcomes.name} has no scored trial. The cause is above.")
    histories = {revision.variant: [revision] for revision in revisions}
    return Selection.of(histories, shown, aliases)


def never_solved(store: Store, aliases: Aliases, at_hand: Iterable[Outcomes] = ()) -> set[str]:
    """Return the tasks on which agents have had two scored trials or more, and none has passed.

    The trials in `at_hand` are not read from the store again.
    """
    known = {trial.id: trial for outcomes in at_hand for trial in outcomes.trials}
    tallies = []
    for trial in known.values():
        if trial.verdict:
            tallies.append((trial.variant, trial.stored_task or trial.task, trial.verdict.reason, 1))
    scored_reasons = get_args(ScoredReason)
    is_dry = cache(is_dry_run)
    failures: Counter[str] = Counter()
    solved = set()
    for variant, stored_task, reason, trials in (*tallies, *store.tallies(known)):
        if reason not in scored_reasons or is_dry(variant):
            continue
        task = aliases.get(stored_task, stored_task)
        if reason == "solved":
            solved.add(task)
        else:
            failures[task] += trials
    return {task for task, trials in failures.items() if trials > 1} - solved
