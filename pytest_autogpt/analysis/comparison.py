"""Whether a variant beats the baseline, and the sentence that says so."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences
from pytest_autogpt.core.records import Conclusion
from pytest_autogpt.core.text import count, percent, points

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
    """What it would take to decide an inconclusive comparison."""


def compare(baseline: Outcomes, variant: Outcomes, tasks: Collection[str], comparisons: int = 1) -> Comparison:
    """Compare two variants on `tasks`. As many `comparisons` as are made at once share the 5% chance of error."""
    alpha = stats.ALPHA / comparisons
    differences = [variant.rate(task) - baseline.rate(task) for task in tasks]
    repeats = min(len(each.scored[task]) for each in (baseline, variant) for task in tasks)
    low, high = stats.paired_interval(differences, alpha, repeats)
    ratio = cost_ratio(baseline, variant, tasks)

    verdict, advice = _decide(baseline, variant, tasks, alpha, repeats)
    alike = [task for task in tasks if not grading_differences([*baseline.scored[task], *variant.scored[task]])]
    is_in_doubt = verdict != "inconclusive" and len(alike) < len(tasks)
    if is_in_doubt and (not alike or _decide(baseline, variant, alike, alpha, repeats)[0] != verdict):
        verdict = "inconclusive"
        advice = (
            "The lead rests on tasks on which the two were not graded alike. "
            f"Run `autogpt bench regrade {baseline.name} {variant.name}`."
        )

    needed = None
    if verdict == "inconclusive" and not advice:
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


def _decide(
    baseline: Outcomes, variant: Outcomes, tasks: Collection[str], alpha: float, repeats: int
) -> tuple[Conclusion, str]:
    """Return the verdict on `tasks`, and advice if only the leader's errors stand in the way of one."""
    low, high = stats.paired_interval([variant.rate(task) - baseline.rate(task) for task in tasks], alpha, repeats)
    claims: list[tuple[Conclusion, Outcomes, Outcomes, float]] = []
    if low > 0:
        claims.append(("better", variant, baseline, 0))
    if high < 0:
        claims.append(("worse", baseline, variant, 0))
    elif low > -MARGIN and _costs(baseline, variant, tasks, alpha)[1]:
        claims.append(("cheaper", variant, baseline, -MARGIN))
    if not claims:
        return "inconclusive", ""

    policy = ErrorPolicy([baseline, variant])
    for verdict, winner, loser, bar in claims:
        counted = {*tasks, *(task for task in winner.errored if task in loser.scored and task not in winner.scored)}
        worst = [policy.worst_rate(winner, task) - loser.rate(task) for task in counted]
        if stats.paired_interval(worst, alpha, repeats)[0] > bar:
            return verdict, ""
    leader = claims[0][1]
    cure = "Run it again to retry them."
    if any(policy.is_second_try(leader, trial) for trial in leader.trials):
        cure = "A retry does not undo an error that the agent left unexplained: mend its cause, and run with --fresh."
    return "inconclusive", f"The lead does not survive counting {leader.name}'s errors as failures. {cure}"


def cost_ratio(baseline: Outcomes, variant: Outcomes, tasks: Collection[str]) -> float | None:
    return _costs(baseline, variant, tasks, stats.ALPHA)[0]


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
