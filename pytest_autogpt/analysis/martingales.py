"""Test martingales for the mean of outcomes that lie between -1 and 1.

A test martingale starts at 1 and is multiplied by a betting factor after every outcome. Under the null hypothesis it is
a nonnegative supermartingale, so its value is an e-value. By Ville's inequality, the chance that it ever reaches
1/alpha is then at most alpha, however often one looks. The method is Waudby-Smith and Ramdas's, arXiv 2010.09686.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean

from pytest_autogpt.analysis import stats

STAKES = (0.5, 0.65, 0.8, 0.9, 0.99)
"""The betting fractions (lambda) that a martingale mixes with equal weights, since the best one is not known."""
LEAST_EFFECT = 0.03
"""The smallest mean that is worth further trials."""
POWER_Z = 0.84
"""The normal quantile for 80% power."""


class MeanTest:
    """Tests the null hypothesis that the outcomes' mean is at most `null_mean`."""

    def __init__(self, alpha: float, null_mean: float = 0.0) -> None:
        self.alpha = alpha
        self.null_mean = null_mean
        self.outcomes: list[float] = []
        self.e_value = 1.0
        self.is_rejected = False
        """Whether the e-value has ever reached 1/alpha."""
        self._stakes: list[Sequence[float]] = []
        self._components = [1.0] * len(STAKES)

    def add(self, outcome: float, stakes: Sequence[float] = STAKES) -> None:
        """Take in an outcome. The `stakes` must have been chosen before it was seen."""
        self.outcomes.append(outcome)
        self._stakes.append(stakes)
        self._components = [
            min(1e100, component * (1 + stake * outcome) / (1 + stake * self.null_mean))
            for component, stake in zip(self._components, stakes, strict=True)
        ]
        self.e_value = sum(self._components) / len(STAKES)
        self.is_rejected |= self.e_value * self.alpha >= 1

    def lower_bound(self) -> float:
        """Return the largest null mean that would have been rejected. It is valid wherever the test stopped."""
        low = -1.0
        high = 1.0
        for _ in range(24):
            other = MeanTest(self.alpha, null_mean=(low + high) / 2)
            for outcome, stakes in zip(self.outcomes, self._stakes, strict=True):
                other.add(outcome, stakes)
            if other.is_rejected:
                low = other.null_mean
            else:
                high = other.null_mean
        return low

    def could_reject(self, left: int, z: float, least: float = LEAST_EFFECT) -> bool:
        """Return whether `left` more outcomes could reject, if their mean is `z` standard errors above that so far."""
        # One pseudo-observation, so that a run of ties does not look certain.
        variance = stats.variance(self.outcomes) + 0.5 / len(self.outcomes)
        standard_error = math.sqrt(variance / len(self.outcomes))
        effect = fmean(self.outcomes) + z * standard_error - self.null_mean
        if effect < least:
            effect = 0
        # One more allowance for chance: half a standard deviation of what the outcomes left may add.
        return self.would_reject(left, effect, variance, luck=0.5)

    def would_reject(self, left: int, effect: float, variance: float, luck: float = -POWER_Z) -> bool:
        """Return whether `left` more outcomes would reject, if their mean is `effect` above the null's.

        `luck` is how many standard deviations their evidence lies above its mean.
        """
        growth, spread = _growth(effect, variance)
        log_so_far = math.log(max(self.e_value, 1e-300))
        log_e_value = log_so_far + left * growth + luck * spread * math.sqrt(left)
        return self.is_rejected or log_e_value >= -math.log(self.alpha)


@cache
def fewest_outcomes(alpha: float) -> int:
    """Return how many outcomes the test needs if every one is the largest."""
    test = MeanTest(alpha)
    while not test.is_rejected:
        test.add(1)
    return len(test.outcomes)


@cache
def outcomes_needed(effect: float, variance: float, alpha: float) -> int:
    """Return roughly how many outcomes it takes to detect a mean of `effect` with 80% power."""
    test = MeanTest(alpha)
    size = fewest_outcomes(alpha)
    while not test.would_reject(size, max(effect, 0.01), variance):
        size = max(size + 1, int(size * 1.02))
    return size


def _growth(effect: float, variance: float) -> tuple[float, float]:
    """Return the mean and standard deviation of what an outcome adds to the log e-value, at the best stake."""
    if effect <= 0:
        return 0.0, 0.0
    stake = min(max(STAKES), effect / (variance + effect**2))
    mean = min(1.0, effect)
    deviation = math.sqrt(variance)
    low = math.log1p(stake * max(-1.0, mean - deviation))
    high = math.log1p(stake * max(-1.0, mean + deviation))
    return (low + high) / 2, (high - low) / 2
