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
LEAST_ODDS = 0.25
"""The likelihood ratio from which a candidate goes on."""
STRONG_ODDS = 20
"""The likelihood ratio from which a candidate is likely to be useful."""
DECISIVE_ODDS = 60
"""The likelihood ratio, for each skill that is screened, from which screening stops early."""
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
        log_odds = self.wins * math.log(2 * WIN_RATE) + self.losses * math.log(2 - 2 * WIN_RATE)
        return math.exp(min(50, log_odds))

    def add(self, lead: int) -> None:
        if lead > 0:
            self.wins += 1
        elif lead < 0:
            self.losses += 1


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
        harm = Tally(wins=self.objective.losses, losses=self.objective.wins)
        return self.cost.odds >= STRONG_ODDS and harm.odds < SUSPECT_ODDS

    @property
    def odds(self) -> float:
        if self.looks_cheaper:
            return max(self.objective.odds, self.cost.odds)
        return self.objective.odds

    @property
    def goes_on(self) -> bool:
        """Whether it is worth an attempt on the held-out tasks. With no pair at all, nothing speaks against it."""
        is_ahead = self.objective.wins > self.objective.losses and self.objective.odds >= LEAST_ODDS
        return is_ahead or self.looks_cheaper or not self.pairs

    @property
    def cost_ratio(self) -> float | None:
        without_skill = sum(old for old, _ in self.costs)
        if not without_skill:
            return None
        with_skill = sum(new for _, new in self.costs)
        return round(with_skill / without_skill, 4)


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
        self._objective = objective
        self._seeks_harm = seeks_harm
        self._pairs_by_task = dict.fromkeys(tasks, 0)
        self._successes: dict[str, list[bool]] = {task: [] for task in tasks}
        for task, successes in self._successes.items():
            if known and task in known:
                successes.append(known[task])

    @property
    def pairs_asked(self) -> int:
        return sum(self._pairs_by_task.values())

    def next_stage(self) -> list[tuple[str, int]]:
        """Return the tasks to run next, each with the number of its repeat, or none if screening is over."""
        if self._is_decided():
            return []
        fresh = []
        mixed = []
        for task, pairs in self._pairs_by_task.items():
            if not pairs:
                fresh.append(task)
            elif pairs < MOST_REPEATS and self._balance(task):
                mixed.append(task)
        mixed.sort(key=self._balance, reverse=True)
        # Some new tasks come in every stage, or a few would decide it all.
        most_repeated = STAGE - 2 if fresh else STAGE
        size = min(STAGE, self.most_pairs - self.pairs_asked)
        stage = [*mixed[:most_repeated], *fresh][:size]
        for task in stage:
            self._pairs_by_task[task] += 1
        return [(task, self._pairs_by_task[task]) for task in stage]

    def add(self, task: str, one: Side, other: Side, unfair: Collection[str] = ()) -> None:
        """Tally a pair, but not for the `unfair` skills, which give its answer away."""
        self.tasks_used.add(task)
        if self._objective in ("tests", "accepted"):
            self._successes[task] += [self._succeeded(one), self._succeeded(other)]
        for skill, standing in self.standings.items():
            if skill in unfair:
                continue
            if skill in one.skills:
                self._tally(standing, having=one, lacking=other)
            else:
                self._tally(standing, having=other, lacking=one)

    def _tally(self, standing: Standing, *, having: Side, lacking: Side) -> None:
        standing.pairs += 1
        lead = self._lead(having, lacking)
        standing.objective.add(-lead if self._seeks_harm else lead)
        if having.cost is not None and lacking.cost is not None:
            standing.costs.append((lacking.cost, having.cost))
        if self._objective == "tests" and not self._seeks_harm:
            standing.cost.add(_saves(having.cost, lacking.cost))

    def _succeeded(self, side: Side) -> bool:
        if self._objective == "accepted":
            return side.accepted
        return side.passed

    def _lead(self, one: Side, other: Side) -> int:
        """Return 1 if `one` did better, -1 if it did worse, and 0 for a tie. Failing cheaply is no saving."""
        lead = self._succeeded(one) - self._succeeded(other)
        if lead or self._objective == "tests":
            return lead
        if self._objective == "accepted":
            return one.passed - other.passed
        if self._objective == "cost":
            return _saves(one.cost, other.cost)
        return _saves(one.time, other.time)

    def _balance(self, task: str) -> float:
        """Return how likely a task's next pair is to be unequal, or 0 if its trials have all agreed."""
        trials = len(self._successes[task])
        successes = sum(self._successes[task])
        return successes * (trials - successes) / (trials + 1) ** 2

    def _is_decided(self) -> bool:
        odds = sorted((standing.odds for standing in self.standings.values()), reverse=True)
        # There may be fewer than two skills.
        best, second, *_ = [*odds, 0, 0]
        if best < 1 / STRONG_ODDS:
            return True
        stands_out = self._seeks_harm or best >= STRONG_ODDS * second
        return stands_out and best >= DECISIVE_ODDS * len(self.standings)


def most_pairs(tasks: int) -> int:
    return math.ceil(tasks * PAIRS_FOR_A_TASK)


def is_worth_testing(odds: float | None, *, after_a_winner: bool) -> bool:
    """Return whether a candidate that passed screening gets its attempt. A winner explains most of the others' wins."""
    return not after_a_winner or odds is None or odds >= STRONG_ODDS


def _saves(amount: float | None, other: float | None) -> int:
    """Return 1 if `amount` is clearly below `other`, -1 if it is clearly above, and otherwise 0."""
    if amount is None or other is None:
        return 0
    log_ratio = math.log(max(other, 1e-9) / max(amount, 1e-9))
    if log_ratio > SAME_AMOUNT:
        return 1
    if log_ratio < -SAME_AMOUNT:
        return -1
    return 0
