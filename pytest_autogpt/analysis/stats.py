"""Plain statistics: a pass rate's interval, and the t interval by which the gate checks a saving's total."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean

ALPHA = 0.05
MARGIN = 0.10
"""How much lower a `cheaper` variant's pass rate may be. Also the least difference worth planning for."""

Interval = tuple[float, float]


@cache
def t_quantile(alpha: float, df: int) -> float:
    """Return the two-sided critical value of Student's t. Beyond 1,000 degrees of freedom it barely changes."""
    if df > 1000:
        return t_quantile(alpha, 1000)
    low = 0.0
    high = math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        if _t_within(angle, df) < 1 - alpha:
            low = angle
        else:
            high = angle
    return math.sqrt(df) * math.tan(high)


def _t_within(angle: float, df: int) -> float:
    """Return P(|T| < sqrt(df) tan(angle)), by the finite series that holds for whole degrees of freedom."""
    odd = df % 2
    cosine = math.cos(angle)
    term = cosine if odd else 1.0
    total = 0.0
    for power in range(odd, df - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    if odd:
        return 2 / math.pi * (angle + math.sin(angle) * total)
    return math.sin(angle) * total


def rate_interval(solved: float, tasks: int, alpha: float = ALPHA) -> Interval:
    """Return Wilson's interval for a pass rate, with continuity correction.

    Averaged repeats vary less than single trials, so the interval holds for them too.
    """
    z = NormalDist().inv_cdf(1 - alpha / 2)

    def lower(successes: float) -> float:
        k = max(0.0, successes - 0.5)
        spread = z * math.sqrt(k * (tasks - k) / tasks + z * z / 4)
        return max(0.0, (k + z * z / 2 - spread) / (tasks + z * z))

    return lower(solved), 1 - lower(tasks - solved)


def mean_interval(values: Sequence[float], alpha: float = ALPHA) -> Interval:
    if len(values) < 2:
        return -math.inf, math.inf
    df = len(values) - 1
    margin = t_quantile(alpha, df) * math.sqrt(variance(values) / df)
    return fmean(values) - margin, fmean(values) + margin


def variance(values: Sequence[float]) -> float:
    """Return the population variance. The standard library's works in exact fractions, a hundred times slower."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / len(values)


def pass_at_k(trials: int, passed: int, k: int) -> float:
    """Return the chance that k of these trials, drawn at random, include a pass."""
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)
