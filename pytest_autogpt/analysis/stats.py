"""Intervals for pass rates and their differences. docs/comparing.md gives the method and its error rates."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean

ALPHA = 0.05
POWER = 0.8
MARGIN = 0.10
"""How much lower a `cheaper` variant's pass rate may be. Also the least difference worth planning for."""
USUAL_LOG_VARIANCE = 2 * 0.25**2
"""The variance of the log of a ratio between two runs of one agent on one task, in cost."""
USUAL_NOISE = 0.26
"""The chance that two runs of one agent disagree on a task, when most tasks are either easy or hard for it."""

_PADDING = 2 * USUAL_LOG_VARIANCE

Interval = tuple[float, float]


@cache
def t_quantile(alpha: float, df: int) -> float:
    """Return the two-sided critical value of Student's t. Beyond 1,000 degrees of freedom it barely changes."""
    if df > 1000:
        return t_quantile(alpha, 1000)
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_within(angle, df) < 1 - alpha else (low, angle)
    return math.sqrt(df) * math.tan(high)


def _t_within(angle: float, df: int) -> float:
    """Return P(|T| < sqrt(df) tan(angle)), by the finite series that holds for whole degrees of freedom."""
    odd, cosine = df % 2, math.cos(angle)
    term, total = cosine if odd else 1.0, 0.0
    for power in range(odd, df - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total


def rate_interval(solved: float, tasks: int, alpha: float = ALPHA) -> Interval:
    """Return Wilson's interval for a pass rate, with continuity correction.

    Averaged repeats vary less than single trials, so the interval holds for them too.
    """
    z = NormalDist().inv_cdf(1 - alpha / 2)

    def lower(successes: float) -> float:
        k = max(0.0, successes - 0.5)
        return max(0.0, (k + z * z / 2 - z * math.sqrt(k * (tasks - k) / tasks + z * z / 4)) / (tasks + z * z))

    return lower(solved), 1 - lower(tasks - solved)


def paired_interval(differences: Sequence[float], alpha: float = ALPHA, repeats: int = 1) -> Interval:
    """Return a confidence interval for the mean of per-task differences in pass rate.

    It is a t interval after adding one win and one loss, as Bonett and Price do for paired proportions: a few tasks
    that all agree must not look certain. A continuity correction of half a step is added on each side, because the
    sum moves in steps; those are twice as long when no task is a tie.
    """
    padded = [*differences, 1.0, -1.0]
    low, high = mean_interval(padded, alpha)
    correction = _half_step(fmean(each != 0 for each in differences), repeats) / len(padded)
    observed = fmean(differences)
    return max(-1.0, min(low - correction, observed)), min(1.0, max(high + correction, observed))


def log_ratio_interval(logs: Sequence[float], alpha: float = ALPHA) -> Interval:
    """Return a confidence interval for the mean of per-task log ratios.

    It is a t interval whose sum of squares has two usual tasks' added, so that equal ratios do not look certain. It
    holds zero until there are enough tasks for a sign test to reach `alpha`, however alike they are.
    """
    size, mean = len(logs), fmean(logs)
    if size < 2:
        return -math.inf, math.inf
    margin = t_quantile(alpha, size - 1) * math.sqrt((size * variance(logs) + _PADDING) / (size - 1) / size)
    low, high = mean - margin, mean + margin
    return (low, high) if size >= _fewest_signs(alpha) else (min(low, 0), max(high, 0))


def tasks_for_log_ratio(effect: float, noise: float, alpha: float = ALPHA) -> int:
    """Return how many tasks it takes to detect a mean log ratio with `POWER`. `noise` is the variance of the logs."""
    tasks, z = _fewest_signs(alpha), NormalDist().inv_cdf(POWER)
    while abs(effect) * math.sqrt(tasks) < (t_quantile(alpha, tasks - 1) + z) * math.sqrt(noise + _PADDING / tasks):
        tasks = max(tasks + 1, int(tasks * 1.05))
    return tasks


def smallest_saving(tasks: int, repeats: int, alpha: float = ALPHA) -> float | None:
    """Return the smallest share saved that a comparison would detect with `POWER`, or None if no saving is enough."""
    savings = (points / 100 for points in range(1, 100))
    noise = USUAL_LOG_VARIANCE / repeats
    return next((each for each in savings if tasks_for_log_ratio(math.log(1 - each), noise, alpha) <= tasks), None)


def _fewest_signs(alpha: float) -> int:
    return math.ceil(math.log2(2 / alpha))


def _half_step(untied: float, repeats: int) -> float:
    return (1 + untied) / 2 / repeats


def mean_interval(values: Sequence[float], alpha: float = ALPHA) -> Interval:
    if len(values) < 2:
        return -math.inf, math.inf
    margin = t_quantile(alpha, len(values) - 1) * math.sqrt(variance(values) / (len(values) - 1))
    return fmean(values) - margin, fmean(values) + margin


def variance(values: Sequence[float]) -> float:
    """Return the population variance. The standard library's works in exact fractions, a hundred times slower."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / len(values)


def pass_at_k(trials: int, passed: int, k: int) -> float:
    """Return the chance that k of these trials, drawn at random, include a pass."""
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)


def smallest_effect(tasks: int, repeats: int, alpha: float = ALPHA) -> float | None:
    """Return the smallest true gain that a comparison would detect with `POWER`, or None if no gain is enough."""
    effects = (points / 100 for points in range(1, 101))
    return next((each for each in effects if _detects(each, USUAL_NOISE / repeats, tasks, repeats, alpha)), None)


def tasks_needed(effect: float, noise: float, repeats: int, alpha: float = ALPHA) -> int:
    """Return how many tasks it takes to detect `effect` with `POWER`. `noise` is the variance of the differences."""
    tasks = 2
    while not _detects(abs(effect), noise, tasks, repeats, alpha):
        tasks = max(tasks + 1, int(tasks * 1.05))
    return tasks


def _detects(effect: float, noise: float, tasks: int, repeats: int, alpha: float) -> bool:
    """Return whether a comparison on this many tasks has at least `POWER` to detect `effect`."""
    # Differences move in steps, which sets a floor under their variance; their range sets a ceiling.
    var = min(max(noise, effect * (1 / repeats - effect)), 1 - effect**2)
    size, total = tasks + 2, tasks * effect
    spread = math.sqrt((tasks * (var + effect**2) + 2 - total**2 / size) * size / (size - 1))
    power_margin = NormalDist().inv_cdf(POWER) * math.sqrt(tasks * var)
    return total - power_margin > t_quantile(alpha, size - 1) * spread + _half_step(min(1, var + effect**2), repeats)
