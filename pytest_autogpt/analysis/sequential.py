"""The sequential test that a skill must pass. docs/evolving.md gives the method.

Each claim is a bettor who starts with 1 and stakes part of it on every task. If the claim is false the bets are
at best fair, so the chance of ever holding 1/alpha is at most alpha, however often one looks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.comparison import MARGIN
from pytest_autogpt.core.records import Conclusion

STAKES = (0.5, 0.65, 0.8, 0.9, 0.99)
COST_SHARE = 0.1
"""The part of an attempt's error that goes to "it costs less". Costs vary little, so they need little."""
SAVING_REPEATS = 8
"""Proving that a cheaper skill loses under 10 points takes less noise than two repeats give."""
SAVING_STAKE = 0.97
FULL_SAVING = 0.3
"""The log of a cost ratio that wins a whole bet. A saving of a few percent wins next to nothing."""
LEAST_GAIN, LEAST_SAVING = 0.03, 0.2
"""Smaller ones are not worth further trials. The saving is the log of a cost ratio."""
PROMISING = 20
"""The wealth of the bet on cost from which those repeats are paid for."""
FIRST_LOOK = 10
OPTIMISM = 1.75
"""Hope lasts while an effect this many standard errors above the one seen could be proven on the tasks left."""


def error_share(attempt: int) -> float:
    """The shares of all attempts add up to 5%."""
    return stats.ALPHA / (attempt * (attempt + 1))


@dataclass(frozen=True, kw_only=True)
class Pair:
    """One task's evidence: the pass rate with the skill, less that without."""

    least: float
    """With the skill's errors counted as failures."""
    most: float
    """With the errors without it counted as failures."""
    costs: tuple[float, float] | None = None
    """A trial's mean cost without the skill, and with it."""


class Gate:
    """Takes tasks in an order that was fixed beforehand, until it has a verdict."""

    def __init__(self, *, alpha: float, tasks: int, repeats: int, weigh_costs: bool = True) -> None:
        self.alpha, self.tasks = alpha, tasks
        self.pairs: list[Pair] = []
        self.verdict: Conclusion | None = None
        self._repeats, self._weigh_costs = repeats, weigh_costs
        self._stakes: list[Sequence[float]] = []
        self._savings: list[float] = []
        self._better, self._no_worse, self._worse, self._cheaper = (_Bettor() for _ in range(4))
        self._goal = _goal(alpha)

    @property
    def repeats(self) -> int:
        """For the next task. It may depend on the tasks before, never on the task's own result."""
        return max(self._repeats, SAVING_REPEATS) if self._looks_cheaper() else self._repeats

    def add(self, pair: Pair) -> None:
        stakes = [SAVING_STAKE] * len(STAKES) if self._looks_cheaper() else STAKES
        self.pairs.append(pair)
        self._stakes.append(stakes)
        self._better.bet(stakes, pair.least)
        # It makes the same bets at better odds, so it is never behind, and the two claims can share one error.
        self._no_worse.bet(stakes, pair.least, fair=-MARGIN)
        self._worse.bet(stakes, -pair.most)
        if pair.costs:
            self._savings.append(_saving(*pair.costs))
            self._cheaper.bet(STAKES, max(-1.0, min(1.0, self._savings[-1] / FULL_SAVING)))
        self.verdict = self._decide()

    def interval(self) -> stats.Interval:
        """The effects that the same bets have not refuted. It holds wherever the test stopped."""
        least, most = [pair.least for pair in self.pairs], [-pair.most for pair in self.pairs]
        return self._bound(least), -self._bound(most)

    def _decide(self) -> Conclusion | None:
        if self._better.wealth >= self._goal:
            return "better"
        if self._worse.wealth >= self._goal:
            return "worse"
        if self._no_worse.wealth >= self._goal and self._costs_less():
            return "cheaper"
        if len(self.pairs) == self.tasks or (len(self.pairs) >= FIRST_LOOK and not self._has_hope()):
            return "inconclusive"
        return None

    def _costs_known(self) -> bool:
        # A task that an error left without costs is passed over; an agent that seldom reports them is not.
        return self._weigh_costs and len(self._savings) >= max(1, 0.9 * len(self.pairs))

    def _looks_cheaper(self) -> bool:
        # With too few tasks, even a tie on every one could not show that the pass rate holds.
        at_best = self._no_worse.wealth / (1 - MARGIN * SAVING_STAKE) ** min(self.tasks - len(self.pairs), 1000)
        return self._costs_known() and self._cheaper.wealth >= PROMISING and at_best >= self._goal

    def _costs_less(self) -> bool:
        """On the usual task, and also in dollars, which a few dear tasks could turn round."""
        if not self._costs_known() or self._cheaper.wealth < 1 / (COST_SHARE * self.alpha):
            return False
        return stats.mean_interval([pair.costs[0] - pair.costs[1] for pair in self.pairs if pair.costs])[0] > 0

    def _has_hope(self) -> bool:
        gains, left = [pair.least for pair in self.pairs], self.tasks - len(self.pairs)
        if self._better.could_reach(self._goal, gains, left, OPTIMISM):
            return True
        if self._worse.could_reach(self._goal, [-pair.most for pair in self.pairs], left, 0):
            return True
        saves = self._costs_known() and (self._looks_cheaper() or _high_guess(self._savings, 1) >= LEAST_SAVING)
        return saves and self._no_worse.could_reach(self._goal, gains, left, OPTIMISM, fair=-MARGIN)

    def _bound(self, outcomes: Sequence[float]) -> float:
        low, high = -1.0, 1.0
        for _ in range(30):
            middle, bettor = (low + high) / 2, _Bettor()
            for stakes, outcome in zip(self._stakes, outcomes, strict=True):
                bettor.bet(stakes, outcome, fair=middle)
            low, high = (middle, high) if bettor.wealth >= self._goal else (low, middle)
        return low


