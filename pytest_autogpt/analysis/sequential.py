"""The sequential test that a skill must pass. docs/evolving.md gives the method.

Each claim (better, worse, no worse, cheaper) has a test martingale, which starts at 1 and is multiplied by a betting
factor after every task. If the claim is false it is a nonnegative supermartingale, so its value is an e-value. By
Ville's inequality, the chance that it ever reaches 1/alpha is then at most alpha, however often one looks. The test
also stops for futility, which costs some power but cannot add a false positive.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.stats import MARGIN
from pytest_autogpt.core.records import Conclusion

STAKES = (0.5, 0.65, 0.8, 0.9, 0.99)
"""The betting fractions (lambda) that each test martingale mixes, with equal weights."""
COST_SHARE = 0.1
"""The fraction of an attempt's alpha that is spent on the claim "it costs less". Costs vary little, so it is small."""
SAVING_REPEATS = 8
"""The repeats per task once a skill looks cheaper.

Two repeats are too noisy to prove non-inferiority: that the skill loses under 10 points.
"""
SAVING_STAKE = 0.97
"""The betting fraction that replaces all of `STAKES`, for the pass rate, while a skill looks cheaper."""
FULL_SAVING = 0.3
"""The log cost ratio that counts as the largest outcome, 1. A saving of a few percent adds almost no evidence."""
LEAST_GAIN, LEAST_SAVING = 0.03, 0.2
"""The smallest gain in pass rate, and the smallest saving as a log cost ratio, that are worth further trials."""
PROMISING_E_VALUE = 20
"""The e-value for "it costs less" from which tasks get `SAVING_REPEATS`."""
FIRST_LOOK = 10
"""The number of tasks from which the test may stop for futility."""
FUTILITY_Z = 1.75
"""The test goes on while an effect this many standard errors above the estimate could be proven on the tasks left."""


def error_share(attempt: int) -> float:
    """Return the alpha that the attempt with this number may spend. The shares of all attempts add up to 5%."""
    return stats.ALPHA / (attempt * (attempt + 1))


@dataclass(frozen=True, kw_only=True)
class Pair:
    """One task's paired difference: the pass rate with the skill, minus the pass rate without it."""

    least: float
    """The difference when trials with the skill that ended in an error count as failures."""
    most: float
    """The difference when trials without the skill that ended in an error count as failures."""
    costs: tuple[float, float] | None = None
    """A trial's mean cost without the skill, and with it."""


class Gate:
    """The sequential test. It takes tasks in an order that was fixed beforehand, until it has a verdict."""

    def __init__(self, *, alpha: float, tasks: int, repeats: int, weigh_costs: bool = True) -> None:
        self.alpha, self.tasks = alpha, tasks
        self.pairs: list[Pair] = []
        self.verdict: Conclusion | None = None
        self._repeats, self._weigh_costs = repeats, weigh_costs
        self._stakes: list[Sequence[float]] = []
        self._savings: list[float] = []
        self._better, self._no_worse, self._worse, self._cheaper = (_TestMartingale() for _ in range(4))
        self._threshold = _threshold(alpha)

    @property
    def repeats(self) -> int:
        """The number of repeats for the next task. It is predictable: it depends only on the tasks before."""
        return max(self._repeats, SAVING_REPEATS) if self._looks_cheaper() else self._repeats

    def add(self, pair: Pair) -> None:
        stakes = [SAVING_STAKE] * len(STAKES) if self._looks_cheaper() else STAKES
        self.pairs.append(pair)
        self._stakes.append(stakes)
        self._better.update(stakes, pair.least)
        # Non-inferiority: the same betting fractions against a lower null mean. Its e-value is never below that of
        # "better", so the two claims can share one alpha.
        self._no_worse.update(stakes, pair.least, null_mean=-MARGIN)
        self._worse.update(stakes, -pair.most)
        if pair.costs:
            self._savings.append(_saving(*pair.costs))
            self._cheaper.update(STAKES, max(-1.0, min(1.0, self._savings[-1] / FULL_SAVING)))
        self.verdict = self._decide()

    def interval(self) -> stats.Interval:
        """Return the effects that the same test martingales do not reject.

        This is a confidence sequence, so it is valid wherever the test stopped.
        """
        least, most = [pair.least for pair in self.pairs], [-pair.most for pair in self.pairs]
        return self._bound(least), -self._bound(most)

    def _decide(self) -> Conclusion | None:
        if self._better.e_value >= self._threshold:
            return "better"
        if self._worse.e_value >= self._threshold:
            return "worse"
        if self._no_worse.e_value >= self._threshold and self._costs_less():
            return "cheaper"
        if len(self.pairs) == self.tasks or (len(self.pairs) >= FIRST_LOOK and self._is_futile()):
            return "inconclusive"
        return None

    def _costs_known(self) -> bool:
        # A task that an error left without costs is passed over; an agent that seldom reports them is not.
        return self._weigh_costs and len(self._savings) >= max(1, 0.9 * len(self.pairs))

    def _looks_cheaper(self) -> bool:
        """Return whether a saving is likely, and the tasks left could still prove non-inferiority."""
        # With too few tasks, even a tie on every one could not show that the pass rate holds.
        at_best = self._no_worse.e_value / (1 - MARGIN * SAVING_STAKE) ** min(self.tasks - len(self.pairs), 1000)
        return self._costs_known() and self._cheaper.e_value >= PROMISING_E_VALUE and at_best >= self._threshold

    def _costs_less(self) -> bool:
        """Return whether the skill is proven cheaper on the typical task, and also in mean dollars.

        A few expensive tasks could reverse the second without changing the first.
        """
        if not self._costs_known() or self._cheaper.e_value < 1 / (COST_SHARE * self.alpha):
            return False
        return stats.mean_interval([pair.costs[0] - pair.costs[1] for pair in self.pairs if pair.costs])[0] > 0

    def _is_futile(self) -> bool:
        """Return whether to stop for futility: no claim is likely to be proven on the tasks left."""
        gains, left = [pair.least for pair in self.pairs], self.tasks - len(self.pairs)
        if self._better.could_reach(self._threshold, gains, left, FUTILITY_Z):
            return False
        if self._worse.could_reach(self._threshold, [-pair.most for pair in self.pairs], left, 0):
            return False
        saves = self._costs_known() and (self._looks_cheaper() or _upper_estimate(self._savings, 1) >= LEAST_SAVING)
        return not (saves and self._no_worse.could_reach(self._threshold, gains, left, FUTILITY_Z, null_mean=-MARGIN))

    def _bound(self, outcomes: Sequence[float]) -> float:
        """Return the lower confidence bound for the mean of `outcomes`: the largest null mean that is rejected."""
        low, high = -1.0, 1.0
        for _ in range(30):
            middle, martingale = (low + high) / 2, _TestMartingale()
            for stakes, outcome in zip(self._stakes, outcomes, strict=True):
                martingale.update(stakes, outcome, null_mean=middle)
            low, high = (middle, high) if martingale.e_value >= self._threshold else (low, middle)
        return low


