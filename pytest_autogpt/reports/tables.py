"""A report's figures as rows of text, for the terminal and for Markdown."""

from collections.abc import Sequence

from pytest_autogpt.analysis.comparison import Comparison
from pytest_autogpt.analysis.outcomes import Score
from pytest_autogpt.core.text import dollars, percent, points, seconds

Rows = list[list[str]]


def total_cost(score: Score) -> str:
    if score.cost_usd is None and score.known_cost_usd:
        return f">={dollars(score.known_cost_usd)}"
    return dollars(score.cost_usd)


def plain(scores: Sequence[Score]) -> Rows:
    """Return the main table: each variant's pass rate, time and cost."""
    rows = [["variant", "valid", "passed", "pass rate", "avg time", "cost"]]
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


def differences(comparisons: Sequence[Comparison]) -> Rows:
    first = comparisons[0]
    level = f"{round(100 * first.confidence, 1):g}% interval"
    rows = [[f"against {first.baseline}", "points", level, "wins", "losses", "verdict"]]
    for each in comparisons:
        interval = " to ".join(map(points, each.interval))
        rows.append([each.variant, points(each.difference), interval, str(each.wins), str(each.losses), each.verdict])
    return rows
