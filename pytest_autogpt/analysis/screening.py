"""Screening several skills at once, by an audit's mirrored halves. It ranks them, and proves nothing.

A task is run with a random half of the skills and with the other half. Where one side does better, that is a win for
every skill that it had, and a loss for the others. Most tasks are so easy or so hard that no skill matters, so those on
which trials have disagreed are asked again.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_autogpt.core.config import Objective

WIN_RATE = 0.72
"""The share of the unequal pairs that is won by a skill worth 10 points, or by one that saves 20%."""
LEAST_ODDS, STRONG_ODDS, DECISIVE_ODDS = 0.25, 20, 60
"""Likelihood ratios: for a candidate to go on, for it to be likely useful, and (for each skill) to stop early."""
SUSPECT_ODDS = 3
"""The likelihood ratio for harm from which a skill in production is tested by removal."""
PAIRS_FOR_A_TASK = 4 / 3
STAGE = 10
"""How many pairs are run before the next are chosen."""
MOST_REPEATS = 5
SAME_AMOUNT = 0.02
"""The log ratio up to which two costs or times are a tie."""


@dataclass(frozen=True, kw_only=True)
class Side:
    """One trial of a pair."""

    skills: frozenset[str]
    passed: bool
    accepted: bool
    cost: float | None = None
    time: float | None = None


@dataclass
class Tally:
    wins: int = 0
    losses: int = 0

    @property
    def odds(self) -> float:
        """The likelihood ratio of a useful skill against a useless one."""
        return math.exp(min(50, self.wins * math.log(2 * WIN_RATE) + self.losses * math.log(2 - 2 * WIN_RATE)))

    def add(self, lead: int) -> None:
        self.wins, self.losses = self.wins + (lead > 0), self.losses + (lead < 0)


@dataclass
class Standing:
    """How one skill has fared."""

    pairs: int = 0
    objective: Tally = field(default_factory=Tally)
    cost: Tally = field(default_factory=Tally)
    """Kept only where the objective is `tests`, with which the gate also takes a skill that is just cheaper."""
    costs: list[tuple[float, float]] = field(default_factory=list)
    """Each pair's cost without the skill, and with it."""

    @property
    def looks_cheaper(self) -> bool:
        return self.cost.odds >= STRONG_ODDS and Tally(self.objective.losses, self.objective.wins).odds < SUSPECT_ODDS

    @property
    def odds(self) -> float:
        return max(self.objective.odds, self.cost.odds if self.looks_cheaper else 0)

    @property
    def goes_on(self) -> bool:
        """Whether it is worth an attempt on the held-out tasks. With no pair at all, nothing speaks against it."""
        is_ahead = self.objective.wins > self.objective.losses and self.objective.odds >= LEAST_ODDS
        return is_ahead or self.looks_cheaper or not self.pairs

    @property
    def cost_ratio(self) -> float | None:
        without = sum(old for old, _ in self.costs)
        return round(sum(new for _, new in self.costs) / without, 4) if without else None


class Screen:
    """Chooses pairs of trials one stage at a time, and tallies them. The same results lead to the same choices."""

    def __init__(
        self,
        skills: Collection[str],
        tasks: Sequence[str],
        objective: Objective,
        *,
        known: Mapping[str, bool] | None = None,
        seeks_harm: bool = False,
    ) -> None:
        """`known` says whether an earlier trial of a task succeeded. With `seeks_harm`, a skill wins by its absence."""
        self.standings = {skill: Standing() for skill in skills}
        self.most_pairs = most_pairs(len(tasks))
        self.tasks_used: set[str] = set()
        self._objective, self._sign = objective, -1 if seeks_harm else 1
        self._asked = dict.fromkeys(tasks, 0)
        self._successes = {task: [known[task]] if known and task in known else [] for task in tasks}

    @property
    def pairs_asked(self) -> int:
        return sum(self._asked.values())

    def next_stage(self) -> list[tuple[str, int]]:
        """Return the tasks to run next, each with the number of its repeat, or none if screening is over."""
        if self._is_decided():
            return []
        mixed = [task for task, asked in self._asked.items() if 0 < asked < MOST_REPEATS and self._balance(task)]
        fresh = [task for task, asked in self._asked.items() if not asked]
        # Some new tasks come in every stage, or a few would decide it all.
        again = sorted(mixed, key=self._balance, reverse=True)[: STAGE - 2 * bool(fresh)]
        stage = [*again, *fresh][: min(STAGE, self.most_pairs - self.pairs_asked)]
        for task in stage:
            self._asked[task] += 1
        return [(task, self._asked[task]) for task in stage]

    def add(self, task: str, one: Side, other: Side, unfair: Collection[str] = ()) -> None:
        """Tally a pair, but not for the `unfair` skills, which give its answer away."""
        self.tasks_used.add(task)
        if self._objective in ("tests", "accepted"):
            self._successes[task] += [self._succeeded(one), self._succeeded(other)]
        for skill, standing in self.standings.items():
            if skill not in unfair:
                having, lacking = (one, other) if skill in one.skills else (other, one)
                standing.pairs += 1
                standing.objective.add(self._sign * self._lead(having, lacking))
                if having.cost is not None and lacking.cost is not None:
                    standing.costs.append((lacking.cost, having.cost))
                if self._objective == "tests" and self._sign > 0:
                    standing.cost.add(_saves(having.cost, lacking.cost))

    def _succeeded(self, side: Side) -> bool:
        return side.accepted if self._objective == "accepted" else side.passed

    def _lead(self, one: Side, other: Side) -> int:
        """Return 1 if `one` did better, -1 if it did worse, and 0 for a tie. Failing cheaply is no saving."""
        lead = self._succeeded(one) - self._succeeded(other)
        if lead or self._objective == "tests":
            return lead
        if self._objective == "accepted":
            return one.passed - other.passed
        return _saves(one.cost, other.cost) if self._objective == "cost" else _saves(one.time, other.time)

    def _balance(self, task: str) -> float:
        """Return how likely a task's next pair is to be unequal, or 0 if its trials have all agreed."""
        trials, successes = len(self._successes[task]), sum(self._successes[task])
        return successes * (trials - successes) / (trials + 1) ** 2

    def _is_decided(self) -> bool:
        best, second, *_ = [*sorted((each.odds for each in self.standings.values()), reverse=True), 0, 0]
        is_decisive = best >= DECISIVE_ODDS * len(self.standings) and (best >= STRONG_ODDS * second or self._sign < 0)
        return is_decisive or best < 1 / STRONG_ODDS


def most_pairs(tasks: int) -> int:
    return math.ceil(tasks * PAIRS_FOR_A_TASK)


def is_worth_testing(odds: float | None, *, after_a_winner: bool) -> bool:
    """Return whether a candidate that passed screening gets its attempt. A winner explains most of the others' wins."""
    return not after_a_winner or odds is None or odds >= STRONG_ODDS


def _saves(amount: float | None, other: float | None) -> int:
    if amount is None or other is None:
        return 0
    log_ratio = math.log(max(other, 1e-9) / max(amount, 1e-9))
    return (log_ratio > SAME_AMOUNT) - (log_ratio < -SAME_AMOUNT)