def fewest_tasks(alpha: float) -> int:
    """Return how many tasks the test needs if the skill wins every one."""
    martingale, tasks = _TestMartingale(), 0
    while martingale.e_value < _threshold(alpha):
        martingale.update(STAKES, 1)
        tasks += 1
    return tasks


def tasks_needed(effect: float, alpha: float, repeats: int) -> int:
    """Return roughly how many tasks it takes to prove a true gain of `effect` with 80% power."""
    growth, spread = _growth(effect, stats.USUAL_NOISE / repeats)
    tasks = fewest_tasks(alpha)
    while tasks * growth - 0.84 * spread * math.sqrt(tasks) < math.log(_threshold(alpha)):
        tasks += 1
    return tasks


class _TestMartingale:
    """A test martingale that is an equal mixture over `STAKES`, since the best betting fraction is not known."""

    def __init__(self) -> None:
        self._components = [1.0] * len(STAKES)
        self.e_value = 1.0

    def update(self, stakes: Sequence[float], outcome: float, null_mean: float = 0.0) -> None:
        """Take in an `outcome` from -1 to 1. The null hypothesis is that its mean is at most `null_mean`."""
        self._components = [
            component * (1 + stake * outcome) / (1 + stake * null_mean)
            for component, stake in zip(self._components, stakes, strict=True)
        ]
        self.e_value = fmean(self._components)

    def could_reach(self, threshold: float, seen: Sequence[float], left: int, z: float, null_mean: float = 0.0) -> bool:
        """Return whether the e-value could reach `threshold` in `left` more tasks, given the outcomes `seen`.

        It supposes that the true mean is `z` standard errors above theirs.
        """
        growth, spread = _growth(_upper_estimate(seen, z) - null_mean, _variance(seen))
        # One more allowance for chance: half a standard deviation of what the tasks left may add.
        return math.log(max(self.e_value, 1e-300)) + left * growth + spread * math.sqrt(left) / 2 >= math.log(threshold)


def _threshold(alpha: float) -> float:
    """Return the e-value at which a claim about the pass rate is accepted."""
    return 1 / ((1 - COST_SHARE) * alpha)


def _saving(old: float, new: float) -> float:
    return math.log(max(old, 1e-9) / max(new, 1e-9))


def _variance(values: Sequence[float]) -> float:
    """Return the variance of `values`, with one pseudo-observation so that a run of ties does not look certain."""
    return stats.variance(values) + 0.5 / len(values)


def _upper_estimate(values: Sequence[float], standard_errors: float) -> float:
    return fmean(values) + standard_errors * math.sqrt(_variance(values) / len(values))


def _growth(effect: float, variance: float) -> tuple[float, float]:
    """Return the mean and standard deviation of what a task adds to the log e-value, at the best betting fraction."""
    if effect < LEAST_GAIN:
        return 0.0, 0.0
    stake, deviation = min(max(STAKES), effect / (variance + effect**2)), math.sqrt(variance)
    low, high = (math.log1p(stake * max(-1.0, min(1.0, effect) + step)) for step in (-deviation, deviation))
    return (low + high) / 2, (high - low) / 2
