"""The gate: the sequential test that a skill must pass. docs/evolving.md gives the method.

A claim about an objective other than the tests has a guard, which shows that the tests' pass rate falls by no more than
the margin. Both must be proven, so neither needs a share of the other's alpha (an intersection-union test). The gate
also stops for futility, which costs some power but cannot add a false positive.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.martingales import LEAST_EFFECT, STAKES, MeanTest, fewest_outcomes, outcomes_needed
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.records import Conclusion

WINDOW = 20
"""Any this many attempts in a row share an error rate of 5%."""
FIRST_SHARES = (stats.ALPHA / 2, stats.ALPHA / 6)
"""The alpha of a window's first attempts, which is all that many teams make. The others share the rest evenly."""
REUSING_SHARE = 0.0025
"""The most alpha for an attempt on a stored baseline. If that was unlucky, it flatters every attempt that reuses it."""
ACCEPTED_GUARD = 0.1
"""The alpha of the guard on a gain in `accepted`. An accepted trial passes the tests, so it needs less guarding."""
COST_SHARE = 0.1
"""With the objective `tests`, the fraction of alpha for the claim "it costs less", which needs little."""
GUARD_STAKES = (0.7, 0.8, 0.85, 0.9, 0.95)
"""The betting fractions of a guard. Most tasks are ties, which favour high ones."""
GUARD_REPEATS = 8
"""A task's repeats, while a gain looks likely and too few tasks are left for its guard."""
GUARD_STAKE = 0.97
"""The betting fraction on a task with that many repeats."""
PROMISING_E_VALUE = 20
"""The e-value from which a gain looks likely."""
FULL_SAVING = 0.3
"""The log ratio that counts as the largest outcome, 1. A saving of a few percent adds almost no evidence."""
LEAST_SAVING = 0.15
"""The smallest such outcome that is worth further trials, where a saving is the objective."""
LEAST_SIDE_SAVING = 0.5
"""The same, where the objective is `tests`."""
FIRST_LOOK = 10
"""The number of tasks from which the test may stop for futility."""
FUTILITY_Z = 1.5
"""The test goes on while an effect this many standard errors above the estimate could be proven on the tasks left."""
NOISE = 0.18
"""The share of tasks on which two runs of a real agent disagree, in published outcomes."""

Obstacle = Literal["gain", "guard", "total", "unreported"]
"""What was not proven: a gain on the objective, the guard, or a saving in total. Or the objective was not reported."""


def error_share(attempt: int, *, reuses_baseline: bool = False) -> float:
    """Return the alpha that the attempt with this number may spend."""
    place = (attempt - 1) % WINDOW
    if place < len(FIRST_SHARES):
        share = FIRST_SHARES[place]
    else:
        rest = stats.ALPHA - sum(FIRST_SHARES)
        share = rest / (WINDOW - len(FIRST_SHARES))
    if reuses_baseline:
        return min(share, REUSING_SHARE)
    return share


def repeats_for(attempt: int, usual: int) -> int:
    """Return an attempt's repeats. One with a small share of the error rate makes up for it with twice as many."""
    if error_share(attempt) in FIRST_SHARES:
        return usual
    return 2 * usual


@dataclass(frozen=True, kw_only=True)
class Pair:
    """One task's paired evidence. Rates are differences: that with the skill, minus that without it."""

    least: float
    """The difference in pass rate when trials with the skill that ended in an error count as failures."""
    most: float
    """The difference when trials without the skill that ended in an error count as failures."""
    accepted: tuple[float, float] | None = None
    """The least and the most, for the rate of accepted trials. None if the task has no checks."""
    costs: tuple[float, float] | None = None
    """A trial's mean cost without the skill, and with it."""
    times: tuple[float, float] | None = None

    def mirrored(self) -> "Pair":
        """Return the evidence with the arms exchanged."""
        return Pair(
            least=-self.most,
            most=-self.least,
            accepted=self.accepted and (-self.accepted[1], -self.accepted[0]),
            costs=self.costs and (self.costs[1], self.costs[0]),
            times=self.times and (self.times[1], self.times[0]),
        )

    def amounts(self, measure: Objective) -> tuple[float, float] | None:
        return self.costs if measure == "cost" else self.times

    def gain(self, measure: Objective) -> float:
        """Return the outcome on a measure, from -1 to 1. An unknown amount may be the highest, so it is the worst."""
        if measure == "accepted" and self.accepted:
            return self.accepted[0]
        if measure in ("tests", "accepted"):
            return self.least
        amounts = self.amounts(measure)
        if not amounts:
            return -1.0
        without_skill, with_skill = amounts
        log_ratio = math.log(max(without_skill, 1e-9) / max(with_skill, 1e-9))
        return max(-1.0, min(1.0, log_ratio / FULL_SAVING))


