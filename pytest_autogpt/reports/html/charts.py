"""Where the points and bars of the charts go, in percent of their width and height."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.measures import Measure, Rate, Ratio
from pytest_autogpt.analysis.outcomes import Score
from pytest_autogpt.core.text import dollars, points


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
    costs = [score.avg_cost_usd for score in scores if score.avg_cost_usd is not None]
    # The axis has four steps, and leaves some room beyond the highest cost.
    step = round_step(max(costs, default=0) * 1.1 / 4 or 0.25)
    placed = []
    unknown = []
    for number, score in enumerate(scores, 1):
        cost = score.avg_cost_usd
        if cost is not None:
            placed.append(Point(number=number, score=score, cost=dollars(cost), x=25 * cost / step))
        elif score.valid:
            unknown.append(score.name)
    ticks: list[tuple[float, str]] = [(25 * number, dollars(step * number)) for number in range(5)]
    return Scatter(points=placed, ticks=ticks, unknown=unknown)


def round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 3, 5, 10) if unit * factor >= least)


@dataclass(frozen=True, kw_only=True)
class Growth:
    """The chart of one lead's evidence after each task, on a log scale."""

    rival: str
    measure: str
    tasks: int
    points: list[tuple[float, float]]
    even_y: float
    proof_y: float
    last: str
    needed: str


def growth(rival: str, measure: str, evidence: Sequence[float], proof: float) -> Growth:
    top = min(max(*evidence, 2 * proof), proof**2)
    bottom = max(min(*evidence, 0.5), 1 / 20)

    def height(value: float) -> float:
        shown = max(bottom, min(top, value))
        return round(100 * math.log(top / shown) / math.log(top / bottom), 2)

    points = [(round(100 * size / len(evidence), 2), height(value)) for size, value in enumerate([1, *evidence])]
    if evidence[-1] > 1e6:
        last = "over a million"
    elif evidence[-1] >= 10:
        last = f"{evidence[-1]:,.0f}"
    else:
        last = f"{evidence[-1]:.1f}"
    return Growth(
        rival=rival,
        measure=measure,
        tasks=len(evidence),
        points=points,
        even_y=height(1),
        proof_y=height(proof),
        last=last,
        needed=f"{proof:,.0f}",
    )


@dataclass(frozen=True, kw_only=True)
class Bar:
    """An interval and its estimate, from the left edge. The middle is no change, and right is better."""

    low: float
    high: float
    dot: float


class Axis:
    """One scale for differences in a rate, or for ratios, which is wide enough for some measures."""

    WIDEST = 4
    """The largest ratio, either way, that is drawn to scale."""

    def __init__(self, measures: Iterable[Measure], *, of_ratios: bool) -> None:
        self._of_ratios = of_ratios
        ends: list[float] = []
        for measure in measures:
            if measure.interval and isinstance(measure, Ratio) == of_ratios:
                ends += measure.interval
        reach = max((abs(self._gain(end)) for end in ends), default=0)
        steps = [0.2, 0.4, 0.6, 0.8, 1]
        if of_ratios:
            steps = [math.log(ratio) for ratio in (1.25, 1.5, 2, 3, self.WIDEST)]
        self._reach = next((step for step in steps if step >= reach), steps[-1])

    @property
    def labels(self) -> tuple[str, str]:
        """What its left and right ends stand for."""
        if self._of_ratios:
            return f"{points(math.exp(self._reach) - 1)}%", f"{points(math.exp(-self._reach) - 1)}%"
        return points(-self._reach), points(self._reach)

    def bar(self, measure: Measure) -> Bar | None:
        value = None
        if isinstance(measure, Ratio):
            value = measure.ratio
        elif isinstance(measure, Rate):
            value = measure.difference
        if value is None or not measure.interval:
            return None
        low, high = sorted(map(self._place, measure.interval))
        return Bar(low=low, high=high, dot=self._place(value))

    def _gain(self, value: float) -> float:
        return -math.log(value) if self._of_ratios else value

    def _place(self, value: float) -> float:
        return round(50 + 50 * max(-1, min(1, self._gain(value) / self._reach)), 2)