def fewest_tasks(alpha: float) -> int:
    """How many it takes if the skill wins every one."""
    bettor, tasks = _Bettor(), 0
    while bettor.wealth < _goal(alpha):
        bettor.bet(STAKES, 1)
        tasks += 1
    return tasks


def tasks_needed(effect: float, alpha: float, repeats: int) -> int:
    """Roughly how many would probably prove a true gain of `effect`."""
    growth, spread = _growth(effect, stats.USUAL_NOISE / repeats)
    tasks = fewest_tasks(alpha)
    while tasks * growth - 0.84 * spread * math.sqrt(tasks) < math.log(_goal(alpha)):
        tasks += 1
    return tasks


class _Bettor:
    """Splits its money evenly between the stakes, since the best one is not known."""

    def __init__(self) -> None:
        self._purses = [1.0] * len(STAKES)
        self.wealth = 1.0

    def bet(self, stakes: Sequence[float], outcome: float, fair: float = 0.0) -> None:
        """`outcome` is from -1 to 1. The bet gains nothing on average if its mean is `fair` or less."""
        self._purses = [
            purse * (1 + stake * outcome) / (1 + stake * fair)
            for purse, stake in zip(self._purses, stakes, strict=True)
        ]
        self.wealth = fmean(self._purses)

    def could_reach(self, goal: float, seen: Sequence[float], left: int, optimism: float, fair: float = 0.0) -> bool:
        growth, spread = _growth(_high_guess(seen, optimism) - fair, _variance(seen))
        # One more allowance for luck: half a standard deviation of what the tasks left may add.
        return math.log(max(self.wealth, 1e-300)) + left * growth + spread * math.sqrt(left) / 2 >= math.log(goal)


def _goal(alpha: float) -> float:
    return 1 / ((1 - COST_SHARE) * alpha)


def _saving(old: float, new: float) -> float:
    return math.log(max(old, 1e-9) / max(new, 1e-9))


def _variance(values: Sequence[float]) -> float:
    """With one made-up task, so that a run of ties does not look certain."""
    return stats.variance(values) + 0.5 / len(values)


def _high_guess(values: Sequence[float], standard_errors: float) -> float:
    return fmean(values) + standard_errors * math.sqrt(_variance(values) / len(values))


def _growth(edge: float, variance: float) -> tuple[float, float]:
    """The mean and standard deviation of what a task adds to the log of wealth, at the best stake."""
    if edge < LEAST_GAIN:
        return 0.0, 0.0
    stake, deviation = min(max(STAKES), edge / (variance + edge**2)), math.sqrt(variance)
    low, high = (math.log1p(stake * max(-1.0, min(1.0, edge) + step)) for step in (-deviation, deviation))
    return (low + high) / 2, (high - low) / 2
