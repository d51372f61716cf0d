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
    return Outcomes(revision.variant, counted_trials(store, revision, aliases))


def require_variants(names: Iterable[str], known: Collection[str]) -> None:
    if not known:
        raise AutogptError("No trials are stored yet. Start with a free one: `autogpt bench run --agent oracle`.")
    for name in names:
        if name not in known:
            raise AutogptError(f"There is no variant `{name}`. There are: {', '.join(known)}.")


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
