"""Choosing the variants and tasks that a report covers."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.comparison import Comparison, compare
from pytest_autogpt.analysis.outcomes import Outcomes, Score, score
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Revision
from pytest_autogpt.reports import warnings
from pytest_autogpt.store import Store


@dataclass(frozen=True, kw_only=True)
class Report:
    """The object that ``bench report --json`` prints."""

    variants: list[Score]
    comparisons: list[Comparison]
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class Selection:
    histories: dict[str, list[Revision]]
    """Each variant's revisions, the one in use last."""
    shown: list[Outcomes]
    """The baseline comes first."""
    common: set[str]


def select(store: Store, names: Sequence[str] = (), baseline: str | None = None) -> Selection:
    known: dict[str, list[Revision]] = {}
    for revision in store.revisions():
        known.setdefault(revision.variant, []).append(revision)
    if not known:
        raise AutogptError("No trials are stored yet. Start with a free one: `autogpt bench run --agent oracle`.")
    by_age = sorted(known, key=lambda name: min(revision.created for revision in known[name]))
    asked = [*filter(None, [baseline]), *names]
    for name in asked:
        if name not in known:
            raise AutogptError(f"There is no variant `{name}`. There are: {', '.join(by_age)}.")
    benchmarks = [name for name in by_age if not known[name][-1].purpose]
    by_default = [name for name in benchmarks if not is_dry_run(name)]
    # Evolution's arms ran on other tasks, under a stopping rule, and would mislead side by side.
    chosen = {*asked, *(names or by_default or benchmarks or by_age[:1])}
    shown = [Outcomes(name, store.trials(known[name][-1].id)) for name in by_age if name in chosen]
    first = baseline or next((each.name for each in shown if each.name == "baseline"), None)
    first = first or next((each.name for each in shown if each.scored), None)
    covered = [set(each.scored) for each in shown if each.scored]
    return Selection(
        histories={name: known[name] for name in by_age if name in chosen},
        shown=sorted(shown, key=lambda each: each.name != first),
        common=set.intersection(*covered) if covered else set(),
    )


def build_report(selection: Selection, store: Store, bench: Bench) -> Report:
    baseline, *others = selection.shown
    rivals = [each for each in others if each.scored] if baseline.scored and selection.common else []
    revisions = {name: history[-1] for name, history in selection.histories.items()}
    found = [*warnings.coverage(selection.shown, selection.common), *warnings.drift(selection.shown, revisions)]
    found += warnings.unequal_rules([revisions[each.name] for each in (baseline, *rivals)])
    if others and not baseline.scored:
        found.append(f"The baseline, {baseline.name}, has no scored trial. Run it, or name another with --baseline.")
    verifications = store.verifications(bench) if any(each.harness_words for each in revisions.values()) else {}
    for each in selection.shown:
        older = [Outcomes(each.name, store.trials(old.id)) for old in selection.histories[each.name][:-1]]
        found += warnings.about(each, older)
        found += warnings.leaks(revisions[each.name], {t: v for t, v in verifications.items() if t in each.scored})
    return Report(
        variants=[score(each, selection.common) for each in selection.shown],
        comparisons=[compare(baseline, each, sorted(selection.common), len(rivals)) for each in rivals],
        warnings=found,
    )
