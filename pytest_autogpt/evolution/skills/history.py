"""``.autogpt/history``: all that has happened to skills, one file for each event.

Files are only ever added, and no two have the same name, so branches merge without a conflict.
"""

import json
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import msgspec

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Conclusion
from pytest_autogpt.evolution.skills.format import Kind
from pytest_autogpt.evolution.skills.placement import Place
from pytest_autogpt.evolution.skills.split import Landmark

FORMAT = 1

Question = Literal["add", "remove"]
"""Whether a skill is tested by adding it to the harness, or by taking it out."""


class _Event(msgspec.Struct, frozen=True, kw_only=True, tag_field="event", tag=str.lower):
    format: int = FORMAT
    time: str = ""


class Cutoff(_Event, frozen=True, kw_only=True):
    newest_training: Landmark


class Learnt(_Event, frozen=True, kw_only=True):
    learner: str
    context: str
    """Names the agent's set-up and the user's own agent files."""
    tasks: tuple[str, ...]
    cost_usd: float | None


class _AboutSkill(_Event, frozen=True, kw_only=True):
    name: str
    version: str


class Added(_AboutSkill, frozen=True, kw_only=True):
    kind: Kind
    by: Literal["learner", "user"]
    files: dict[str, str]
    executable: tuple[str, ...] = ()


class Screened(_AboutSkill, frozen=True, kw_only=True):
    passed: bool
    tasks: int
    wins: int
    losses: int
    cost_ratio: float | None


class Started(_AboutSkill, frozen=True, kw_only=True):
    """Written before the first trial, so that an attempt counts even if it is never finished."""

    attempt: str
    question: Question
    number: int
    series: str
    """Attempts that share one error budget."""
    newest: Landmark
    """Of the tasks that it may use."""


class Measured(_AboutSkill, frozen=True, kw_only=True):
    """Its figures are for the harness with the skill against that without, whichever the question."""

    attempt: str
    question: Question
    number: int
    verdict: Conclusion
    effect: float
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
    """Names the checkout's agent files at the time."""
    context: str
    place: Place


class Promoted(_AboutSkill, frozen=True, kw_only=True):
    effect: float
    place: Place
    began: dict[str, str]
    """An instruction file that was not there before, with what was put ahead of the rule."""


class Deprecated(_AboutSkill, frozen=True, kw_only=True):
    effect: float | None


class RolledBack(_AboutSkill, frozen=True, kw_only=True, tag="rolled_back"):
    effect: float | None
    restored: str | None


SkillEvent = Added | Screened | Started | Measured | Promoted | Deprecated | RolledBack
Event = Cutoff | Learnt | SkillEvent


class History:
    def __init__(self, root: Path) -> None:
        self.folder = root / FOLDER / "history"
        self.events = [_read(file) for file in sorted(self.folder.glob("*.json"))]
        """Oldest first."""

    def draft(self, event: Event) -> tuple[Path, bytes]:
        """The file that would record `event`."""
        # Never before the last event, whatever another machine's clock said.
        after = [datetime.fromisoformat(last.time) + timedelta(microseconds=1) for last in self.events[-1:]]
        now = max([datetime.now(UTC), *after])
        record = msgspec.to_builtins(msgspec.structs.replace(event, time=now.isoformat(timespec="microseconds")))
        words = [f"{now:%Y%m%d-%H%M%S-%f}", record["event"], record.get("name"), secrets.token_hex(2)]
        return self.folder / f"{'-'.join(filter(None, words))}.json", json.dumps(record, indent=2).encode() + b"\n"

    def write(self, file: Path, content: bytes) -> None:
        write_whole(file, content)
        self.events.append(_read(file))


def _read(file: Path) -> Event:
    try:
        record = json.loads(file.read_bytes())
        if record["format"] > FORMAT:
            raise AutogptError(
                f"{file} was written by a newer version of pytest-autogpt. Upgrade it. Nothing was changed."
            )
        event: Event = msgspec.convert(record, Event)
        datetime.fromisoformat(event.time)
    except (ValueError, KeyError, TypeError) as error:
        raise AutogptError(f"{file} is damaged ({error}). Restore it from git: the history is never edited.") from None
    return event
