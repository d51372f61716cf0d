"""Putting together the figures and warnings of a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_autogpt.analysis.checks import CheckScope, CheckUse
from pytest_autogpt.analysis.comparison import Comparison, compare
from pytest_autogpt.analysis.measures import Figures, compare_measures
from pytest_autogpt.analysis.recommendation import choose, objective_in_use
from pytest_autogpt.analysis.selection import Selection, never_solved, outcomes_of
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.reports import warnings
from pytest_autogpt.reports.recommendation import Recommendation, is_narrow, recommend
from pytest_autogpt.reports.subsets import SourceRow, Unflagged, by_source, without_flagged
from pytest_autogpt.reports.variants import VariantRow, variant_row
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.funnel import more_sources


@dataclass(frozen=True, kw_only=True)
class Report:
    """The object that ``bench report --json`` prints."""

    recommendation: Recommendation
    objective: str = "tests"
    """The measure that the recommendation goes by."""
    variants: list[VariantRow] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    checks: dict[str, CheckUse] = field(default_factory=dict)
    sources: list[SourceRow] = field(default_factory=list)
    unflagged: Unflagged | None = None
    warnings: list[str] = field(default_factory=list)


def build_report(selection: Selection, store: Store, config: Config) -> Report:
    if not selection.shown:
        archived = ", ".join(sorted(store.archived()))
        raise AutogptError(f"Every variant is archived ({archived}). Name one, or run it again.")
    bench = config.bench
    tasks = sorted(selection.common)
    scope = CheckScope(config.checks, selection.shown, tasks)
    figures = [Figures(outcomes, scope, tasks) for outcomes in selection.shown]
    baseline = figures[0]
    compared = []
    if baseline.tasks:
        compared = [variant for variant in figures if variant.tasks]
    wanted = config.objective(has_hook_checks=bool(scope.uses))
    objective = objective_in_use(wanted, compared)
    rivals = compared[1:]
    comparisons = [_compare(baseline, rival, wanted, len(rivals)) for rival in rivals]

    recommendation = _recommendation(compared, comparisons, objective, bench.margin, scope)
    if objective != wanted and comparisons:
        advice = f"{warnings.missing_objective(wanted, scope)} {recommendation.advice}"
        recommendation = replace(recommendation, advice=advice.strip())
    remedy = _more_tasks(comparisons, objective, store, bench)
    if remedy:
        recommendation = replace(recommendation, advice=f"{recommendation.advice} {remedy}".strip())
        comparisons = [_with_remedy(comparison, remedy) for comparison in comparisons]

    made = store.made_tasks()
    unflagged = None
    if comparisons:
        unflagged = without_flagged(compared, comparisons, _flags(selection, store, bench), objective)
    return Report(
        recommendation=recommendation,
        objective=objective,
        variants=[variant_row(variant, selection.histories[variant.name][-1]) for variant in figures],
        comparisons=comparisons,
        checks=scope.uses,
        sources=by_source(compared, made, objective) if compared else [],
        unflagged=unflagged,
        warnings=[
            *warnings.made_tasks(tasks, made),
            *_warnings(selection, store, bench, [variant.name for variant in compared]),
            *warnings.about_checks(scope, selection.shown),
            *warnings.ceiling(baseline, objective, selection.histories[baseline.name][-1]),
        ],
    )


def _recommendation(
    compared: Sequence[Figures], comparisons: Sequence[Comparison], objective: str, margin: float, scope: CheckScope
) -> Recommendation:
    if not compared:
        text = "No variant can be recommended: the baseline has no scored task in common with the others."
        return Recommendation(variant=None, text=text)
    measures = {comparison.variant: comparison.measures for comparison in comparisons}
    choice = choose(compared, measures, objective, margin)
    return recommend(choice, objective, margin, scope.uses)


def _with_remedy(comparison: Comparison, remedy: str) -> Comparison:
    if not comparison.tasks_needed:
        return comparison
    return replace(comparison, advice=f"{comparison.advice} {remedy}")


def _compare(baseline: Figures, variant: Figures, objective: str, comparisons: int) -> Comparison:
    # With no checks, a trial is accepted when it is solved.
    if objective == "accepted" and objective not in baseline.rates:
        objective = "tests"
    on_tests = compare(baseline.outcomes, variant.outcomes, baseline.tasks, comparisons)
    return replace(on_tests, measures=compare_measures(baseline, variant, objective, comparisons))


def _more_tasks(comparisons: Sequence[Comparison], objective: str, store: Store, bench: Bench) -> str:
    """Return the remedy for an open comparison that needs more tasks than there are."""
    needed = 0
    for comparison in comparisons:
        measure = comparison.measures.get(objective)
        if measure is not None and not is_narrow(measure):
            needed = max(needed, measure.tasks_needed or 0)
    if needed > store.task_count():
        return more_sources(bench.sources)
    return ""


def _flags(selection: Selection, store: Store, bench: Bench) -> dict[str, tuple[str, ...]]:
    flags = dict(store.verifications(bench).flags())
    for task in never_solved(store, selection.aliases, selection.shown):
        flags[task] = (*flags.get(task, ()), "never_solved")
    return flags


def _warnings(selection: Selection, store: Store, bench: Bench, compared: Sequence[str]) -> list[str]:
    baseline, *others = selection.shown
    revisions = {name: history[-1] for name, history in selection.histories.items()}
    cautions = [
        *warnings.coverage(selection.shown, selection.common | selection.reworded),
        *warnings.drift(selection.shown, revisions),
        *warnings.unequal_seals(selection.shown),
        *warnings.mixed_prices(selection.shown),
    ]
    cautions += warnings.unequal_tasks([revisions[name] for name in compared or [baseline.name]])
    cautions += warnings.reworded(selection)
    cautions += warnings.stale_grading(selection, bench)
    cautions += warnings.second_tries(selection.shown)
    if others and not baseline.scored:
        cautions.append(f"The baseline, {baseline.name}, has no scored trial. Run it, or name another with --baseline.")
    has_words = any(revision.agent_file_words for revision in revisions.values())
    verifications = store.verifications(bench).newest() if has_words else {}
    for outcomes in selection.shown:
        older_revisions = selection.histories[outcomes.name][:-1]
        older = [outcomes_of(store, revision, selection.aliases) for revision in older_revisions]
        cautions += warnings.about(outcomes, older)
        of_its_tasks = {task: verification for task, verification in verifications.items() if task in outcomes.scored}
        cautions += warnings.leaks(revisions[outcomes.name], of_its_tasks)
    return cautions
