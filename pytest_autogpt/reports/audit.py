"""An audit's figures, and the sentences and table that tell them."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis import power
from pytest_autogpt.analysis.audit import Effect, Finding, measure_parts, proof_for
from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.measures import AMOUNTS, Measure, Ratio
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.checks.rules.records import Rule
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.text import columns, count, first_few
from pytest_autogpt.reports import measures as words
from pytest_autogpt.reports import warnings
from pytest_autogpt.reports.add_ons import add_on_rows, describe_add_ons
from pytest_autogpt.reports.left_out import describe_left_out
from pytest_autogpt.reports.rules import Rules, describe_rule, rules_by_part
from pytest_autogpt.reports.terminal import wrapped
from pytest_autogpt.reports.variants import SetUp, set_up_of

MOST_NAMED = 3
CAVEAT = (
    "An effect is an average over whether the other parts were there. A part with no gain seen is kept: "
    "two parts may say the same, or its rules may be ones that no test or check sees."
)


@dataclass(frozen=True, kw_only=True)
class PartRow:
    name: str
    kind: str
    tokens: int
    finding: Finding
    shown_by: str | None
    """The measure that the finding rests on."""
    kept: bool
    """Whether the trimmed files have it."""
    measures: dict[str, Measure]
    rules: Rules = field(default_factory=Rules)
    """Its own rules, in the halves that had it and in those that lacked it."""


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The object that ``audit --json`` prints."""

    text: str
    objective: str
    tasks: int
    setup: SetUp
    parts: list[PartRow]
    """The most helpful first."""
    overlay: str | None = None
    """The folder of the trimmed files, if any file is left and changed."""
    command: str | None = None
    """The comparison that would confirm them, if any part is cut."""
    checks: dict[str, CheckUse] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def build_audit(
    parts: Sequence[Part],
    selection: Selection,
    config: Config,
    made: Collection[str] = (),
    surveyed: Sequence[Rule] | None = None,
) -> Audit:
    """`made` are the tasks that were made from today's code. `surveyed` are the rules that ``autogpt rules`` found."""
    halves = selection.shown
    contest = Contest(selection, config)
    paired = contest.matchup(*contest.figures)
    objective = contest.objective
    effects = measure_parts([part.name for part in parts], contest)
    trials = [trial for half in halves for trial in half.trials if trial.task in paired.tasks]
    rules = rules_by_part(parts, trials, contest.scope, config, surveyed)
    add_ons = add_on_rows(halves)
    # What a server's tools take is known only once it has been started.
    measured = {row.name: row.tokens for row in add_ons}
    parts = [replace(part, tokens=measured.get(part.name, part.tokens)) for part in parts]
    rows = [_row(part, effects[part.name], rules[part.name]) for part in parts]
    rows.sort(key=lambda row: (-_gain(row.measures[objective]), row.tokens))
    cautions = list(describe_left_out(selection, [paired]))
    cautions += describe_add_ons(add_ons)
    if objective != contest.wanted:
        cautions.append(warnings.missing_objective(contest.wanted, contest.scope))
    cautions += warnings.made_tasks(paired.tasks, made)
    cautions += warnings.second_tries(halves)
    cautions += warnings.about_checks(contest.scope, halves)
    for half in halves:
        cautions += warnings.about(half, [])
    smallest = power.smallest_effect(objective, len(paired.tasks), paired.repeats, proof_for(len(parts)))
    return Audit(
        text=" ".join(_answer(rows, objective, contest.scope.uses, len(paired.tasks), smallest)),
        objective=objective,
        tasks=len(paired.tasks),
        setup=set_up_of(contest.revisions[halves[0].name], halves[0]),
        parts=rows,
        checks=contest.scope.uses,
        warnings=cautions,
    )


def render_audit(audit: Audit) -> Iterator[str]:
    yield from wrapped(audit.text)
    yield from ("", f"Measured with {audit.setup}.", "")
    rows = [["part", "tokens", f"change in {audit.objective}", "with it", "finding", "advice"]]
    for row in audit.parts:
        measure = row.measures[audit.objective]
        advice = "keep it" if row.kept else "cut it"
        rows.append([row.name, f"{row.tokens:,}", words.change(measure), words.tally(measure), row.finding, advice])
    yield from columns(rows)
    for row in audit.parts:
        if more := other_effects(row, audit):
            yield from wrapped(f"{row.name}: {more}")
    for paragraph in (f"Tokens are estimated. {CAVEAT}", *audit.warnings):
        yield ""
        yield from wrapped(paragraph)
    if audit.overlay:
        yield from ("", f"The trimmed files are in {audit.overlay}. Yours were not changed.")
    if audit.command:
        yield from ("", "Before you cut anything, confirm it:", f"  {audit.command}")


