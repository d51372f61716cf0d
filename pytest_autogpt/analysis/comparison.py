"""Whether a variant beats the baseline, and the sentence that says so."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.records import Conclusion, Revision
from pytest_autogpt.core.text import count, percent, points
from pytest_autogpt.store import Store

MARGIN = 0.10
"""How much lower a cheaper variant's pass rate may be. Also the least difference worth planning for."""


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
    """For an inconclusive one, what it would take to decide."""


def compare(baseline: Outcomes, variant: Outcomes, tasks: Collection[str], comparisons: int = 1) -> Comparison:
    """`comparisons` is how many are made at once. They share the 5% chance of a false verdict."""
    alpha = stats.ALPHA / comparisons
    differences = [variant.rate(task) - baseline.rate(task) for task in tasks]
    repeats = min(len(each.scored[task]) for each in (baseline, variant) for task in tasks)
    low, high = stats.paired_interval(differences, alpha, repeats)
    ratio, proven_cheaper = _costs(baseline, variant, tasks, alpha)

    def survives(winner: Outcomes, loser: Outcomes, bar: float) -> bool:
        """Errors may not be random: an agent that crashes on hard tasks must not win by that."""
        errored = {*tasks, *(task for task in winner.errored if task in loser.scored)}
        worst = [winner.rate_with_errors(task) - loser.rate(task) for task in errored]
        return stats.paired_interval(worst, alpha, repeats)[0] > bar

    leader, other = (baseline, variant) if high < 0 else (variant, baseline)
    differs, saves = low > 0 or high < 0, proven_cheaper and low > -MARGIN and high >= 0
    verdict: Conclusion = "inconclusive"
    if differs and survives(leader, other, 0):
        verdict = "better" if low > 0 else "worse"
    elif saves and survives(variant, baseline, -MARGIN):
        verdict = "cheaper"

    needed, advice = None, ""
    if verdict == "inconclusive" and (differs or saves):
        advice = f"The lead does not survive counting {leader.name}'s errors as failures. Run it again to retry them."
    elif verdict == "inconclusive":
        effect = max(abs(fmean(differences)), MARGIN)
        noise = stats.variance(differences) if len(tasks) >= 20 else stats.USUAL_NOISE / repeats
        needed = max(stats.tasks_needed(effect, noise, repeats, alpha), len(tasks) + 1)
        advice = (
            f"Proving a difference of {effect * 100:.0f} points would take about {needed:,} tasks, not {len(tasks)}."
        )
        advice += " Repeats would lower that." if repeats == 1 else ""

    rates = " against ".join(percent(fmean(map(each.rate, tasks))) for each in (variant, baseline))
    evidence = (
        f"it solves {rates} of {count(len(tasks), 'task')} ({points(fmean(differences))} points; "
        f"{round(100 - 100 * alpha, 1):g}% interval {points(low)} to {points(high)}), {cost_phrase(ratio)}"
    )
    claim = "is not proven to differ from" if verdict == "inconclusive" else f"is {verdict} than"
    return Comparison(
        baseline=baseline.name,
        variant=variant.name,
        verdict=verdict,
        difference=round(fmean(differences), 9),
        interval=(low, high),
        confidence=1 - alpha,
        tasks=len(tasks),
        wins=sum(each > 0 for each in differences),
        losses=sum(each < 0 for each in differences),
        cost_ratio=ratio,
        tasks_needed=needed,
        summary=f"{variant.name} {claim} {baseline.name}: {evidence}.",
        advice=advice,
    )


def cost_ratio(baseline: Outcomes, variant: Outcomes, tasks: Collection[str]) -> float | None:
    return _costs(baseline, variant, tasks, stats.ALPHA)[0]


def usual_cost(revision: Revision, store: Store) -> float | None:
    """What a trial has lately cost with this agent and model."""
    alike = [each for each in store.revisions() if not {"agent", "model"}.intersection(revision.differences(each))]
    runs = [trial.run for each in alike[-3:] for trial in store.trials(each.id) if trial.scored]
    costs = [run.cost_usd for run in runs if run and run.cost_usd is not None]
    return fmean(costs) if costs else None


def _costs(baseline: Outcomes, variant: Outcomes, tasks: Collection[str], alpha: float) -> tuple[float | None, bool]:
    """The ratio of mean costs, and whether the variant's is proven lower."""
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
