"""Putting together the figures and warnings of a report."""

from dataclasses import dataclass

from pytest_autogpt.analysis.comparison import Comparison, compare
from pytest_autogpt.analysis.outcomes import Score, score
from pytest_autogpt.analysis.selection import Selection, outcomes_of
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.reports import warnings
from pytest_autogpt.store import Store


@dataclass(frozen=True, kw_only=True)
class Report:
    """The object that ``bench report --json`` prints."""

    variants: list[Score]
    comparisons: list[Comparison]
    warnings: list[str]


def build_report(selection: Selection, store: Store, bench: Bench) -> Report:
    if not selection.shown:
        raise AutogptError(
            f"Every variant is archived ({', '.join(sorted(store.archived()))}). Name one, or run it again."
        )
    baseline, *others = selection.shown
    rivals = [each for each in others if each.scored] if baseline.scored and selection.common else []
    revisions = {name: history[-1] for name, history in selection.histories.items()}
    found = [*warnings.coverage(selection.shown, selection.common), *warnings.drift(selection.shown, revisions)]
    found += warnings.unequal_tasks([revisions[each.name] for each in (baseline, *rivals)])
    found += warnings.stale_grading(selection, bench)
    found += warnings.second_tries(selection.shown)
    if others and not baseline.scored:
        found.append(f"The baseline, {baseline.name}, has no scored trial. Run it, or name another with --baseline.")
    has_words = any(each.agent_file_words for each in revisions.values())
    verifications = store.verifications(bench).newest() if has_words else {}
    for each in selection.shown:
        older = [outcomes_of(store, old, selection.aliases) for old in selection.histories[each.name][:-1]]
        found += warnings.about(each, older)
        found += warnings.leaks(revisions[each.name], {t: v for t, v in verifications.items() if t in each.scored})
    return Report(
        variants=[score(each, selection.common) for each in selection.shown],
        comparisons=[compare(baseline, each, sorted(selection.common), len(rivals)) for each in rivals],
        warnings=found,
    )
