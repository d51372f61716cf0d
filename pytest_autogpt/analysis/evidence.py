"""Evidence that holds however often one looks.

Evidence is an e-value: where there is no gain, the chance that it ever reaches x is at most 1 / x. It is worked out
from each task's gain, and does not depend on their order. docs/comparing.md gives the method.
"""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from pytest_autogpt.analysis import stats

PROOF = 2 / stats.ALPHA
"""The evidence that a measure's verdict needs. Each of the two directions has half of the error rate."""
STAKES = (0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
"""The betting fractions of a rate's martingale. They start lower than the gate's, to find smaller gains in the end."""
PRECISION = 2.0
"""The precision (c squared) of the t-test's normal prior on a gain, which is counted in standard deviations."""
PADDING = 0.02
"""It is added to the log ratios' sum of squares, so that a tiny saving does not look certain for being steady."""

_LARGEST_LOG = math.log(1e12)


def of_rate(gains: Sequence[float], null: float = 0.0) -> float:
    """Return the evidence that the mean of `gains`, which lie between -1 and 1, is above `null`.

    It is the martingale of `martingales.MeanTest`, with fixed stakes.
    """
    return _against(_log_wealths(gains), len(gains), null)


def rate_interval(gains: Sequence[float]) -> stats.Interval:
    """Return the means that there is no proof against."""
    return _lower_bound(gains), -_lower_bound([-gain for gain in gains])


def of_ratio(logs: Sequence[float]) -> float:
    """Return the evidence that the mean of some log ratios is above zero."""
    if not logs:
        return 1.0
    return of_summary(len(logs), fmean(logs), stats.variance(logs))


def of_summary(size: int, mean: float, variance: float) -> float:
    """Return `of_ratio` for log ratios of this number, mean and variance.

    This is the scale-invariant t-test martingale of Wang and Ramdas, arXiv 2310.03722. It is two-sided, so one side
    gets twice its value. It assumes normal noise, so it is capped at what that many agreeing signs would prove.
    """
    if mean <= 0:
        return 0.0
    squares = size * (variance + mean**2) + PADDING
    explained = (size * mean) ** 2 / ((size + PRECISION) * squares)
    two_sided = math.log(PRECISION / (size + PRECISION)) / 2 - size / 2 * math.log1p(-explained)
    return math.exp(min(two_sided + math.log(2), size * math.log(2), _LARGEST_LOG))


def ratio_interval(logs: Sequence[float]) -> stats.Interval:
    """Return the mean log ratios that there is no proof against. It is `of_summary`, solved for the mean."""
    size = len(logs)
    if 2.0 ** min(size, 100) < PROOF:
        return -math.inf, math.inf
    weight = size + PRECISION
    unexplained = (stats.ALPHA**2 * PRECISION / weight) ** (1 / size)
    variance = stats.variance(logs) + PADDING / size
    radius = math.sqrt((1 - unexplained) * weight * variance / (unexplained * weight - PRECISION))
    return fmean(logs) - radius, fmean(logs) + radius


def _log_wealths(gains: Sequence[float]) -> list[float]:
    tally = sorted(Counter(gains).items())
    return [sum(times * math.log1p(stake * gain) for gain, times in tally) for stake in STAKES]


def _against(log_wealths: Sequence[float], size: int, null: float) -> float:
    total = 0.0
    for stake, log_wealth in zip(STAKES, log_wealths, strict=True):
        total += math.exp(min(log_wealth - size * math.log1p(stake * null), _LARGEST_LOG))
    return total / len(STAKES)


def _lower_bound(gains: Sequence[float]) -> float:
    log_wealths = _log_wealths(gains)
    rejected = -1.0
    possible = 1.0
    # The first cut is at zero, so the bound is never on the other side of zero from the verdict.
    for _ in range(24):
        middle = (rejected + possible) / 2
        if _against(log_wealths, len(gains), middle) >= PROOF:
            rejected = middle
        else:
            possible = middle
    if rejected > -1:
        return (rejected + possible) / 2
    return rejected
