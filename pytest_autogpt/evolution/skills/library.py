"""The skills of a repository and their states, as its history tells them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, TypeVar

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, File
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.format import Skill, is_text, read_skill
from pytest_autogpt.evolution.skills.placement import home
from pytest_autogpt.evolution.skills.split import Split

State = Literal["candidate", "validated", "production", "deprecated"]
E = TypeVar("E")

_AFTER_TEST: dict[str, State] = {"better": "validated", "cheaper": "validated", "worse": "deprecated"}


@dataclass(eq=False)
class Version:
    """One version of a skill, with its lifecycle state and its test results."""

    skill: Skill
    by: Literal["learner", "user"]
    state: State = "candidate"
    screening: history.Screened | None = None
    """Its latest screening, as a candidate or in production."""
    measurements: list[history.Measured] = field(default_factory=list)
    rolled_back: bool = False
    """Whether its promotion was rolled back. If so, only the user may promote it again."""
    is_own: bool = False
    """Whether it is one of the project's own skills, which autogpt never writes or removes."""

    @property
    def last_look(self) -> history.Screened | history.Measured | None:
        looks: list[history.Screened | history.Measured] = []
        if self.screening:
            looks.append(self.screening)
        if self.measurements:
            looks.append(self.measurements[-1])
        return max(looks, key=lambda event: event.time, default=None)

    @property
    def measurement(self) -> history.Measured | None:
        """The latest measurement. For a version in production, a conclusive one goes before a later that is not."""
        if not self.measurements:
            return None
        if self.state == "production":
            for measured in reversed(self.measurements):
                if measured.verdict != "inconclusive":
                    return measured
        return self.measurements[-1]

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
    own: Version | None = None

    @property
    def in_production(self) -> Version | None:
        return self.installed or self.own

    @property
    def installed(self) -> Version | None:
        """The version that a promotion has put among the agent files."""
        if not self.promotions:
            return None
        return self.versions[self.promotions[-1].version]

    @property
    def current(self) -> Version:
        return self.in_production or self.latest

    @property
    def pending(self) -> Version | None:
        """The version that could be tested and promoted next."""
        if self.latest is self.in_production:
            return None
        return self.latest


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
        self.unwritten: dict[str, File | None] = {}
        """The changes to the agent files that this command has made for a branch, and not in the checkout."""
        self.timeline: list[tuple[history.SkillEvent, dict[str, str]]] = []
        """Each recorded event about a skill, with the versions that were in production after it, by name."""
        for event in self.history.events:
            self._apply_recorded(event)

    def entry(self, name: str) -> Entry:
        if name in self.entries:
            return self.entries[name]
        if self.entries:
            raise AutogptError(f"There is no skill `{name}`. There are: {', '.join(self.entries)}.")
        raise AutogptError(f"There is no skill `{name}`. Add one with `autogpt skills add DIR`.")

    def readable_entry(self, name: str) -> Entry:
        if name in self.unreadable:
            raise SkillError(self.unreadable[name])
        return self.entry(name)

    def events(self, kind: type[E]) -> list[E]:
        return [event for event in self.history.events if isinstance(event, kind)]

    def skills(self) -> Iterator[Skill]:
        return (version.skill for entry in self.entries.values() for version in entry.versions.values())

    def split(self, further: Sequence[history.Event] = ()) -> Split:
        """Return how the tasks are split, or would be after `further` events."""
        cutoffs = []
        training_files: set[str] = set()
        for event in [*self.history.events, *further]:
            if isinstance(event, history.Cutoff):
                cutoffs.append(event.newest_training)
            elif isinstance(event, history.FileSplit):
                training_files.update(event.training_files)
        studied: set[str] = set()
        for learnt in self.events(history.Learnt):
            studied.update(learnt.tasks, learnt.changes)
        return Split(cutoffs=tuple(cutoffs), training_files=frozenset(training_files), studied=frozenset(studied))

    def held_out_ids(self, tasks: Sequence[Task]) -> set[str]:
        """Return the held-out tasks. There are none until a skill is first learnt or tested."""
        has_begun = any(isinstance(event, history.TaskEvent | history.Started) for event in self.history.events)
        if not has_begun:
            return set()
        return {task.id for task in self.split().held_out(tasks)}

    def take_own(self, skill: Skill) -> None:
        """List one of the project's own skills, with what has been measured of just this text."""
        version = Version(skill, "user", state="production", is_own=True)
        entry = self.entries.setdefault(skill.name, Entry(version))
        entry.own = version
        for event, _ in self.timeline:
            if event.own and event.name == skill.name:
                self._apply(event)

    def folder(self, name: str) -> Path:
        """Return the folder that holds a skill's latest version, for the user to read and edit."""
        return self.root / FOLDER / "skills" / name

    def record(self, event: history.Event) -> None:
        self.write(*self.history.draft(event))

    def pretend(self, event: history.Event) -> None:
        """Take an event in for this command alone, as a dry run does."""
        self.history.events.append(self.history.dated(event))
        self._apply_recorded(self.history.events[-1])

    def write(self, file: Path, content: bytes) -> None:
        self.history.write(file, content)
        self._apply_recorded(self.history.events[-1])

    def add(self, skill: Skill, by: Literal["learner", "user"]) -> None:
        entry = self.entries.get(skill.name)
        self._write_folder(skill, in_place_of=entry.latest.skill if entry else None)
        self.record(_added(skill, by))

    def catch_up_folders(self) -> None:
        """After events were copied in, write each folder that holds an earlier version, and would pass for an edit."""
        for skill in list(self._edited()):
            entry = self.entries.get(skill.name)
            if entry and skill.version in entry.versions:
                self._write_folder(entry.latest.skill, in_place_of=skill)

    def _write_folder(self, skill: Skill, in_place_of: Skill | None) -> None:
        folder = self.folder(skill.name)
        for name, file in skill.files.items():
            write_whole(folder / name, file.data)
            (folder / name).chmod(0o755 if file.mode == EXECUTABLE else 0o644)
        if in_place_of:
            for name in in_place_of.files:
                if name not in skill.files:
                    (folder / name).unlink(missing_ok=True)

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
        for file in sorted(self.folder("").glob("*/SKILL.md")):
            folder = file.parent
            try:
                skill = read_skill(folder)
            except SkillError as error:
                self.unreadable[folder.name] = str(error)
                continue
            entry = self.entries.get(folder.name)
            if not entry or entry.latest.skill.version != skill.version:
                yield skill

    def _apply_recorded(self, event: history.Event) -> None:
        self._apply(event)
        if not isinstance(event, history.TaskEvent):
            installed = {name: entry.promotions[-1].version for name, entry in self.entries.items() if entry.promotions}
            self.timeline.append((event, installed))

    def _apply(self, event: history.Event) -> None:
        if isinstance(event, history.TaskEvent):
            return
        if event.own:
            entry = self.entries.get(event.name)
            if entry and entry.own and entry.own.skill.version == event.version:
                _apply_result(entry.own, event)
            return
        if isinstance(event, history.Added):
            added = Version(self._skill_of(event), event.by)
            entry = self.entries.setdefault(event.name, Entry(added))
            entry.latest = entry.versions.setdefault(event.version, added)
            return
        if event.name not in self.entries or event.version not in self.entries[event.name].versions:
            raise AutogptError(f"{self.history.folder} lacks the file that added `{event.name}`. Restore it from git.")
        _apply_to_entry(self.entries[event.name], event)
        if isinstance(event, history.Promoted):
            self.began |= event.began
        self._forget_files_without_rules()

    def _forget_files_without_rules(self) -> None:
        in_use = set()
        for entry in self.entries.values():
            if entry.installed:
                in_use.add(home(entry.installed.skill, entry.promotions[-1].place))
        self.began = {path: opening for path, opening in self.began.items() if path in in_use}

    def _skill_of(self, event: history.Added) -> Skill:
        contents = {name: text.encode(errors="replace") for name, text in event.files.items()}
        contents.update(event.binary)
        files = {}
        for name, data in contents.items():
            mode = EXECUTABLE if name in event.executable else REGULAR
            files[name] = File(data, mode)
        skill = Skill(name=event.name, kind=event.kind, files=files)
        escapes = any(_may_escape(f"{event.name}/{name}") for name in files)
        if skill.version != event.version or escapes:
            raise AutogptError(f"The text of `{event.name}` in {self.history.folder} was edited. Restore it from git.")
        return skill


def _may_escape(path: str) -> bool:
    """Return whether a path could lead out of the folder that it is joined to."""
    return any(part in ("", "..") for part in path.split("/"))


def _added(skill: Skill, by: Literal["learner", "user"]) -> history.Added:
    return history.Added(
        name=skill.name,
        version=skill.version,
        kind=skill.kind,
        by=by,
        files={name: file.data.decode() for name, file in skill.files.items() if is_text(file.data)},
        binary={name: file.data for name, file in skill.files.items() if not is_text(file.data)},
        executable=tuple(name for name, file in skill.files.items() if file.mode == EXECUTABLE),
    )


def _apply_result(version: Version, event: history.SkillEvent) -> None:
    if isinstance(event, history.Screened):
        version.screening = event
    elif isinstance(event, history.Measured):
        version.measurements.append(event)
        if event.question == "add":
            version.state = _AFTER_TEST.get(event.verdict, "candidate")


def _apply_to_entry(entry: Entry, event: history.SkillEvent) -> None:
    """Apply the lifecycle change or test result in `event` to a skill's entry."""
    version = entry.versions[event.version]
    before = entry.installed
    _apply_result(version, event)
    match event:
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
