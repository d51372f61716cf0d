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
        raise AutogptError(
            f"Every variant is archived ({', '.join(sorted(store.archived()))}). Name one, or run it again."
        )
    bench, tasks = config.bench, sorted(selection.common)
    scope = CheckScope(config.checks, selection.shown, tasks)
    figures = [Figures(each, scope, tasks) for each in selection.shown]
    compared = [each for each in figures if each.tasks] if figures[0].tasks else []
    wanted = config.objective(has_hook_checks=bool(scope.uses))
    objective = objective_in_use(wanted, compared)
    comparisons = [_compare(compared[0], each, wanted, len(compared) - 1) for each in compared[1:]]
    recommendation = Recommendation(
        variant=None, text="No variant can be recommended: the baseline has no scored task in common with the others."
    )
    if compared:
        choice = choose(compared, {each.variant: each.measures for each in comparisons}, objective, bench.margin)
        recommendation = recommend(choice, objective, bench.margin, scope.uses)
    if objective != wanted and comparisons:
        advice = f"{warnings.missing_objective(wanted, scope)} {recommendation.advice}"
        recommendation = replace(recommendation, advice=advice.strip())
    if cure := _more_tasks(comparisons, objective, store, bench):
        recommendation = replace(recommendation, advice=f"{recommendation.advice} {cure}".strip())
        comparisons = [
            replace(each, advice=f"{each.advice} {cure}") if each.tasks_needed else each for each in comparisons
        ]
    made = store.made_tasks()
    return Report(
        recommendation=recommendation,
        objective=objective,
        variants=[variant_row(each, selection.histories[each.name][-1]) for each in figures],
        comparisons=comparisons,
        checks=scope.uses,
        sources=by_source(compared, made, objective) if compared else [],
        unflagged=without_flagged(compared, comparisons, _flags(selection, store, bench), objective)
        if comparisons
        else None,
        warnings=[
            *warnings.made_tasks(tasks, made),
            *_warnings(selection, store, bench, [each.name for each in compared]),
            *warnings.about_checks(scope, selection.shown),
            *warnings.ceiling(figures[0], objective, selection.histories[figures[0].name][-1]),
        ],
    )


def _compare(baseline: Figures, variant: Figures, objective: str, comparisons: int) -> Comparison:
    # With no checks, a trial is accepted when it is solved.
    objective = "tests" if objective == "accepted" and objective not in baseline.rates else objective
    on_tests = compare(baseline.outcomes, variant.outcomes, baseline.tasks, comparisons)
    return replace(on_tests, measures=compare_measures(baseline, variant, objective, comparisons))


def _more_tasks(comparisons: Sequence[Comparison], objective: str, store: Store, bench: Bench) -> str:
    """Return the cure for an open comparison that needs more tasks than there are."""
    measures = (each.measures[objective] for each in comparisons if objective in each.measures)
    needed = max((each.tasks_needed or 0 for each in measures if not is_narrow(each)), default=0)
    return more_sources(bench.sources) if needed > store.task_count() else ""


def _flags(selection: Selection, store: Store, bench: Bench) -> dict[str, tuple[str, ...]]:
    flags = store.verifications(bench).flags()
    unsolved = never_solved(store, selection.aliases, selection.shown)
    return flags | {task: (*flags.get(task, ()), "never_solved") for task in unsolved}


def _warnings(selection: Selection, store: Store, bench: Bench, compared: Sequence[str]) -> list[str]:
    baseline, *others = selection.shown
    revisions = {name: history[-1] for name, history in selection.histories.items()}
    found = [
        *warnings.coverage(selection.shown, selection.common | selection.reworded),
        *warnings.drift(selection.shown, revisions),
        *warnings.mixed_prices(selection.shown),
    ]
    found += warnings.unequal_tasks([revisions[name] for name in compared or [baseline.name]])
    found += warnings.reworded(selection)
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
    return found
