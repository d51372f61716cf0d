"""Whether a variant beats the baseline on the tests, and the sentence that says so."""

from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.measures import Measure
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.rates import compare_rates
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
    measures: dict[str, Measure] = field(default_factory=dict)


def compare(baseline: Outcomes, variant: Outcomes, tasks: Collection[str], comparisons: int = 1) -> Comparison:
    """Compare two variants on `tasks`. As many `comparisons` as are made at once share the 5% chance of error."""
    alpha = stats.ALPHA / comparisons
    ratio, is_cheaper = _costs(baseline, variant, tasks, alpha)
    found = compare_rates(
        baseline,
        variant,
        tasks,
        alpha,
        lambda some: is_cheaper if some == tasks else _costs(baseline, variant, some, alpha)[1],
    )
    differences, (low, high), verdict = found.differences, found.interval, found.verdict
    needed, advice = None, found.obstacle
    if verdict == "inconclusive" and not advice:
        effect, needed = max(abs(found.mean), stats.MARGIN), found.tasks_needed(alpha)
        advice = (
            f"Proving a difference of {effect * 100:.0f} points would take about {needed:,} tasks, not {len(tasks)}."
        )
        advice += " Repeats would lower that." if found.repeats == 1 else ""

    rates = " against ".join(percent(fmean(map(each.rate, tasks))) for each in (variant, baseline))
    evidence = (
        f"it solves {rates} of {count(len(tasks), 'task')} ({points(fmean(differences))} points; "
        f"{round(100 - 100 * alpha, 1):g}% interval {points(low)} to {points(high)}), {cost_phrase(ratio)}"
    )
    claim = "is not proven to differ from" if verdict == "inconclusive" else f"is {verdict} than"
    on = " on tests" if verdict == "inconclusive" else ""
    return Comparison(
        baseline=baseline.name,
        variant=variant.name,
        verdict=verdict,
        difference=found.mean,
        interval=(low, high),
        confidence=1 - alpha,
        tasks=len(tasks),
        wins=sum(each > 0 for each in differences),
        losses=sum(each < 0 for each in differences),
        cost_ratio=ratio,
        tasks_needed=needed,
        summary=f"{variant.name} {claim} {baseline.name}{on}: {evidence}.",
        advice=advice,
    )


def _costs(baseline: Outcomes, variant: Outcomes, tasks: Collection[str], alpha: float) -> tuple[float | None, bool]:
    """Return the ratio of mean costs, and whether the variant's is proven lower."""
    old_total, new_total, savings = 0.0, 0.0, []
    for task in tasks:
        old, new = baseline.cost(task), variant.cost(task)
        if old is None or new is None:
            return None, False
        old_total += old + baseline.waste(task)
        new_total += new + variant.waste(task)
        # The baseline's errors may have been an outage's fault, so only the variant is charged for its own.
        savings.append(round(old - new - variant.waste(task), 9))
    ratio = new_total / old_total if old_total else None if new_total else 1.0
    return ratio, stats.mean_interval(savings, alpha)[0] > 0


def cost_phrase(ratio: float | None) -> str:
    if ratio is None:
        return "and the costs cannot be compared"
    change = round(abs(ratio - 1) * 100)
    return f"and costs {change}% {'more' if ratio > 1 else 'less'}" if change else "and costs the same"
