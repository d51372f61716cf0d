"""Taking what an agent left, without parsing it."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import msgspec

from pytest_autogpt.agents.files.names import is_agent_file, is_document
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.diffs import make_patch, rebased
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import RawOutput
from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.core.trees import File, overlaid
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.manifest import FileManifest, changes_since, read_file
from pytest_autogpt.runtime.protocol import Finished
from pytest_autogpt.tasks.context import TaskContext

Role = Literal["trial", "learner", "judge"]

LARGEST_SCRATCH = 50_000_000
"""How many bytes of an agent's scratch files are stored with its output."""

_LOGS_AND_DATA = {".log", ".txt", ".out", ".json", ".jsonl", ".yaml", ".yml", ".md", ".csv", ".db", ".sqlite", ""}


@dataclass(frozen=True, kw_only=True)
class RecoveryRecord:
    """What it takes to collect an agent's work. It lies beside the snapshot, for a later run if this one is killed."""

    trial: str
    """The id of the trial, or the name of the learner's or judge's folder in the store."""
    role: Role = "trial"
    config: Config
    prompt: str
    notes: list[str]
    manifest: FileManifest
    output_files: tuple[str, ...] = ("**/*",)
    litter: str = ""
    reader: str | None = None
    """The key of the agent whose `read` is wanted. It is empty if that goes through a fixture, and None in format 1."""
    number: int = 1
    earlier_cost_usd: float = 0.0

    def leave_in(self, workspace: Workspace) -> None:
        # The status of an earlier start must not pass for this one's.
        (workspace.root / "agent/status.json").unlink(missing_ok=True)
        write_whole(_record_file(workspace), to_json(self).encode())

    @classmethod
    def left_in(cls, workspace: Workspace) -> Self:
        stored = json.loads(_record_file(workspace).read_text())
        # Format 1 called the manifest a survey.
        return msgspec.convert({"manifest": stored.get("survey"), **stored}, cls)


def is_unsaved(workspace: Workspace) -> bool:
    """Return whether a workspace holds a finished run that is paid for and not yet stored."""
    return _record_file(workspace).exists() and (workspace.root / "agent/status.json").exists()


def mark_saved(workspace: Workspace) -> None:
    _record_file(workspace).unlink(missing_ok=True)


def _record_file(workspace: Workspace) -> Path:
    """The name is the one that format 1 used, so that a run which was killed before an upgrade is found."""
    return workspace.root / "ticket.json"


def collect_trial(context: TaskContext, workspace: Workspace, record: RecoveryRecord, done: Finished) -> RawOutput:
    """Return what an agent did with a task."""
    manifest, shown = record.manifest, context.shown
    source_folders = {path.partition("/")[0] for path in context.task.source_files if "/" in path}
    changes, too_large = changes_since(manifest, workspace.code, shown, context.fixed, source_folders)
    for path in list(changes):
        # An edit to the variant's own instructions would not apply anywhere else.
        if (path in manifest.altered and is_agent_file(path)) or (
            record.litter and path not in shown and _is_litter(path, changes[path], record.litter)
        ):
            del changes[path]
        elif path in manifest.altered and (mine := changes[path]):
            # Grading runs set-up again, so what that did to this file must not be in the patch too.
            merged = rebased(mine, manifest.altered[path], shown[path]) if path in shown else None
            changes[path] = merged.file if merged else mine
            # Nor must today's text of a document that the variant brought.
            if (not merged or merged.has_conflict) and path not in context.own_files and is_document(path):
                del changes[path]
    return replace(
        _raw_output(workspace, record, done),
        patch=make_patch(shown, overlaid(shown, changes)),
        changed_source=any(_is_source(context, path) for path in changes),
        notes=(*record.notes, *(f"{path} was too large for the patch." for path in too_large)),
    )


def _is_litter(path: str, file: File | None, pattern: str) -> bool:
    """An agent's sandbox that is killed also leaves the empty dotfiles with which it shields the real ones."""
    return bool(re.fullmatch(pattern, path) or (path.startswith(".") and file and not file.data))


def collect_side_run(workspace: Workspace, record: RecoveryRecord, done: Finished) -> RawOutput:
    """Return a learner's or judge's output, whose patch adds the files that it wrote under ``candidates/``."""
    changes, _ = changes_since(record.manifest, workspace.code, {}, (), ())
    written = {path: file for path, file in changes.items() if file and path.startswith("candidates/")}
    return replace(_raw_output(workspace, record, done), patch=make_patch({}, written), changed_source=bool(written))


def _raw_output(workspace: Workspace, record: RecoveryRecord, done: Finished) -> RawOutput:
    scratch, room, files = workspace.root / "scratch", LARGEST_SCRATCH, {}
    for path in (found for pattern in record.output_files for found in sorted(scratch.glob(pattern))):
        # A link may lead to a login.
        if path.resolve() == path and path.is_file() and path.stat().st_size <= room and (file := read_file(path)):
            files[path.relative_to(scratch).as_posix()] = file
            room -= len(file.data)
    return RawOutput(
        prompt=record.prompt,
        stdout=done.stdout,
        stderr=done.stderr,
        exit_code=done.exit_code,
        timed_out=done.timed_out,
        duration_s=round(done.duration_s, 3),
        changed_source=False,
        notes=tuple(record.notes),
        workspace=str(workspace.root),
        scratch=files,
        number=record.number,
        earlier_cost_usd=record.earlier_cost_usd,
    )


def _is_source(context: TaskContext, path: str) -> bool:
    """Return whether changing `path` is work on the task. An agent that fails to start may still write a log."""
    suffix, task = PurePosixPath(path).suffix, context.task
    if path in task.source_files:
        return True
    if context.layout.role(path) != "source" or is_agent_file(path) or suffix == ".log":
        return False
    return (
        path in context.shown or suffix in {PurePosixPath(each).suffix for each in task.source_files} - _LOGS_AND_DATA
    )
