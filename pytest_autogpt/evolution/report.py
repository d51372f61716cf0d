"""Skills, their measurements and their history, for a reader."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from pytest_autogpt.analysis.comparison import cost_phrase
from pytest_autogpt.core.text import count, dollars, percent, points
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Entry, Library, State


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
        edit=entry.pending.state if entry.installed and entry.pending else None,
        measurement=_measurement(found) if found else None,
    )


def _measurement(found: history.Measured) -> Measurement:
    return msgspec.convert(msgspec.structs.asdict(found) | {"attempt": found.number}, Measurement)


def table(listed: list[SkillRow]) -> Iterator[str]:
    width = max(len("skill"), *(len(row.name) for row in listed)) + 2
    yield f"{'skill':<{width}}{'kind':<12}{'state':<12}effect"
    for row in listed:
        edit = f"; a newer version is {'a ' * (row.edit == 'candidate')}{row.edit}" if row.edit else ""
        yield f"{row.name:<{width}}{row.kind:<12}{row.state:<12}{effect_of(row)}{edit}"


def effect_of(row: SkillRow) -> str:
    if row.effect is None or row.measurement is None:
        return "not tested on held-out tasks"
    found = row.measurement
    low, high = map(points, found.interval)
    text = f"{found.verdict}: {points(row.effect)} points ({low} to {high}) on {count(found.tasks, 'task')}"
    return text if found.cost_ratio is None else f"{text}, {cost_phrase(found.cost_ratio)}"


def describe_measurement(found: history.Measured) -> str:
    claim = {"better": "helps", "cheaper": "saves money", "worse": "does harm", "inconclusive": "is not proven to help"}
    if found.question == "remove":
        claim |= {"better": "still helps", "inconclusive": "is not proven to do harm"}
    low, high = map(points, found.interval)
    agent = " ".join(filter(None, [found.agent, found.model and f"({found.model})"]))
    sentences = [
        f"{found.name} {claim[found.verdict]}: {points(found.effect)} points on {count(found.tasks, 'held-out task')} "
        f"({round(100 * found.confidence, 2):g}% interval {low} to {high}), {cost_phrase(found.cost_ratio)}.",
        f"That took {count(found.trials, 'trial')} of {agent}"
        + ("." if found.cost_usd is None else f", for {dollars(found.cost_usd)}."),
    ]
    if found.loaded is not None:
        sentences.append(f"The skill was loaded in {percent(found.loaded)} of the trials that had it.")
    if found.left_out:
        sentences.append(f"It names or quotes the fix of {count(found.left_out, 'further task')}, left out for that.")
    if found.tasks_needed and found.question == "add":
        gain = max(round(100 * abs(found.effect)), 10)
        sentences.append(
            f"Proving a difference of {gain} points would take about {found.tasks_needed:,} held-out tasks."
        )
    return " ".join(sentences)


def steps(library: Library) -> Iterator[Step]:
    """Yield each event about a skill, oldest first."""
    before: dict[str, str] = {}
    for event, after in library.timeline:
        yield Step(
            date=event.time[:16].replace("T", " "),
            name=event.name,
            text=_describe(event),
            changes_agent_files=after != before,
            in_production=tuple(after),
        )
        before = after


def show(library: Library, name: str) -> Iterator[str]:
    entry = library.entry(name)
    yield from table([_row(entry)])
    for version in filter(None, [entry.installed, entry.pending]):
        yield from (
            "",
            f"----- version {version.skill.version}, {version.state} ".ljust(80, "-"),
            version.skill.text.rstrip(),
        )
        yield from (f"(and {path})" for path in version.skill.files if path != "SKILL.md")
    yield from ("", "----- history, in UTC ".ljust(80, "-"))
    yield from (f"{step.date}  {step.text}" for step in steps(library) if step.name == name)


def _describe(event: history.SkillEvent) -> str:
    match event:
        case history.Added():
            return f"Version {event.version} added by the {event.by}."
        case history.Screened():
            outcome = "passed" if event.passed else "did not pass"
            return f"Screening {outcome}: won {event.wins} and lost {event.losses} of {count(event.tasks, 'task')}."
        case history.Started():
            return f"Attempt {event.number} began{', by taking it out' if event.question == 'remove' else ''}."
        case history.Measured():
            return describe_measurement(event)
        case history.Promoted():
            return f"Version {event.version} promoted, at {points(event.effect)} points."
        case history.Deprecated():
            effect = "" if event.effect is None else f", at {points(event.effect)} points"
            return f"Version {event.version} deprecated{effect}."
        case history.RolledBack():
            return f"Version {event.version} rolled back{f' to {event.restored}' if event.restored else ''}."
