"""A report's figures as rows of text, for the terminal and for Markdown."""

from collections.abc import Sequence

from pytest_autogpt.analysis.comparison import Comparison
from pytest_autogpt.analysis.measures import CHECK
from pytest_autogpt.analysis.outcomes import Score
from pytest_autogpt.core.text import dollars, percent, seconds
from pytest_autogpt.reports import measures as words
from pytest_autogpt.reports.report import Report

Rows = list[list[str]]


def total_cost(score: Score) -> str:
    if score.cost_usd is None and score.known_cost_usd:
        return f">={dollars(score.known_cost_usd)}"
    return dollars(score.cost_usd)


def plain(scores: Sequence[Score]) -> Rows:
    """Return the main table: each variant's pass rate, time and cost."""
    rows = [["variant", "valid", "passed", "pass rate", "agent's avg time", "cost"]]
    for each in scores:
        passed = f"{round(each.passed, 1):g}"
        rows.append(
            [each.name, str(each.valid), passed, percent(each.pass_rate), seconds(each.avg_time_s), total_cost(each)]
        )
    return rows


def details(scores: Sequence[Score]) -> Rows:
    repeated = any(each.k > 1 for each in scores)
    rows = [["variant", "95% interval", "errors", "cost per solved", "tokens per trial", *["pass@k"] * repeated]]
    for each in scores:
        interval = " to ".join(map(percent, each.interval)) if each.interval else "-"
        per_solved = dollars(each.cost_per_solved_usd) if each.passed else "-"
        tokens = "-" if each.avg_tokens is None else f"{each.avg_tokens:,.0f}"
        at_k = f"{percent(each.pass_at_k)} (k={each.k})" if each.k > 1 else "-"
        rows.append([each.name, interval, str(each.errors), per_solved, tokens, *[at_k] * repeated])
    return rows


def measures(comparison: Comparison, report: Report) -> Rows:
    """Return one comparison's measures, with the objective first. Those that are missing have no row."""
    rows = [["measure", comparison.baseline, comparison.variant, "change", "interval", "level", "tasks", "verdict"]]
    for name, each in sorted(comparison.measures.items(), key=lambda item: item[0] != report.objective):
        if not each.missing:
            title = words.label(name, report.checks) + " (objective)" * (name == report.objective)
            values = (words.value(name, figure) for figure in (each.baseline_value, each.variant_value))
            spread = words.change(each), words.interval(each), words.level(each.confidence)
            rows.append([title, *values, *spread, str(each.tasks), each.verdict])
    return rows


def measure_notes(comparison: Comparison) -> list[str]:
    """Return why each measure that has no row is missing, and what stands in the way of a verdict on others."""
    return [
        f"{name}{' is missing' if each.missing else ''}: {each.note[0].lower()}{each.note[1:]}"
        for name, each in comparison.measures.items()
        if each.note
    ]


def checks(report: Report) -> Rows:
    """Return how many tasks each variant passes each check on, of those where it counts."""
    rows = [["check", *(each.name for each in report.variants), "not counted", "broken"]]
    for name, use in report.checks.items():
        tallies = (each.checks[name] for each in report.variants)
        cells = (f"{round(tally.passed, 1):g} of {tally.tasks}" for tally in tallies)
        rows.append(
            [words.label(CHECK + name, report.checks).removeprefix(CHECK), *cells, str(use.excused), str(use.broken)]
        )
    return rows


def sources(report: Report) -> Rows:
    """Return each source's pass rates, and each variant's change in the objective there."""
    others = [each.variant for each in report.comparisons]
    names = list(report.sources[0].pass_rates)
    rows = [
        ["source", "tasks", *(f"{name} solves" for name in names), *(f"{name}: {report.objective}" for name in others)]
    ]
    for each in report.sources:
        found = (each.comparisons.get(name) for name in others)
        changes = (f"{words.change(m)} ({words.interval(m)}), {m.verdict}" if m else "-" for m in found)
        rows.append([each.name, str(each.tasks), *(percent(each.pass_rates[name]) for name in names), *changes])
    return rows
