"""An audit's figures, and the sentences and table that tell them."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.audit import Finding, measure_parts
from pytest_autogpt.analysis.checks import CheckScope, CheckUse
from pytest_autogpt.analysis.measures import AMOUNTS, Figures, Measure, Rate, Ratio
from pytest_autogpt.analysis.recommendation import objective_in_use
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.text import columns, count
from pytest_autogpt.reports import measures as words
from pytest_autogpt.reports import warnings
from pytest_autogpt.reports.terminal import wrapped
from pytest_autogpt.reports.variants import SetUp, set_up_of

MOST_NAMED = 3
_TOO_FEW = "These are too few tasks to show any, so run more before you go by the trimmed files."
CAVEAT = (
    "An effect is an average over whether the other parts were there, and no effect seen does not mean useless: "
    "two parts may say the same, or a part may matter to work that these tasks and checks do not cover."
)


@dataclass(frozen=True, kw_only=True)
class PartRow:
    name: str
    kind: str
    tokens: int
    finding: Finding
    kept: bool
    """Whether the trimmed files have it."""
    measures: dict[str, Measure]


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


def build_audit(parts: Sequence[Part], selection: Selection, config: Config, made: Collection[str] = ()) -> Audit:
    """`made` are the tasks that were made from today's code."""
    halves = selection.shown
    tasks = sorted(selection.common)
    scope = CheckScope(config.checks, halves, tasks)
    figures = [Figures(half, scope, tasks) for half in halves]
    wanted = config.objective(has_hook_checks=bool(scope.uses))
    objective = objective_in_use(wanted, figures)
    measured = measure_parts([part.name for part in parts], halves, scope, objective)
    rows = [
        PartRow(
            name=part.name,
            kind=part.kind,
            tokens=part.tokens,
            finding=measured[part.name].finding,
            kept=measured[part.name].finding in ("helps", "may help"),
            measures=measured[part.name].measures,
        )
        for part in parts
    ]
    rows.sort(key=lambda row: (-_gain(row.measures[objective]), row.tokens))
    revisions = {name: history[-1] for name, history in selection.histories.items()}
    repeats = min((len(half.scored[task]) for half in halves for task in tasks), default=1)
    cautions = []
    if objective != wanted:
        cautions.append(warnings.missing_objective(wanted, scope))
    cautions += warnings.made_tasks(tasks, made)
    cautions += warnings.drift(halves, revisions)
    cautions += warnings.second_tries(halves)
    cautions += warnings.about_checks(scope, halves)
    for half in halves:
        cautions += warnings.about(half, [])
    return Audit(
        text=" ".join(_answer(rows, objective, scope, len(tasks), repeats)),
        objective=objective,
        tasks=len(tasks),
        setup=set_up_of(revisions[halves[0].name], halves[0]),
        parts=rows,
        checks=scope.uses,
        warnings=cautions,
    )


def render_audit(audit: Audit) -> Iterator[str]:
    yield from wrapped(audit.text)
    yield from ("", str(audit.setup), "")
    rows = [["part", "tokens", f"change in {audit.objective}", "interval", "finding", "trimmed files"]]
    for row in audit.parts:
        measure = row.measures[audit.objective]
        change = words.change(measure)
        interval = words.interval(measure)
        advice = "keep it" if row.kept else "cut it"
        rows.append([row.name, f"{row.tokens:,}", change, interval, row.finding, advice])
    yield from columns(rows)
    for row in audit.parts:
        if also := also_proven(row, audit):
            yield from wrapped(f"{row.name}: {also}")
    level = words.level(audit.parts[0].measures[audit.objective].confidence)
    method = (
        f"Tokens are estimated. Intervals are at {level}, so that all the parts share a 5% chance of a false verdict."
    )
    for paragraph in (f"{method} {CAVEAT}", *audit.warnings):
        yield ""
        yield from wrapped(paragraph)
    if audit.overlay:
        yield from ("", f"The trimmed files are in {audit.overlay}. Yours were not changed.")
    if audit.command:
        yield from ("", "Before you cut anything, confirm it:", f"  {audit.command}")


def verdict_in_words(measure: Measure) -> str:
    return {"better": "helps", "worse": "harms"}.get(measure.verdict, "no effect seen")


def also_proven(row: PartRow, audit: Audit) -> str:
    """Say what is proven of a part besides the objective, and what stands in the way of a verdict on that."""
    effects = []
    for name, measure in row.measures.items():
        if name != audit.objective and measure.verdict != "inconclusive":
            effects.append(f"{verdict_in_words(measure)} on {words.in_words(name, measure, audit.checks)}")
    sentences = []
    if effects:
        sentences.append(f"It {'; it '.join(effects)}.")
    note = row.measures[audit.objective].note
    if note:
        sentences.append(note)
    return " ".join(sentences)


def _gain(measure: Measure) -> float:
    if isinstance(measure, Ratio):
        return -math.log(measure.ratio or 1)
    if isinstance(measure, Rate):
        return measure.difference or 0
    return 0


def _answer(rows: Sequence[PartRow], objective: str, scope: CheckScope, tasks: int, repeats: int) -> Iterator[str]:
    helpful = [row for row in rows if row.finding == "helps"]
    harmful = [row for row in rows if row.finding == "harms"]
    likely = [row for row in rows if row.finding == "may help"]
    without_gain = [row for row in rows if row.finding == "no gain seen"]
    opening = f"Of {count(len(rows), 'part')}, tried on {count(tasks, 'task')},"
    if helpful:
        verb = "is" if len(helpful) == 1 else "are"
        evidence = _evidence(helpful, "better", objective, scope)
        yield f"{opening} {len(helpful)} {verb} proven to help: {evidence}."
    else:
        yield f"{opening} none is proven to help."
    if harmful:
        yield f"Proven to do harm: {_evidence(harmful, 'worse', objective, scope)}."
    if likely:
        yield f"Not proven, but likely enough to keep: {', '.join(row.name for row in likely)}."
    if without_gain:
        their_tokens = sum(row.tokens for row in without_gain)
        all_tokens = sum(row.tokens for row in rows)
        yield (
            f"No gain was seen from {count(len(without_gain), 'part')}, "
            f"with about {their_tokens:,} of the {all_tokens:,} tokens."
        )
        yield _what_could_be_missed(objective, tasks, repeats, stats.ALPHA / len(rows))


def _evidence(rows: Sequence[PartRow], verdict: str, objective: str, scope: CheckScope) -> str:
    """Name the first few parts, each with a measure that has this verdict. The objective is preferred."""
    phrases = []
    for row in rows[:MOST_NAMED]:
        candidates = (objective, *row.measures)
        name = next(name for name in candidates if row.measures[name].verdict == verdict)
        phrases.append(f"{row.name}, on {words.in_words(name, row.measures[name], scope.uses)}")
    if len(rows) > MOST_NAMED:
        phrases.append(f"and {len(rows) - MOST_NAMED} more")
    return "; ".join(phrases)


def _what_could_be_missed(objective: str, tasks: int, repeats: int, alpha: float) -> str:
    if not tasks:
        return _TOO_FEW
    smallest: float | None
    if objective in AMOUNTS:
        smallest = stats.smallest_saving(tasks, repeats, alpha)
        unit = "%"
    else:
        smallest = stats.smallest_effect(tasks, repeats, alpha)
        unit = " points"
    if not smallest:
        return _TOO_FEW
    return f"An effect under about {smallest * 100:.0f}{unit} could be missed."
