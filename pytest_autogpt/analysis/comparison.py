"""A variant against the baseline as the JSON has it, with a verdict on the tests and the sentence that says it."""

from collections import Counter
from dataclasses import dataclass, field

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.evidence import PROOF
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import Measure
from pytest_autogpt.core.records import Conclusion
from pytest_autogpt.core.text import count, percent, points


@dataclass(frozen=True, kw_only=True)
class Comparison:
    baseline: str
    variant: str
    verdict: Conclusion
    difference: float
    interval: stats.Interval
    confidence: float
    tasks: int
    wins: int
    losses: int
    cost_ratio: float | None
    """What one of its trials costs, against one of the baseline's."""
    tasks_needed: int | None
    summary: str
    advice: str
    """What it would take to decide an inconclusive comparison."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many tasks that both have are no pair, by the cause."""
    measures: dict[str, Measure] = field(default_factory=dict)


def compare(matchup: Matchup) -> Comparison:
    tests = matchup.measure("tests")
    cost = matchup.measure("cost")
    verdict: Conclusion = tests.verdict
    keeps_tests = matchup.evidence_against_loss("tests", stats.MARGIN) >= PROOF
    if verdict == "inconclusive" and cost.verdict == "better" and keeps_tests:
        verdict = "cheaper"
    is_open = verdict == "inconclusive"
    ratio = cost_ratio(cost) if cost.tasks == tests.tasks else None
    return Comparison(
        baseline=matchup.baseline.name,
        variant=matchup.variant.name,
        verdict=verdict,
        difference=tests.lead,
        interval=tests.interval or (-1.0, 1.0),
        confidence=1 - stats.ALPHA,
        tasks=tests.tasks,
        wins=tests.wins,
        losses=tests.losses,
        cost_ratio=ratio,
        tasks_needed=tests.tasks_needed if is_open else None,
        summary=_summary(matchup, verdict, ratio),
        advice=_advice(tests, matchup.repeats) if is_open else "",
        left_out=dict(Counter(unlike.cause for unlike in matchup.left_out.values())),
        measures=matchup.measures(),
    )


def cost_ratio(cost: Measure) -> float | None:
    """Return the ratio of the mean costs."""
    if cost.variant_value is None or cost.baseline_value is None:
        return None
    if cost.baseline_value:
        return cost.variant_value / cost.baseline_value
    if cost.variant_value:
        return None
    return 1.0


def cost_phrase(ratio: float | None) -> str:
    if ratio is None:
        return "and the costs cannot be compared"
    change = round(abs(ratio - 1) * 100)
    if not change:
        return "and costs the same"
    if ratio > 1:
        return f"and costs {change}% more"
    return f"and costs {change}% less"


def _summary(matchup: Matchup, verdict: Conclusion, ratio: float | None) -> str:
    tests = matchup.measure("tests")
    variant = matchup.variant.name
    baseline = matchup.baseline.name
    if not tests.interval:
        return f"{variant} cannot be compared with {baseline}."
    claim = f"is {verdict} than {baseline}"
    if verdict == "inconclusive":
        claim = f"is not proven to differ from {baseline} on tests"
    rates = f"{percent(tests.variant_value)} against {percent(tests.baseline_value)} of {count(tests.tasks, 'task')}"
    low, high = tests.interval
    spread = f"{points(tests.lead)} points; 95% interval {points(low)} to {points(high)}"
    return f"{variant} {claim}: it solves {rates} ({spread}), {cost_phrase(ratio)}."


def _advice(tests: Measure, repeats: int) -> str:
    if tests.ceiling:
        return "Both solve nearly every task, so these tasks cannot tell them apart on tests."
    if not tests.tasks_needed:
        return tests.note
    effect = max(abs(tests.lead), stats.MARGIN)
    advice = f"Proving a difference of {effect * 100:.0f} points would take about {tests.tasks_needed:,} tasks"
    advice += f", not {tests.tasks}."
    if repeats == 1:
        advice += " Repeats would lower that."
    return advice