def other_effects(row: PartRow, audit: Audit) -> str:
    """Say what a part does to other measures than the objective, and what stands in the way of a verdict on that."""
    effects = []
    for name, measure in row.measures.items():
        if name != audit.objective and (measure.verdict != "inconclusive" or name == row.shown_by):
            direction = "better" if measure.lead > 0 else "worse"
            effects.append(f"{direction} on {words.in_words(name, measure, audit.checks, with_tally=True)}")
    sentences = []
    if effects:
        sentences.append(f"The half with it did {'; '.join(effects)}.")
    if row.finding == "harms" and row.kept:
        if row.shown_by in AMOUNTS:
            sentences.append("It is kept, because its rules may be worth their price.")
        else:
            sentences.append("It is kept, because it looks helpful on another measure.")
    if row.finding == "may help" and row.measures["tests"].lead < 0:
        sentences.append(f"It did worse on {words.in_words('tests', row.measures['tests'], audit.checks)}.")
    if note := row.measures[audit.objective].note:
        sentences.append(note)
    sentences += [describe_rule(use, "part") for use in row.rules.measured]
    if row.rules.unmeasured:
        sentences.append(f"Nothing measures {row.rules.unmeasured} of its rules.")
    return " ".join(sentences)


def _row(part: Part, effect: Effect, rules: Rules) -> PartRow:
    return PartRow(
        name=part.name,
        kind=part.kind,
        tokens=part.tokens,
        finding=effect.finding,
        shown_by=effect.shown_by,
        kept=effect.is_kept,
        measures=effect.measures,
        rules=rules,
    )


def _gain(measure: Measure) -> float:
    if isinstance(measure, Ratio):
        return -math.log(measure.ratio or 1)
    return measure.lead


def _answer(
    rows: Sequence[PartRow], objective: str, uses: Mapping[str, CheckUse], tasks: int, smallest: float | None
) -> Iterator[str]:
    helpful = [row for row in rows if row.finding == "helps"]
    harmful = [row for row in rows if row.finding == "harms"]
    likely = [row.name for row in rows if row.finding == "may help"]
    without_gain = [row for row in rows if row.finding == "no gain seen"]
    size = f"{count(len(rows), 'part')}, tried on {count(tasks, 'task')},"
    is_too_small = not (helpful or harmful) and (smallest is None or smallest > power.LARGEST_LIKELY)
    if is_too_small:
        effect = power.LARGE_EFFECT
        needed = power.tasks_needed(objective, effect, power.usual_noise(objective, 1), proof_for(len(rows)))
        yield f"This audit is too small to tell, so nothing is cut. Of {size} none is proven to help or to harm."
        yield f"Finding {words.size_of(objective, effect)} would take about {needed} tasks."
    elif helpful:
        verb = "is" if len(helpful) == 1 else "are"
        yield f"Of {size} {len(helpful)} {verb} proven to help: {_evidence(helpful, uses)}."
    else:
        yield f"Of {size} none is proven to help."
    if harmful:
        yield f"Proven to do harm: {_evidence(harmful, uses)}."
    if likely:
        yield f"Not proven, but seen to do better: {first_few(likely)}."
    if without_gain and not is_too_small:
        their_tokens = sum(row.tokens for row in without_gain)
        all_tokens = sum(row.tokens for row in rows)
        yield (
            f"No gain was seen from {count(len(without_gain), 'part')}, "
            f"with about {their_tokens:,} of the {all_tokens:,} tokens."
        )
        if smallest:
            yield f"It could have missed anything smaller than {words.size_of(objective, smallest)}."


def _evidence(rows: Sequence[PartRow], uses: Mapping[str, CheckUse]) -> str:
    """Name the first few parts, each with the measure that its finding rests on."""
    phrases = []
    for row in rows[:MOST_NAMED]:
        assert row.shown_by
        phrases.append(f"{row.name}, on {words.in_words(row.shown_by, row.measures[row.shown_by], uses)}")
    if len(rows) > MOST_NAMED:
        phrases.append(f"and {len(rows) - MOST_NAMED} more")
    return "; ".join(phrases)
