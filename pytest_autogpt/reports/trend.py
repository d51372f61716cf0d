"""A trend in words and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.measures import AMOUNTS, CHECK, MeasureVerdict
from pytest_autogpt.analysis.trend import Change, Point
from pytest_autogpt.core.text import columns, count, dollars, percent, seconds
from pytest_autogpt.reports.markdown import HEADING, markdown_table, prose
from pytest_autogpt.reports.tables import Rows
from pytest_autogpt.reports.terminal import wrapped

MOST_ROWS = 12
NOUNS = {
    "tests": "tasks solved",
    "accepted": "patches accepted",
    "cost": "cost of a trial",
    "tokens": "tokens in a trial",
    "time": "time of a trial",
    "patch_size": "size of a patch, against the real fix",
    "tool_calls": "tool calls in a trial",
}
VERDICTS = {"worse": "worse", "better": "better", "cheaper": "cheaper", "inconclusive": "no change shown", None: "-"}

_OPENINGS = {
    "worse": "The agent got worse",
    "better": "The agent got better",
    "cheaper": "The agent got cheaper",
    "inconclusive": "No change in the agent is shown",
}


@dataclass(frozen=True, kw_only=True)
class Trend:
    """The object that ``autogpt trend --json`` prints."""

    agent: str
    points: list[Point]
    next_due: str | None
    """The day of the next weekly point, or None while one is unfinished."""

    @property
    def is_worse(self) -> bool:
        return bool(self.points) and self.points[-1].verdict == "worse"

    @property
    def outlook(self) -> str:
        if self.next_due is None:
            return "The budget ran out before the new point was finished. Run this again to go on with it."
        return f"The next point is due on {self.next_due}, or when the agent's version changes."


def noun(measure: str) -> str:
    return NOUNS.get(measure) or f"patches that pass {measure.removeprefix(CHECK)}"


def value_in_words(measure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if measure not in AMOUNTS:
        return percent(value)
    if measure == "cost":
        return dollars(value)
    if measure == "time":
        return seconds(value)
    if measure == "patch_size":
        return f"{value:.1f}x"
    return f"{value:,.0f}"


def agent_changes(before: Point, after: Point) -> list[str]:
    """Return a phrase for each of the model and the version, if it is known to have changed."""
    phrases = []
    for field in ("model", "version"):
        old = getattr(before, field)
        new = getattr(after, field)
        if old and new and old != new:
            phrases.append(f"{field} {old} to {new}")
    return phrases


def describe_point(points: Sequence[Point], number: int) -> Iterator[str]:
    """Yield sentences on one point, of which the first is its verdict."""
    point = points[number]
    if number == 0:
        yield f"This is the first point, on {count(point.tasks, 'task')}. Later ones are compared with the one before."
        return
    before = points[number - 1]
    if point.verdict is None:
        yield "There is no verdict, since no task was run as it was for the point before."
    else:
        proven = _moves(point, "worse") + _moves(point, "better")
        sentence = f"{_OPENINGS[point.verdict]} since {before.date[:10]}"
        if proven:
            sentence += f": {'; '.join(proven)}"
        yield f"{sentence}."
        if unproven := _moves(point, "inconclusive"):
            yield f"With no verdict, {'; '.join(unproven)}."
    if phrases := agent_changes(before, point):
        yield f"The agent changed from {', and from '.join(phrases)}."
    for what, tasks in point.left_out.items():
        yield f"Not compared, because of a change on your side in {what}: {count(tasks, 'task')}."
    if point.graded_differently and point.verdict:
        yield "Your checks or test settings had changed, so the point before was graded again for this comparison."
    if point.errors:
        yield f"Left out for errors: {count(point.errors, 'task')}."


def table(points: Sequence[Point]) -> Rows:
    measures = [name for name in ("tests", "accepted", "cost") if any(name in point.measures for point in points)]
    titles = [name.replace("tests", "solved") for name in measures]
    rows = [["date", "model", "version", "tasks", *titles, "verdict"]]
    for point in points:
        values = [value_in_words(name, point.measures.get(name)) for name in measures]
        identity = [point.date[:10], point.model or "-", point.version or "-"]
        rows.append([*identity, str(point.tasks), *values, VERDICTS[point.verdict]])
    return rows


def render_trend(trend: Trend) -> Iterator[str]:
    if trend.points:
        yield from wrapped(" ".join(describe_point(trend.points, len(trend.points) - 1)))
        yield from ("", *columns(table(trend.points[-MOST_ROWS:])), "")
    yield trend.outlook


def render_trend_markdown(trend: Trend) -> Iterator[str]:
    yield from (HEADING, "")
    if trend.points:
        verdict, *notes = describe_point(trend.points, len(trend.points) - 1)
        yield from (f"**{prose(verdict)}** {prose(' '.join(notes))}".strip(), "")
        yield from markdown_table(table(trend.points[-MOST_ROWS:]))
    yield trend.outlook


def _moves(point: Point, verdict: MeasureVerdict) -> list[str]:
    return [_in_words(name, change) for name, change in point.changes.items() if change.verdict == verdict]


def _in_words(measure: str, change: Change) -> str:
    before = value_in_words(measure, change.before)
    after = value_in_words(measure, change.after)
    if before == after:
        return f"{noun(measure)} stayed at {after}"
    return f"{noun(measure)} went from {before} to {after}"
