"""All the records of a store, in today's format, apart from any database."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_autogpt.core.records import Revision, Task, Trial


@dataclass(frozen=True, kw_only=True)
class StoredRevision:
    revision: Revision
    used: float
    """When it last ran."""
    agent_files: dict[str, str] | None
    """The text of the files that its agent saw, if that was recorded."""


@dataclass(frozen=True, kw_only=True)
class StoredTrial:
    trial: Trial
    task: Task
    folder: Path


class VerificationRow(NamedTuple):
    task: str
    settings: str
    conditions: str
    data: str


@dataclass(frozen=True, kw_only=True)
class Contents:
    revisions: list[StoredRevision]
    trials: list[StoredTrial]
    verifications: list[VerificationRow] = field(default_factory=list)
    remembered: dict[str, str] = field(default_factory=dict)
    """The JSON of each value that `Store.remembered` gives, by its key."""
    tasks: list[tuple[str, int | None, str]] = field(default_factory=list)
    """The id, position and JSON of each task that was mined."""
