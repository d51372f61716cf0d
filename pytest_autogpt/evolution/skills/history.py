"""``.autogpt/history``: all that has happened to skills, one file for each event.

Files are only ever added, and no two have the same name, so branches merge without a conflict. The commit of
``evolve --branch`` has one file with copies of several events. An event that is in two files happened once.
"""

import json
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import msgspec

from pytest_autogpt.agents.base import Place
from pytest_autogpt.analysis.sequential import Obstacle
from pytest_autogpt.analysis.stats import MARGIN
from pytest_autogpt.core.config import FOLDER, Objective
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Conclusion
from pytest_autogpt.core.serialization import UNREADABLE
from pytest_autogpt.evolution.skills.format import Kind
from pytest_autogpt.evolution.skills.split import Landmark
from pytest_autogpt.store.migrations.skill_history import todays_event

FORMAT = 2
BUNDLE_FORMAT = 3
"""The format of a file that holds several events."""

Question = Literal["add", "remove"]
"""Whether a skill is tested by adding it to the agent files, or by taking it out."""


class _Event(msgspec.Struct, frozen=True, kw_only=True, tag_field="event", tag=str.lower):
    """The fields that every event has."""

    format: int = FORMAT
    time: str = ""


class Cutoff(_Event, frozen=True, kw_only=True):
    """The tasks were split into training tasks and newer, held-out ones."""

    newest_training: Landmark


class FileSplit(_Event, frozen=True, kw_only=True, tag="file_split"):
    """The history gave too few training tasks, so those that are made from some files were given to training."""

    training_files: tuple[str, ...]


class Learnt(_Event, frozen=True, kw_only=True):
    """The learner was run on some training tasks."""

    learner: str
    context: str
    """A digest of the agent's settings and the user's own agent files."""
    tasks: tuple[str, ...]
    cost_usd: float | None
    changes: tuple[str, ...] = ()
    """Those tasks' `change`, by which a made task is known to have the same answer."""
    aim: str = ""
    """A digest of the objective and its checks. It is empty for `tests`."""
    refused: dict[str, str] = {}
    """Why each candidate that was not admitted was refused, by its name."""


class _AboutSkill(_Event, frozen=True, kw_only=True):
    """An event about one version of one skill."""

    name: str
    version: str
    own: bool = False
    """Whether it is one of the project's own skills, which was found among the agent files and never added."""


class Added(_AboutSkill, frozen=True, kw_only=True):
    """A new version of a skill was added. The event holds its files."""

    kind: Kind
    by: Literal["learner", "user"]
    files: dict[str, str]
    executable: tuple[str, ...] = ()
    binary: dict[str, bytes] = {}
    """The files that are no text, in base64."""


class Screened(_AboutSkill, frozen=True, kw_only=True):
    """A skill was screened. Its wins are the pairs of trials in which the side that had it did better."""

    passed: bool
    """Whether it is worth an attempt: for a candidate that it may help, and for one in production that it may harm."""
    tasks: int
    wins: int
    losses: int
    cost_ratio: float | None
    question: Question = "add"
    pairs: int | None = None
    odds: float | None = None
    """The likelihood ratio for what `passed` says."""
    batch: str = ""
    """A key for the skills that were screened together."""
    context: str = ""
    aim: str = ""
    newest: Landmark | None = None


class Started(_AboutSkill, frozen=True, kw_only=True):
    """A held-out test began. This is written before the first trial, so that an unfinished attempt counts too."""

    attempt: str
    question: Question
    number: int
    series: str
    """A key for the attempts that share one error budget."""
    newest: Landmark
    """The newest of the tasks that the attempt may use."""
    made: bool = False
    """Whether it may use tasks from today's code, which no cutoff takes out of the held-out set."""


class Figure(msgspec.Struct, frozen=True, kw_only=True):
    """One measure of a held-out test. A rate has a `difference`, and an amount has a `ratio`."""

    without: float | None = None
    with_skill: float | None = None
    difference: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None


