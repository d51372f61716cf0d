"""Deciding whether two variants differ in a rate, by the error policy and on trials that were graded alike."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.error_policy import ErrorPolicy
from pytest_autogpt.analysis.outcomes import Outcomes, grading_differences
from pytest_autogpt.core.records import Conclusion


@dataclass(frozen=True, kw_only=True)
class RateDifference:
    differences: list[float]
    repeats: int
    interval: stats.Interval
    verdict: Conclusion
    obstacle: str
    """What stands in the way of a verdict that the interval alone would give, and the remedy."""

    @property
    def mean(self) -> float:
        return round(fmean(self.differences), 9)

    def tasks_needed(self, alpha: float) -> int:
        """Return how many tasks in all would prove the observed difference, or `MARGIN` if that is larger."""
        size = len(self.differences)
        noise = stats.variance(self.differences) if size >= 20 else stats.USUAL_NOISE / self.repeats
        return max(stats.tasks_needed(max(abs(self.mean), stats.MARGIN), noise, self.repeats, alpha), size + 1)


def compare_rates(
    baseline: Outcomes,
    variant: Outcomes,
    tasks: Collection[str],
    alpha: float,
    is_cheaper: Callable[[Collection[str]], bool] = lambda tasks: False,
) -> RateDifference:
    """`is_cheaper` says whether the variant is proven to cost less on some tasks. It allows the verdict `cheaper`."""
    repeats = min(len(each.scored[task]) for each in (baseline, variant) for task in tasks)
    differences = {task: variant.rate(task) - baseline.rate(task) for task in tasks}

    def interval_on(tasks: Collection[str]) -> stats.Interval:
        return stats.paired_interval([differences[task] for task in tasks], alpha, repeats)

    def decide(tasks: Collection[str], low: float, high: float) -> tuple[Conclusion, str]:
        claims: list[tuple[Conclusion, Outcomes, Outcomes, float]] = []
        if low > 0:
            claims.append(("better", variant, baseline, 0))
        if high < 0:
            claims.append(("worse", baseline, variant, 0))
        elif low > -stats.MARGIN and is_cheaper(tasks):
            claims.append(("cheaper", variant, baseline, -stats.MARGIN))
        if not claims:
            return "inconclusive", ""
        policy = ErrorPolicy([baseline, variant])
        for verdict, winner, loser, bar in claims:
            if stats.paired_interval(policy.worst_differences(winner, loser, tasks), alpha, repeats)[0] > bar:
                return verdict, ""
        return "inconclusive", _errors_in_the_way(policy, claims[0][1])

    interval = interval_on(tasks)
    verdict, obstacle = decide(tasks, *interval)
    if verdict != "inconclusive":
        alike = [task for task in tasks if not grading_differences([*baseline.scored[task], *variant.scored[task]])]
        if len(alike) < len(tasks) and (not alike or decide(alike, *interval_on(alike))[0] != verdict):
            verdict = "inconclusive"
            obstacle = (
                "The lead rests on tasks on which the two were not graded alike. "
                f"Run `autogpt bench regrade {baseline.name} {variant.name}`."
            )
    return RateDifference(
        differences=list(differences.values()),
        repeats=repeats,
        interval=interval,
        verdict=verdict,
        obstacle=obstacle,
    )


def _errors_in_the_way(policy: ErrorPolicy, leader: Outcomes) -> str:
    remedy = "Run it again to retry them."
    if any(map(leader.is_in_doubt, leader.trials)):
        return f"The lead does not survive counting as failures {leader.name}'s errors, and its unchecked patches."
    if any(policy.is_second_try(leader, trial) for trial in leader.trials):
        remedy = "A retry does not undo an error that the agent left unexplained: fix its cause, and run with --fresh."
    return f"The lead does not survive counting {leader.name}'s errors as failures. {remedy}"
