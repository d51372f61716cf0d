"""Where the points of the cost chart go, in percent of its width and height."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.outcomes import Score
from pytest_autogpt.core.text import dollars


@dataclass(frozen=True, kw_only=True)
class Point:
    """One variant's point on the cost chart."""

    number: int
    score: Score
    cost: str
    x: float


@dataclass(frozen=True, kw_only=True)
class Scatter:
    """The cost chart: its points, the ticks of its cost axis, and the variants whose cost is unknown."""

    points: list[Point]
    ticks: list[tuple[float, str]]
    unknown: list[str]


def scatter(scores: Sequence[Score]) -> Scatter:
    known = [(n, each, each.avg_cost_usd) for n, each in enumerate(scores, 1) if each.avg_cost_usd is not None]
    step = _round_step(max((cost for *_, cost in known), default=0) * 1.1 / 4 or 0.25)
    return Scatter(
        points=[Point(number=n, score=each, cost=dollars(cost), x=25 * cost / step) for n, each, cost in known],
        ticks=[(25 * n, dollars(step * n)) for n in range(5)],
        unknown=[each.name for each in scores if each.valid and each.avg_cost_usd is None],
    )


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 3, 5, 10) if unit * factor >= least)