class Measured(_AboutSkill, frozen=True, kw_only=True):
    """A held-out test ended. Its figures are for "with the skill" against "without", whichever the question."""

    attempt: str
    question: Question
    number: int
    verdict: Conclusion
    effect: float
    """The difference in the tests' pass rate, whatever the objective."""
    interval: tuple[float, float]
    confidence: float
    tasks: int
    wins: int
    losses: int
    left_out: int
    trials: int
    cost_usd: float | None
    cost_ratio: float | None
    agent: str
    model: str | None
    agent_version: str | None
    loaded: float | None
    tasks_needed: int | None
    harness: str
    """The fingerprint of the checkout's agent files at the time. The name is a key in stored events."""
    context: str
    place: Place
    objective: Objective = "tests"
    aim: str = ""
    margin: float = MARGIN
    measures: dict[str, Figure] = {}
    tests_floor: float | None = None
    """The lowest difference in pass rate that the guard leaves possible."""
    obstacle: Obstacle | None = None
    reused: int = 0
    """How many trials of the baseline an earlier attempt had paid for. They are not among `trials`."""


class Promoted(_AboutSkill, frozen=True, kw_only=True):
    """A version was written into the agent files."""

    effect: float
    place: Place
    began: dict[str, str]
    """The instruction file that this promotion created, if any, with the text that was put ahead of the rule."""


class Deprecated(_AboutSkill, frozen=True, kw_only=True):
    """A version was retired."""

    effect: float | None


class RolledBack(_AboutSkill, frozen=True, kw_only=True, tag="rolled_back"):
    """A promotion was undone. `restored` is the version that took its place, if any."""

    effect: float | None
    restored: str | None


SkillEvent = Added | Screened | Started | Measured | Promoted | Deprecated | RolledBack
TaskEvent = Cutoff | FileSplit | Learnt
Event = TaskEvent | SkillEvent


class History:
    """The events that are recorded in one repository."""

    def __init__(self, root: Path) -> None:
        self.folder = root / FOLDER / "history"
        events = [event for file in sorted(self.folder.glob("*.json")) for event in _read(file)]
        unique = {msgspec.json.encode(event): event for event in events}
        self.events = sorted(unique.values(), key=lambda event: datetime.fromisoformat(event.time))
        """All of the events, oldest first."""

    def dated(self, event: Event) -> Event:
        time = datetime.now(UTC)
        if self.events:
            # Never before the last event, whatever another machine's clock said.
            last = datetime.fromisoformat(self.events[-1].time)
            time = max(time, last + timedelta(microseconds=1))
        return msgspec.structs.replace(event, time=time.isoformat(timespec="microseconds"))

    def draft(self, event: Event) -> tuple[Path, bytes]:
        """Return the path and content of the file that would record `event`, without writing it."""
        event = self.dated(event)
        content = json.dumps(msgspec.to_builtins(event), indent=2).encode() + b"\n"
        return self._new_file(event), content

    def bundle(self, events: Sequence[Event]) -> tuple[Path, bytes]:
        """Return the path and content of one file with copies of these events, each on a line."""
        lines = ",\n".join(json.dumps(msgspec.to_builtins(event)) for event in events)
        content = f'{{"format": {BUNDLE_FORMAT}, "events": [\n{lines}\n]}}\n'
        return self._new_file(events[-1]), content.encode()

    def write(self, file: Path, content: bytes) -> None:
        write_whole(file, content)
        self.events += _read(file)

    def _new_file(self, event: Event) -> Path:
        time = datetime.fromisoformat(event.time)
        record = msgspec.to_builtins(event)
        words = [f"{time:%Y%m%d-%H%M%S-%f}", record["event"], record.get("name"), secrets.token_hex(2)]
        return self.folder / f"{'-'.join(filter(None, words))}.json"


def _read(file: Path) -> list[Event]:
    try:
        content = json.loads(file.read_bytes())
        is_bundle = content["format"] == BUNDLE_FORMAT and "events" in content
        if content["format"] > FORMAT and not is_bundle:
            raise AutogptError(
                f"{file} was written by a newer version of pytest-autogpt. Upgrade it. Nothing was changed."
            )
        records = content["events"] if is_bundle else [content]
        events: list[Event] = [msgspec.convert(todays_event(record), Event) for record in records]
        for event in events:
            datetime.fromisoformat(event.time)
    except (*UNREADABLE, AttributeError, KeyError, TypeError) as error:
        raise AutogptError(f"{file} is damaged ({error}). Restore it from git: the history is never edited.") from None
    return events
