"""Where a trend's points go on each measure's chart, in percent of its width and height."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pytest_autogpt.analysis.measures import AMOUNTS
from pytest_autogpt.analysis.trend import Point
from pytest_autogpt.reports.html.charts import round_step
from pytest_autogpt.reports.trend import agent_changes, noun, value_in_words

LEAST_GAP = 0.25
"""Points are at least this share of the usual gap apart, so that two of one day can be told apart."""


@dataclass(frozen=True, kw_only=True)
class Dot:
    x: float
    y: float
    label: str
    tone: str


@dataclass(frozen=True, kw_only=True)
class Segment:
    """It joins two points' values on the tasks where they are a pair, so its slope is the agent's alone."""

    x1: float
    y1: float
    x2: float
    y2: float
    tone: str


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    last: str
    ticks: list[tuple[float, str]]
    dots: list[Dot]
    segments: list[Segment]


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A change of the agent's model or version, or one on the user's side."""

    number: int
    x: float
    date: str
    text: str
    is_agents: bool


def charts_of(points: Sequence[Point]) -> list[Chart]:
    names = dict.fromkeys(name for point in reversed(points) for name in point.measures)
    return [_chart(name, points) for name in names]


def marks_of(points: Sequence[Point]) -> list[Mark]:
    marks: list[Mark] = []
    for before, point, x in zip(points, points[1:], _places(points)[1:], strict=False):
        of_agent = agent_changes(before, point)
        ours = [f"your side: {what}" for what in point.left_out]
        if point.graded_differently:
            ours.append("your side: checks or test settings")
        if of_agent or ours:
            text = "; ".join([*of_agent, *ours])
            marks.append(Mark(number=len(marks) + 1, x=x, date=point.date[:10], text=text, is_agents=bool(of_agent)))
    return marks


def _chart(name: str, points: Sequence[Point]) -> Chart:
    values = [point.measures[name] for point in points if name in point.measures]
    changes = [point.changes[name] for point in points if name in point.changes]
    top = 1.0
    if name in AMOUNTS:
        largest = max(*values, *(max(change.before, change.after) for change in changes), 1e-6)
        top = 2 * round_step(largest / 2)

    def height(value: float) -> float:
        return round(100 - 100 * value / top, 2)

    places = _places(points)
    dots = []
    segments = []
    for number, point in enumerate(points):
        change = point.changes.get(name)
        tone = ""
        if change and change.verdict in ("worse", "better"):
            tone = change.verdict
        if change:
            start = places[number - 1]
            segments.append(
                Segment(x1=start, y1=height(change.before), x2=places[number], y2=height(change.after), tone=tone)
            )
        if name in point.measures:
            label = f"{point.date[:10]}: {value_in_words(name, point.measures[name])}"
            dots.append(Dot(x=places[number], y=height(point.measures[name]), label=label, tone=tone))
    return Chart(
        title=noun(name),
        last=value_in_words(name, points[-1].measures.get(name)),
        ticks=[(height(value), value_in_words(name, value)) for value in (0, top / 2, top)],
        dots=dots,
        segments=segments,
    )


def _places(points: Sequence[Point]) -> list[float]:
    if len(points) == 1:
        return [50]
    times = [datetime.fromisoformat(point.date).timestamp() for point in points]
    least = max(LEAST_GAP * (times[-1] - times[0]) / (len(times) - 1), 1)
    places = [0.0]
    for before, after in itertools.pairwise(times):
        places.append(places[-1] + max(after - before, least))
    return [round(100 * place / places[-1], 2) for place in places]
