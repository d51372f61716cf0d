"""Choosing the variants and tasks that a report covers."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import get_args

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.outcomes import Outcomes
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
    aliases: Aliases = field(default_factory=dict)
    given_away: dict[str, str] = field(default_factory=dict)
    """The tasks whose answer a variant was given, each with what held it. They are left out for all."""

    @cached_property
    def reworded(self) -> set[str]:
        """The tasks that are left out because ``tasks.toml`` gave the variants different prompts."""
        wordings: dict[str, set[frozenset[str]]] = {}
        for outcomes in self.shown:
            for task, trials in outcomes.scored.items():
                wordings.setdefault(task, set()).add(frozenset(trial.reworded for trial in trials))
        return {task for task, of_task in wordings.items() if len(of_task) > 1}

    @cached_property
    def common(self) -> set[str]:
        """The tasks that count, and that every variant with any scored trial has."""
        variants = sum(bool(outcomes.scored) for outcomes in self.shown)
        return {task for task, number in self._variants_by_task.items() if number == variants}

    @cached_property
    def compared(self) -> set[str]:
        """The tasks that count, and that at least two variants have, if there are two."""
        return self.common | {task for task, number in self._variants_by_task.items() if number > 1}

    def renamed(self, names: Sequence[str]) -> "Selection":
        shown = [Outcomes(name, outcomes.trials) for name, outcomes in zip(names, self.shown, strict=True)]
        histories = {name: self.histories[outcomes.name] for name, outcomes in zip(names, self.shown, strict=True)}
        return replace(self, shown=shown, histories=histories)

    def fair(self) -> list[Outcomes]:
        """Return each variant's trials of the tasks that count."""
        left_out = self.reworded | self.given_away.keys()
        if not left_out:
            return self.shown
        return [outcomes.without(lambda trial: trial.task in left_out) for outcomes in self.shown]

    @cached_property
    def _variants_by_task(self) -> Counter[str]:
        return Counter(task for outcomes in self.fair() for task in outcomes.scored)


def _given_away(store: Store, shown: Sequence[Outcomes], revisions: Sequence[Revision]) -> dict[str, str]:
    """A run marks its trials. Of those that none has looked at, the words of their agent files are still known."""
    holders = {}
    introduced = {}
    if any(revision.agent_file_words for revision in revisions):
        introduced = store.introduced_names()
    for outcomes, revision in zip(shown, revisions, strict=True):
        words = set(revision.agent_file_words)
        for task in outcomes.scored:
            if not words.isdisjoint(introduced.get(task, ())):
                holders[task] = f"the agent files of {outcomes.name}"
    for outcomes in shown:
        holders |= {trial.task: trial.answer_in for trial in outcomes.trials if trial.answer_in}
    return holders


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
    given_away = _given_away(store, shown, [histories[outcomes.name][-1] for outcomes in shown])
    return Selection(histories=histories, shown=shown, aliases=aliases, given_away=given_away)


def _default_baseline(shown: Sequence[Outcomes]) -> str | None:
    """Return the variant that is called `baseline`, or else the first that has a scored trial."""
    if any(outcomes.name == "baseline" for outcomes in shown):
        return "baseline"
    for outcomes in shown:
        if outcomes.scored:
            return outcomes.name
    return None


def select_revisions(
    store: Store, aliases: Aliases, revisions: Sequence[Revision], tasks: Collection[str]
) -> Selection:
    """Return just these revisions in this order, whatever else has gone by their names, on just these tasks."""
    shown = []
    for revision in revisions:
        trials = [trial for trial in counted_trials(store, revision, aliases) if trial.task in tasks]
        shown.append(Outcomes(revision.variant, trials))
    histories = {revision.variant: [revision] for revision in revisions}
    return Selection(histories=histories, shown=shown, aliases=aliases)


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
