"""Skills, their measurements and their history, for a reader."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from pytest_autogpt.analysis.comparison import cost_phrase
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.text import columns, count, points
from pytest_autogpt.evolution.sentences import (
    change_of,
    describe_measurement,
    describe_screening,
    headline,
    interval_of,
)
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.evolution.skills.library import Entry, Library, State, Version
from pytest_autogpt.reports.measures import value


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The figures of a held-out test, as ``skills list --json`` gives them."""

    verdict: str
    interval: tuple[float, float]
    confidence: float
    tasks: int
    trials: int
    cost_usd: float | None
    cost_ratio: float | None
    agent: str
    model: str | None
    loaded: float | None
    attempt: int
    objective: Objective
    measures: dict[str, history.Figure]
    reused: int


@dataclass(frozen=True, kw_only=True)
class SkillRow:
    """One entry of ``skills list --json``."""

    name: str
    kind: str
    state: State
    effect: float | None
    description: str
    version: str
    edit: State | None
    """The state of the newer version, for a skill in production that has one."""
    measurement: Measurement | None
    own: bool
    """Whether it is one of the project's own skills, which no promotion wrote."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """An event, and the skills that were in production after it."""

    date: str
    name: str
    text: str
    changes_agent_files: bool
    in_production: tuple[str, ...]


def skill_rows(library: Library) -> list[SkillRow]:
    return [_row(entry) for _, entry in sorted(library.entries.items())]


def _row(entry: Entry) -> SkillRow:
    version = entry.current
    measured = version.measurement
    edit = None
    if entry.in_production and entry.pending:
        edit = entry.pending.state
    return SkillRow(
        name=version.skill.name,
        kind=version.skill.kind,
        state=version.state,
        effect=version.effect,
        description=version.skill.description,
        version=version.skill.version,
        edit=edit,
        own=version.is_own,
        measurement=_measurement(measured) if measured else None,
    )


def _measurement(measured: history.Measured) -> Measurement:
    return msgspec.convert(msgspec.to_builtins(measured) | {"attempt": measured.number}, Measurement)


def table(entries: Sequence[Entry]) -> Iterator[str]:
    by_name = {entry.current.skill.name: entry for entry in entries}
    width = max(len("skill"), *map(len, by_name)) + 2
    yield f"{'skill':<{width}}{'kind':<12}{'state':<12}effect"
    for name, entry in sorted(by_name.items()):
        row = _row(entry)
        line = f"{name:<{width}}{row.kind:<12}{row.state:<12}{effect_of(entry.current)}"
        if row.edit == "candidate":
            line += "; a newer version is a candidate"
        elif row.edit:
            line += f"; a newer version is {row.edit}"
        yield line


def effect_of(version: Version) -> str:
    measured = version.measurement
    if not measured:
        if version.is_own:
            return "the project's own, unmeasured"
        return "not tested on held-out tasks"
    text = f"{measured.verdict}: {headline(measured)}"
    interval = interval_of(measured.measures.get(measured.objective, history.Figure()))
    if interval:
        text += f" ({interval})"
    text += f" on {count(measured.tasks, 'task')}"
    if measured.objective != "tests":
        text += f", tests {points(measured.effect)} points"
    if measured.objective != "cost" and measured.cost_ratio is not None:
        text += f", {cost_phrase(measured.cost_ratio)}"
    return text


def measure_rows(version: Version) -> list[list[str]]:
    """Return a table of every measure of a version's test, with its head, or nothing if it has had none."""
    measured = version.measurement
    if not measured:
        return []
    rows = [["measure", "without", "with", "change", "interval"]]
    for name, figure in measured.measures.items():
        without = value(name, figure.without)
        with_skill = value(name, figure.with_skill)
        rows.append([name, without, with_skill, change_of(figure), interval_of(figure) or "-"])
    return rows


@dataclass(frozen=True, kw_only=True)
class Card:
    """One skill on the page."""

    row: SkillRow
    skill: Skill
    effect: str
    rate: history.Figure | None
    """The rate that is drawn: the objective, if that is one, or else the tests."""
    measures: list[list[str]]
    screening: str


def cards(library: Library) -> Iterator[Card]:
    for _, entry in sorted(library.entries.items()):
        version = entry.current
        yield Card(
            row=_row(entry),
            skill=version.skill,
            effect=effect_of(version),
            rate=_drawn_rate(version.measurement),
            measures=measure_rows(version),
            screening=describe_screening(version.screening) if version.screening else "",
        )


def _drawn_rate(measured: history.Measured | None) -> history.Figure | None:
    if not measured:
        return None
    if measured.objective == "accepted":
        return measured.measures["accepted"]
    return measured.measures["tests"]


def steps(library: Library) -> Iterator[Step]:
    """Yield each event about a skill, oldest first."""
    before: dict[str, str] = {}
    results: dict[str, str] = {}
    for event, after in library.timeline:
        if isinstance(event, history.Measured) and (event.question == "add" or event.verdict != "inconclusive"):
            results[event.version] = f", at {headline(event)}"
        yield Step(
            date=event.time[:16].replace("T", " "),
            name=event.name,
            text=_describe(event, results.get(event.version, "")),
            changes_agent_files=after != before,
            in_production=tuple(after),
        )
        before = after


def show(library: Library, name: str) -> Iterator[str]:
    entry = library.entry(name)
    yield from table([entry])
    rows = measure_rows(entry.current)
    if rows:
        yield ""
        yield from columns(rows)
    for version in filter(None, [entry.in_production, entry.pending]):
        yield ""
        yield f"----- version {version.skill.version}, {version.state} ".ljust(80, "-")
        yield version.skill.text.rstrip()
        for path in version.skill.files:
            if path != "SKILL.md":
                yield f"(and {path})"
    yield ""
    yield "----- history, in UTC ".ljust(80, "-")
    for step in steps(library):
        if step.name == name:
            yield f"{step.date}  {step.text}"


def _describe(event: history.SkillEvent, result: str) -> str:
    """`result` is the version's last result, as the end of a sentence."""
    match event:
        case history.Added():
            return f"Version {event.version} added by the {event.by}."
        case history.Screened():
            if not event.passed:
                return describe_screening(event)
            if event.question == "remove":
                return f"{describe_screening(event)} It looks harmful."
            return f"{describe_screening(event)} It looks promising."
        case history.Started():
            if event.question == "remove":
                return f"Attempt {event.number} began, by taking it out."
            return f"Attempt {event.number} began."
        case history.Measured():
            return describe_measurement(event)
        case history.Promoted():
            return f"Version {event.version} promoted{result}."
        case history.Deprecated():
            return f"Version {event.version} deprecated{result}."
        case history.RolledBack():
            if event.restored:
                return f"Version {event.version} rolled back to {event.restored}."
            return f"Version {event.version} rolled back."
