"""The skills of a repository and their states, as its history tells them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, TypeVar

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, File
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill, read_skill
from pytest_autogpt.evolution.skills.placement import home
from pytest_autogpt.evolution.skills.split import Landmark

State = Literal["candidate", "validated", "production", "deprecated"]
E = TypeVar("E")

_AFTER_TEST: dict[str, State] = {"better": "validated", "cheaper": "validated", "worse": "deprecated"}


@dataclass
class Version:
    """One version of a skill, with its lifecycle state and its test results."""

    skill: Skill
    by: Literal["learner", "user"]
    state: State = "candidate"
    screening: history.Screened | None = None
    measurements: list[history.Measured] = field(default_factory=list)
    rolled_back: bool = False
    """Whether its promotion was rolled back. If so, only the user may promote it again."""

    @property
    def measurement(self) -> history.Measured | None:
        """The latest measurement. For a version in production, it is the latest that was conclusive."""
        if self.state == "production":
            return next((m for m in reversed(self.measurements) if m.verdict != "inconclusive"), None)
        return self.measurements[-1] if self.measurements else None

    @property
    def is_harmful(self) -> bool:
        return self.measurement is not None and self.measurement.verdict == "worse"

    @property
    def effect(self) -> float | None:
        return self.measurement.effect if self.measurement else None


@dataclass
class Entry:
    """All versions of the skill with one name."""

    latest: Version
    versions: dict[str, Version] = field(default_factory=dict)
    promotions: list[history.Promoted] = field(default_factory=list)
    """The promotions that a rollback can return to, oldest first. The last one is in force."""

    @property
    def installed(self) -> Version | None:
        return self.versions[self.promotions[-1].version] if self.promotions else None

    @property
    def current(self) -> Version:
        return self.installed or self.latest

    @property
    def pending(self) -> Version | None:
        """The version that could be tested and promoted next."""
        return None if self.latest is self.installed else self.latest


class Library:
    """All of a repository's skills, rebuilt by replaying its history."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.history = history.History(root)
        self.entries: dict[str, Entry] = {}
        self.began: dict[str, str] = {}
        """The instruction files that a promotion created and that still hold a rule, each with its opening text."""
        self.unreadable: dict[str, str] = {}
        """The problem with each skill folder whose edits could not be read, by the folder's name."""
        self.timeline: list[tuple[history.SkillEvent, dict[str, str]]] = []
        """Each recorded event about a skill, with the versions that were in production after it, by name."""
        for event in self.history.events:
            self._apply_recorded(event)

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            known = (
                f"There are: {', '.join(self.entries)}." if self.entries else "Add one with `autogpt skills add DIR`."
            )
            raise AutogptError(f"There is no skill `{name}`. {known}")
        return self.entries[name]

    def readable_entry(self, name: str) -> Entry:
        if name in self.unreadable:
            raise SkillError(self.unreadable[name])
        return self.entry(name)

    def events(self, kind: type[E]) -> list[E]:
        return [event for event in self.history.events if isinstance(event, kind)]

    def skills(self) -> Iterator[Skill]:
        return (version.skill for entry in self.entries.values() for version in entry.versions.values())

    @property
    def cutoffs(self) -> list[Landmark]:
        return [event.newest_training for event in self.events(history.Cutoff)]

    def folder(self, name: str) -> Path:
        """Return the folder that holds a skill's latest version, for the user to read and edit."""
        return self.root / FOLDER / "skills" / name

    def record(self, event: history.Event) -> None:
        self.write(*self.history.draft(event))

    def write(self, file: Path, content: bytes) -> None:
        self.history.write(file, content)
        self._apply_recorded(self.history.events[-1])

    def add(self, skill: Skill, by: Literal["learner", "user"]) -> None:
        folder = self.folder(skill.name)
        for name, file in skill.files.items():
            write_whole(folder / name, file.data)
            (folder / name).chmod(0o755 if file.mode == EXECUTABLE else 0o644)
        for name in self.entries[skill.name].latest.skill.files if skill.name in self.entries else ():
            if name not in skill.files:
                (folder / name).unlink(missing_ok=True)
        self.record(_added(skill, by))

    def record_edits(self) -> None:
        for skill in self._edited():
            self.record(_added(skill, "user"))

    def preview_edits(self) -> Self:
        """Apply the user's edits in memory without recording them, for commands that write nothing."""
        for skill in self._edited():
            self._apply(_added(skill, "user"))
        return self

    def _edited(self) -> Iterator[Skill]:
        """Yield the skills that were edited in their folders. Each is a new version, with nothing proven."""
        for folder in (file.parent for file in sorted(self.folder("").glob("*/SKILL.md"))):
            try:
                skill, entry = read_skill(folder), self.entries.get(folder.name)
            except SkillError as error:
                self.unreadable[folder.name] = str(error)
                continue
            if not entry or entry.latest.skill.version != skill.version:
                yield skill

    def _apply_recorded(self, event: history.Event) -> None:
        self._apply(event)
        if not isinstance(event, history.Cutoff | history.Learnt):
            installed = {name: entry.promotions[-1].version for name, entry in self.entries.items() if entry.promotions}
            self.timeline.append((event, installed))

    def _apply(self, event: history.Event) -> None:
        if isinstance(event, history.Cutoff | history.Learnt):
            return
        if isinstance(event, history.Added):
            added = Version(self._skill_of(event), event.by)
            entry = self.entries.setdefault(event.name, Entry(added))
            entry.latest = entry.versions.setdefault(event.version, added)
            return
        if event.name not in self.entries or event.version not in self.entries[event.name].versions:
            raise AutogptError(f"{self.history.folder} lacks the file that added `{event.name}`. Restore it from git.")
        _apply_to_entry(self.entries[event.name], event)
        self.began |= event.began if isinstance(event, history.Promoted) else {}
        in_use = {
            home(each.current.skill, each.promotions[-1].place) for each in self.entries.values() if each.installed
        }
        self.began = {path: opening for path, opening in self.began.items() if path in in_use}

    def _skill_of(self, event: history.Added) -> Skill:
        files = {
            name: File(text.encode(errors="surrogateescape"), EXECUTABLE if name in event.executable else REGULAR)
            for name, text in event.files.items()
        }
        skill = Skill(name=event.name, kind=event.kind, files=files)
        escapes = any(part in ("", "..") for name in files for part in f"{event.name}/{name}".split("/"))
        if skill.version != event.version or escapes:
            raise AutogptError(f"The text of `{event.name}` in {self.history.folder} was edited. Restore it from git.")
        return skill


def _added(skill: Skill, by: Literal["learner", "user"]) -> history.Added:
    return history.Added(
        name=skill.name,
        version=skill.version,
        kind=skill.kind,
        by=by,
        files={name: file.data.decode(errors="surrogateescape") for name, file in skill.files.items()},
        executable=tuple(name for name, file in skill.files.items() if file.mode == EXECUTABLE),
    )


def _apply_to_entry(entry: Entry, event: history.SkillEvent) -> None:
    """Apply the lifecycle change or test result in `event` to a skill's entry."""
    version, before = entry.versions[event.version], entry.installed
    match event:
        case history.Screened():
            version.screening = event
        case history.Measured():
            version.measurements.append(event)
            if event.question == "add":
                version.state = _AFTER_TEST.get(event.verdict, "candidate")
        case history.Promoted() if version is not before:
            entry.promotions.append(event)
            version.rolled_back = False
        case history.RolledBack() if version is before:
            entry.promotions.pop()
            version.rolled_back = True
        case history.Deprecated():
            version.state = "deprecated"
            if version is before:
                entry.promotions.clear()
    if before and before is not entry.installed and before.state == "production":
        before.state = "deprecated" if before.is_harmful else "validated"
    if entry.installed:
        entry.installed.state = "production"
