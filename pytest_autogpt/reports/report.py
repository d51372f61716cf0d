"""Putting together the figures and warnings of a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.comparison import Comparison, compare
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.recommendation import Referee
from pytest_autogpt.analysis.selection import Selection, never_solved, outcomes_of
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.reports import warnings
from pytest_autogpt.reports.add_ons import AddOnRow, add_on_rows, describe_add_ons
from pytest_autogpt.reports.left_out import describe_left_out
from pytest_autogpt.reports.mistakes import find_mistakes
from pytest_autogpt.reports.recommendation import Recommendation, recommend
from pytest_autogpt.reports.rules import Rules, build_rules
from pytest_autogpt.reports.subsets import SourceRow, Unflagged, by_source, without_flagged
from pytest_autogpt.reports.variants import VariantRow, variant_row
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.funnel import more_sources


@dataclass(frozen=True, kw_only=True)
class Report:
    """The object that ``bench report --json`` prints. Every other form, and the exit status, only read it."""

    recommendation: Recommendation
    objective: str = "tests"
    """The measure that the recommendation goes by."""
    variants: list[VariantRow] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    checks: dict[str, CheckUse] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    add_ons: list[AddOnRow] = field(default_factory=list)
    sources: list[SourceRow] = field(default_factory=list)
    unflagged: Unflagged | None = None
    left_out: list[str] = field(default_factory=list)
    """Those of the warnings that say which tasks were not compared."""
    set_up_notes: list[str] = field(default_factory=list)
    """Those that say which add-ons had no part in the result, and which variant could reach more."""
    warnings: list[str] = field(default_factory=list)

    @property
    def beside_the_answer(self) -> list[str]:
        """The warnings that every form shows without being asked."""
        return [*self.left_out, *self.set_up_notes]

    @property
    def chosen(self) -> VariantRow:
        """The variant that is recommended, or else the baseline. Its mistakes are those that a team will meet."""
        return next((row for row in self.variants if row.name == self.recommendation.variant), self.variants[0])

    @property
    def baseline_is_proven_better(self) -> bool:
        return self.recommendation.proven and self.recommendation.variant == self.variants[0].name


def build_report(selection: Selection, store: Store, config: Config) -> Report:
    if not selection.shown:
        archived = ", ".join(sorted(store.archived()))
        raise AutogptError(f"Every variant is archived ({archived}). Name one, or run it again.")
    bench = config.bench
    contest = Contest(selection, config)
    baseline = contest.figures[0]
    matchups = []
    for variant in contest.entrants:
        if variant is not baseline and not baseline.outcomes.scored.keys().isdisjoint(variant.outcomes.scored):
            matchups.append(contest.matchup(baseline, variant))
    comparisons = [compare(matchup) for matchup in matchups]

    leads: list[Matchup] = []
    text = "No variant can be recommended: the baseline has no scored task in common with the others."
    if len(contest.figures) == 1:
        text = f"No variant can be recommended: {baseline.name} has no scored task that counts."
    recommendation = Recommendation(variant=None, text=text)
    if matchups or contest.entrants == [baseline]:
        choice = Referee(contest).choose()
        leads = [lead.matchup for lead in choice.leads]
        recommendation = recommend(choice, contest)
    advice = [recommendation.advice]
    if contest.objective != contest.wanted and comparisons:
        advice.insert(0, warnings.missing_objective(contest.wanted, contest.scope))
    if (recommendation.tasks_needed or 0) > store.task_count():
        advice.append(more_sources(bench.sources))

    variants = []
    for figures in contest.figures:
        revision = contest.revisions[figures.name]
        mistakes = find_mistakes(figures.outcomes, contest.scope, config.checks, store.agent_files(revision))
        variants.append(variant_row(figures, selection.common, revision, mistakes))
    made = store.made_tasks()
    left_out = list(describe_left_out(selection, [*matchups, *leads]))
    add_ons = add_on_rows(selection.shown)
    set_up_notes = [*describe_add_ons(add_ons), *warnings.further_reach(selection)]
    if comparisons:
        set_up_notes += warnings.seldom_counted(contest.scope, selection.compared)
    return Report(
        recommendation=replace(recommendation, advice=" ".join(filter(None, advice))),
        objective=contest.objective,
        variants=variants,
        comparisons=comparisons,
        checks=contest.scope.uses,
        rules=build_rules(contest, selection.common, store, config),
        sources=by_source(contest, matchups, selection.compared, made),
        unflagged=without_flagged(matchups, _flags(selection, store, bench), contest.objective) if matchups else None,
        add_ons=add_ons,
        left_out=left_out,
        set_up_notes=set_up_notes,
        warnings=[
            *left_out,
            *set_up_notes,
            *warnings.made_tasks(selection.compared, made),
            *_warnings(selection, store, bench),
            *warnings.about_checks(contest.scope, selection.shown),
            *warnings.ceiling(contest),
        ],
    )


def _flags(selection: Selection, store: Store, bench: Bench) -> dict[str, Sequence[str]]:
    flags: dict[str, Sequence[str]] = dict(store.verifications(bench).flags())
    for task in never_solved(store, selection.aliases, selection.shown):
        flags[task] = (*flags.get(task, ()), "never_solved")
    return flags


def _warnings(selection: Selection, store: Store, bench: Bench) -> list[str]:
    baseline, *others = selection.shown
    cautions = [
        *warnings.coverage(selection),
        *warnings.drift(selection.shown),
        *warnings.unequal_reach(selection),
        *warnings.stripped_settings(selection.shown),
        *warnings.stale_grading(selection, bench),
        *warnings.second_tries(selection.shown),
    ]
    if others and not baseline.scored:
        cautions.append(f"The baseline, {baseline.name}, has no scored trial. Run it, or name another with --baseline.")
    for outcomes in selection.shown:
        older_revisions = selection.histories[outcomes.name][:-1]
        older = [outcomes_of(store, revision, selection.aliases) for revision in older_revisions]
        cautions += warnings.about(outcomes, older)
    return cautions