@dataclass(frozen=True, kw_only=True)
class Design:
    """All that is fixed before an attempt's first trial."""

    alpha: float
    repeats: int
    objective: Objective = "tests"
    margin: float = stats.MARGIN
    is_removal: bool = False
    """Whether the skill is in production, so that harm is as much worth proving as a gain."""

    @property
    def gain_alpha(self) -> float:
        if self.objective == "tests":
            return (1 - COST_SHARE) * self.alpha
        return self.alpha

    @property
    def guard_alpha(self) -> float:
        if self.objective == "accepted":
            return ACCEPTED_GUARD
        return self.gain_alpha

    def fewest_tasks(self) -> int:
        """Return how many tasks the gate needs if the skill wins every one."""
        return fewest_outcomes(self.gain_alpha)

    def tasks_for_gain(self, effect: float) -> int:
        """Return roughly how many tasks it takes to prove a gain in a rate, or a share saved, with 80% power."""
        if self.objective in ("tests", "accepted"):
            variance = NOISE / self.repeats + effect * (1 - effect) / 2
            return outcomes_needed(effect, variance, self.gain_alpha)
        # The outcomes are clipped, which leaves about three quarters of a small saving.
        outcome = min(0.9, -0.75 * math.log(1 - min(effect, 0.99)) / FULL_SAVING)
        return outcomes_needed(outcome, min(0.6, 0.8 / self.repeats), self.gain_alpha)

    def tasks_for_guard(self) -> int:
        """Return roughly how many tasks it takes to prove the guard, for a skill that leaves the tests as they were."""
        if self.objective == "tests":
            return 0
        noise = NOISE / max(self.repeats, GUARD_REPEATS)
        return outcomes_needed(self.margin, noise, self.guard_alpha)

    def tasks_needed(self, effect: float) -> int:
        return max(self.tasks_for_gain(effect), self.tasks_for_guard())

    def smallest_gain(self, tasks: int) -> float | None:
        """Return the smallest gain that this many tasks would prove with 80% power, or None if no gain is enough."""
        if tasks < self.tasks_for_guard():
            return None
        for points in range(3, 100):
            effect = points / 100
            if self.tasks_for_gain(effect) <= tasks:
                return effect
        return None


class _Claim:
    """The claim that the second arm is the better one on a measure, and with a `guard` that it keeps the pass rate."""

    def __init__(self, measure: Objective, gain: MeanTest, guard: MeanTest | None = None, least: float = 0) -> None:
        self.measure = measure
        self.gain = gain
        self.guard = guard
        self._is_amount = measure in ("cost", "time")
        usual_least = LEAST_SAVING if self._is_amount else LEAST_EFFECT
        self._least = least or usual_least
        self._savings: list[float] = []

    def add(self, pair: Pair, stakes: Sequence[float], guard_stakes: Sequence[float]) -> None:
        self.gain.add(pair.gain(self.measure), STAKES if self._is_amount else stakes)
        if self.guard:
            self.guard.add(pair.least, guard_stakes)
        if self._is_amount and (amounts := pair.amounts(self.measure)):
            self._savings.append(amounts[0] - amounts[1])

    def obstacle(self) -> Obstacle | None:
        """Return what stands between the claim and its proof."""
        if self._is_amount and not self._savings:
            return "unreported"
        if self.guard and not self.guard.is_rejected and self.looks_likely():
            return "guard"
        if not self.gain.is_rejected:
            return "gain"
        # A few expensive tasks could reverse the total without changing the typical task.
        if self._is_amount and stats.mean_interval(self._savings)[0] <= 0:
            return "total"
        return None

    def looks_likely(self) -> bool:
        return self.gain.is_rejected or self.gain.e_value >= PROMISING_E_VALUE

    def is_within_reach(self, left: int, z: float) -> bool:
        if not self.gain.could_reject(left, z, self._least):
            return False
        return not self.guard or self.guard.could_reject(left, z)

    def needs_more_repeats(self, left: int, repeats: int) -> bool:
        """Return whether the guard is unlikely to be proven with `repeats`, and could be with more."""
        if not (self.guard and self.looks_likely()):
            return False
        margin = -self.guard.null_mean
        all_tasks = left + len(self.guard.outcomes)
        if outcomes_needed(margin, NOISE / repeats, self.guard.alpha) <= all_tasks:
            # For each trial, more tasks give more evidence than more repeats do.
            return False
        noise = min(NOISE / repeats, stats.variance(self.guard.outcomes))
        at_best = self.guard.would_reject(left, margin / (1 - margin * GUARD_STAKE), 0)
        return at_best and not self.guard.would_reject(left, margin, noise)


def _guard(design: Design) -> MeanTest:
    return MeanTest(design.guard_alpha, null_mean=-design.margin)


