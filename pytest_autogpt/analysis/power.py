"""How many tasks it takes to prove a gain, and what gain some tasks could prove, four times in five."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

from pytest_autogpt.analysis import evidence
from pytest_autogpt.analysis.martingales import POWER_Z
from pytest_autogpt.analysis.measures import AMOUNTS

USUAL_LOG_VARIANCE = 2 * 0.25**2
"""The variance of the log of a ratio between two runs of one agent on one task, in cost."""
USUAL_NOISE = 0.26
"""The chance that two runs of one agent disagree on a task, when most tasks are either easy or hard for it."""
MOST_TASKS = 100_000
LARGE_EFFECT = 0.4
SMALL_EFFECT = 0.15
"""The gains in a rate, or shares saved, that a plan prices."""
LARGEST_LIKELY = 0.6
"""Tasks that could prove only a larger effect than this are too few to be worth buying."""

_LUCK = 0.8 * POWER_Z
"""How many standard errors the gain may fall short. Looking after every task gives more chances than one look."""
_BEST_LOGS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


@cache
def fewest_tasks(measure: str, proof: float) -> int:
    """Return how many tasks a proof takes if one variant wins them all."""
    tasks = 1
    while best_evidence(measure, [], tasks) < proof:
        tasks += 1
    return tasks


def best_evidence(measure: str, gains: Sequence[float], left: int) -> float:
    """Return the evidence that there would be if `left` more tasks went as well as they could."""
    if measure not in AMOUNTS:
        return evidence.of_rate([*gains, *[1.0] * left])
    if not left:
        return evidence.of_ratio(gains)
    # The largest saving is not the best, since it also adds to the variance.
    return max(evidence.of_ratio([*gains, *[saving] * left]) for saving in _BEST_LOGS)


def usual_noise(measure: str, repeats: int) -> float:
    """Return the variance that a task's gain usually has."""
    if measure in AMOUNTS:
        return USUAL_LOG_VARIANCE / repeats
    return USUAL_NOISE / repeats


def tasks_needed(measure: str, effect: float, noise: float, proof: float) -> int:
    """Return how many tasks prove `effect`: a gain in a rate, or the share of an amount that is saved."""
    sizes = range(fewest_tasks(measure, proof), MOST_TASKS)
    return sizes.start + bisect_left(sizes, True, key=lambda tasks: _is_proven(measure, effect, noise, tasks, proof))


def smallest_effect(measure: str, tasks: int, repeats: int, proof: float) -> float | None:
    """Return the smallest effect that this many tasks would prove, or None if none is large enough."""
    if tasks < fewest_tasks(measure, proof):
        return None
    for hundredths in range(1, 101):
        if _is_proven(measure, hundredths / 100, usual_noise(measure, repeats), tasks, proof):
            return hundredths / 100
    return None


def _is_proven(measure: str, effect: float, noise: float, tasks: int, proof: float) -> bool:
    if measure in AMOUNTS:
        saving = -math.log(1 - min(effect, 0.99))
        return evidence.of_summary(tasks, saving - _LUCK * math.sqrt(noise / tasks), noise) >= proof
    # The gains are taken for wins, ties and losses of one size, which is as small as their mean and variance allow.
    variance = min(noise, 1 - effect**2)
    step = min(1.0, effect + variance / effect)
    untied = min(1.0, (variance + effect**2) / step**2)
    lead = (effect - _LUCK * math.sqrt(variance / tasks)) / step
    wins = tasks * (untied + lead) / 2
    losses = tasks * (untied - lead) / 2
    logs = [wins * math.log1p(stake * step) + losses * math.log1p(-stake * step) for stake in evidence.STAKES]
    return sum(math.exp(min(log, 100)) for log in logs) / len(logs) >= proof
