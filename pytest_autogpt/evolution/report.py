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
    version, found = entry.current, entry.current.measurement
    return SkillRow(
        name=version.skill.name,
        kind=version.skill.kind,
        state=version.state,
        effect=version.effect,
        description=version.skill.description,
        version=version.skill.version,
        edit=entry.pending.state if entry.in_production and entry.pending else None,
        own=version.is_own,
        measurement=_measurement(found) if found else None,
    )


def _measurement(found: history.Measured) -> Measurement:
    return msgspec.convert(msgspec.to_builtins(found) | {"attempt": found.number}, Measurement)


def table(entries: Sequence[Entry]) -> Iterator[str]:
    listed = {row.name: (row, entry.current) for entry in entries for row in [_row(entry)]}
    width = max(len("skill"), *map(len, listed)) + 2
    yield f"{'skill':<{width}}{'kind':<12}{'state':<12}effect"
    for name, (row, version) in sorted(listed.items()):
        edit = f"; a newer version is {'a ' * (row.edit == 'candidate')}{row.edit}" if row.edit else ""
        yield f"{name:<{width}}{row.kind:<12}{row.state:<12}{effect_of(version)}{edit}"


def effect_of(version: Version) -> str:
    if not (found := version.measurement):
        return "the project's own, unmeasured" if version.is_own else "not tested on held-out tasks"
    interval = interval_of(found.measures.get(found.objective, history.Figure()))
    text = f"{found.verdict}: {headline(found)}{f' ({interval})' * bool(interval)} on {count(found.tasks, 'task')}"
    if found.objective != "tests":
        text += f", tests {points(found.effect)} points"
    return text if found.cost_ratio is None or found.objective == "cost" else f"{text}, {cost_phrase(found.cost_ratio)}"


def measure_rows(version: Version) -> list[list[str]]:
    """Return a table of every measure of a version's test, with its head, or nothing if it has had none."""
    if not (found := version.measurement):
        return []
    rows = (
        [name, value(name, each.without), value(name, each.with_skill), change_of(each), interval_of(each) or "-"]
        for name, each in found.measures.items()
    )
    return [["measure", "without", "with", "change", "interval"], *rows]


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
        version, found = entry.current, entry.current.measurement
        yield Card(
            row=_row(entry),
            skill=version.skill,
            effect=effect_of(version),
            rate=found.measures["accepted" if found.objective == "accepted" else "tests"] if found else None,
            measures=measure_rows(version),
            screening=describe_screening(version.screening) if version.screening else "",
        )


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
    if rows := measure_rows(entry.current):
        yield from ("", *columns(rows))
    for version in filter(None, [entry.in_production, entry.pending]):
        yield from (
            "",
            f"----- version {version.skill.version}, {version.state} ".ljust(80, "-"),
            version.skill.text.rstrip(),
        )
        yield from (f"(and {path})" for path in version.skill.files if path != "SKILL.md")
    yield from ("", "----- history, in UTC ".ljust(80, "-"))
    yield from (f"{step.date}  {step.text}" for step in steps(library) if step.name == name)


def _describe(event: history.SkillEvent, result: str) -> str:
    """`result` is the version's last result, as the end of a sentence."""
    match event:
        case history.Added():
            return f"Version {event.version} added by the {event.by}."
        case history.Screened():
            outcomes = ("It looks promising.", "It looks harmful.")
            return " ".join([describe_screening(event), *[outcomes[event.question == "remove"]] * event.passed])
        case history.Started():
            return f"Attempt {event.number} began{', by taking it out' if event.question == 'remove' else ''}."
        case history.Measured():
            return describe_measurement(event)
        case history.Promoted():
            return f"Version {event.version} promoted{result}."
        case history.Deprecated():
            return f"Version {event.version} deprecated{result}."
        case history.RolledBack():
            return f"Version {event.version} rolled back{f' to {event.restored}' if event.restored else ''}."
