"""One point of a trend against the point before it. docs/trend.md gives the method."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import AMOUNTS, Figures, MeasureVerdict
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.sign_tests import sign_test, signed_rank_test
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.keys import differing_keys
from pytest_autogpt.core.records import Conclusion, Trial
from pytest_autogpt.store.identity import AGENT, describe_input

WRONG_IN_A_YEAR = 0.2
"""The most chance that a year of weekly points of an unchanged agent has any wrong verdict."""
WEEKS = 52
SHARES: dict[Literal["worse", "better"], float] = {"worse": 0.8, "better": 0.2}
"""How a point's error rate is split. A drop matters more, so it gets more of the power."""
JUDGED = ("tests", "accepted", "cost")


@dataclass(frozen=True, kw_only=True)
class Change:
    """One measure at two points, on the tasks where their trials are a pair."""

    before: float
    after: float
    tasks: int
    wins: int
    losses: int
    verdict: MeasureVerdict | None = None
    """None for a measure that is only shown."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """What came between two points."""

    verdict: Conclusion | None = None
    """None if their trials are a pair on no task."""
    changes: dict[str, Change] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    """How many tasks were no pair, by what differed on our side."""


def values_of(outcomes: Outcomes, checks: Mapping[str, Check]) -> dict[str, float]:
    """Return each measure that is known for one point's trials."""
    figures = Figures(outcomes, CheckScope(checks, [outcomes], outcomes.scored))
    values = {name: figures.value(name, outcomes.scored) for name in (*figures.rate_names, *AMOUNTS)}
    return {name: value for name, value in values.items() if value is not None}


def step_between(old: Outcomes, new: Outcomes, checks: Mapping[str, Check]) -> Step:
    """Compare two points on the tasks where nothing differed but the agent."""
    reasons = {}
    for task in old.scored.keys() & new.scored.keys():
        if reason := _our_change(old.scored[task][0], new.scored[task][0]):
            reasons[task] = reason
    old = old.without(lambda trial: trial.task in reasons)
    scope = CheckScope(checks, [old, new], old.scored.keys() & new.scored.keys())
    matchup = Matchup.of(Figures(old, scope), Figures(new, scope))
    reasons |= {task: unlike.detail for task, unlike in matchup.left_out.items()}
    left_out = dict(Counter(sorted(reasons.values())))
    if not matchup.tasks:
        return Step(left_out=left_out)

    names = [name for name in (*matchup.baseline.rate_names, *AMOUNTS) if matchup.tasks_of(name)]
    alpha = WRONG_IN_A_YEAR / WEEKS / sum(name in JUDGED for name in names)
    changes = {name: _change(matchup, name, alpha) for name in names}
    return Step(verdict=_conclusion(changes), changes=changes, left_out=left_out)


def _our_change(old: Trial, new: Trial) -> str:
    """Return what two trials of a task were not given alike, or "" if only the agent may differ."""
    if old.run and new.run and old.run.seal != new.run.seal:
        return "the seal"
    return ", ".join(describe_input(name) for name in differing_keys(old.inputs, new.inputs) if name != AGENT)


def _change(matchup: Matchup, name: str, alpha: float) -> Change:
    tasks = matchup.tasks_of(name)
    if name in AMOUNTS:
        gains = matchup.seen_gains(name)
    else:
        gains = matchup.gains_without_suspects(name)
    return Change(
        before=matchup.baseline.value(name, tasks) or 0,
        after=matchup.variant.value(name, tasks) or 0,
        tasks=len(tasks),
        wins=sum(gain > 0 for gain in gains),
        losses=sum(gain < 0 for gain in gains),
        verdict=_verdict(name, gains, alpha) if name in JUDGED else None,
    )


def _verdict(name: str, gains: Sequence[float], alpha: float) -> MeasureVerdict:
    test = sign_test
    if name in AMOUNTS:
        # A longer system prompt makes every task cost a little more, which is certain and not worth an alarm.
        if abs(fmean(gains)) < math.log(1 + stats.MARGIN):
            return "inconclusive"
        test = signed_rank_test
    if test([-gain for gain in gains]) <= alpha * SHARES["worse"]:
        return "worse"
    if test(gains) <= alpha * SHARES["better"]:
        return "better"
    return "inconclusive"


def _conclusion(changes: Mapping[str, Change]) -> Conclusion:
    if any(change.verdict == "worse" for change in changes.values()):
        return "worse"
    better = [name for name, change in changes.items() if change.verdict == "better"]
    if not better:
        return "inconclusive"
    if better == ["cost"]:
        return "cheaper"
    return "better"


@dataclass(frozen=True, kw_only=True)
class Point(Step):
    """One run of the pinned tasks, with its step from the point before. It never changes once it is made."""

    date: str
    """When it was finished, in ISO 8601 and UTC."""
    model: str | None
    version: str | None
    tasks: int
    errors: int
    cost_usd: float | None
    measures: dict[str, float]
    graded_differently: bool = False
    """Whether tests or checks had changed, so that the point before was graded again for the comparison."""