def _claims_for(design: Design) -> dict[Conclusion, _Claim]:
    """Return the claims in the skill's favour, by the verdict that each would prove."""
    gain = MeanTest(design.gain_alpha)
    if design.objective == "cost":
        return {"cheaper": _Claim("cost", gain, _guard(design))}
    if design.objective != "tests":
        return {"better": _Claim(design.objective, gain, _guard(design))}
    claims: dict[Conclusion, _Claim] = {"better": _Claim("tests", gain)}
    if not design.is_removal:
        # The guard's e-value is never below that of "better", since they have the same stakes. So they share alpha.
        saving = MeanTest(COST_SHARE * design.alpha)
        claims["cheaper"] = _Claim("cost", saving, _guard(design), LEAST_SIDE_SAVING)
    return claims


def _claims_against(design: Design) -> list[_Claim]:
    """Return the claims that the skill does harm, with the one about the objective first."""
    alpha = design.gain_alpha
    if design.objective == "tests":
        return [_Claim("tests", MeanTest(alpha))]
    guard = None
    if design.is_removal and design.objective != "accepted":
        # A skill in production is not taken out for its cost, if it may be what makes the tests pass.
        guard = _guard(design)
    return [
        _Claim(design.objective, MeanTest(alpha / 2), guard),
        _Claim("tests", MeanTest(alpha / 2, null_mean=design.margin)),
    ]


class Gate:
    """Takes tasks in an order that was fixed beforehand, until it has a verdict."""

    def __init__(self, design: Design, tasks: int) -> None:
        self.design = design
        self.tasks = tasks
        self.pairs: list[Pair] = []
        self.verdict: Conclusion | None = None
        self._for = _claims_for(design)
        self._against = _claims_against(design)
        self._needs_more_repeats = False
        self._stakes: list[tuple[float, ...]] = []

    @property
    def repeats(self) -> int:
        """The number of repeats for the next task. It is predictable: it depends only on the tasks before."""
        if self._needs_more_repeats:
            return max(self.design.repeats, GUARD_REPEATS)
        return self.design.repeats

    @property
    def obstacle(self) -> Obstacle | None:
        """What kept the skill from being proven."""
        obstacles = [claim.obstacle() for claim in self._for.values()]
        if None in obstacles:
            return None
        if "guard" in obstacles:
            return "guard"
        return obstacles[0]

    def add(self, pair: Pair) -> None:
        stakes, guard_stakes = self._next_stakes()
        self.pairs.append(pair)
        for claim in self._for.values():
            claim.add(pair, stakes, guard_stakes)
        for claim in self._against:
            claim.add(pair.mirrored(), stakes, guard_stakes)
        left = self.tasks - len(self.pairs)
        claims = self._for.values()
        self._needs_more_repeats = any(claim.needs_more_repeats(left, self.design.repeats) for claim in claims)
        self._stakes.append(stakes)
        self.verdict = self._decide(left)

    def effect(self, measure: Objective) -> float:
        """Return the mean difference in a rate. Errors count against the side that the verdict favours."""
        if self.verdict == "worse":
            return -fmean(pair.mirrored().gain(measure) for pair in self.pairs)
        return fmean(pair.gain(measure) for pair in self.pairs)

    def tests_floor(self) -> float | None:
        """Return the lowest difference in pass rate that the guard leaves possible, or None if there is no guard."""
        if self.design.objective == "tests":
            return None
        for claim in self._for.values():
            if claim.guard:
                return claim.guard.lower_bound()
        return None

    def interval(self, measure: Objective) -> stats.Interval:
        """Return the differences in a rate that are not rejected. This is a confidence sequence."""
        gain = MeanTest(self.design.gain_alpha)
        loss = MeanTest(self.design.gain_alpha)
        for pair, stakes in zip(self.pairs, self._stakes, strict=True):
            gain.add(pair.gain(measure), stakes)
            loss.add(pair.mirrored().gain(measure), stakes)
        effect = self.effect(measure)
        return min(effect, gain.lower_bound()), max(effect, -loss.lower_bound())

    def _next_stakes(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Return the betting fractions on the next task: for a gain, and for a guard."""
        if self._needs_more_repeats:
            stakes = (GUARD_STAKE,) * len(STAKES)
            return stakes, stakes
        if self.design.objective == "tests":
            return STAKES, STAKES
        return STAKES, GUARD_STAKES

    def _decide(self, left: int) -> Conclusion | None:
        for verdict, claim in self._for.items():
            if not claim.obstacle():
                return verdict
        if any(not claim.obstacle() for claim in self._against):
            return "worse"
        if not left or (len(self.pairs) >= FIRST_LOOK and self._is_futile(left)):
            return "inconclusive"
        return None

    def _is_futile(self, left: int) -> bool:
        """Return whether no claim is likely to be proven on the tasks left."""
        if any(claim.is_within_reach(left, FUTILITY_Z) for claim in self._for.values()):
            return False
        # That a candidate does harm is not worth paying much for, since it is not promoted either way.
        if not self.design.is_removal:
            return not self._against[0].is_within_reach(min(left, len(self.pairs)), 0)
        return not any(claim.is_within_reach(left, FUTILITY_Z) for claim in self._against)
