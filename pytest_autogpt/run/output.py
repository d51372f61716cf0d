"""Taking what an agent left, without parsing it."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import msgspec

from pytest_autogpt.agents.files.names import is_agent_file, is_document
from pytest_autogpt.checks.rules.proposals import PROPOSALS_FILE
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.diffs import make_patch, rebased
from pytest_autogpt.core.files import is_real_file, write_whole
from pytest_autogpt.core.hosts import covered
from pytest_autogpt.core.records import RawOutput
from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.core.trees import SUBMODULE, File, Tree, is_code, overlaid
from pytest_autogpt.core.work import AddOnUse
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.run.large_files import ChunkWriter, set_large_files_aside
from pytest_autogpt.runtime.manifest import FileManifest, changes_since, lost_edits, read_file
from pytest_autogpt.runtime.protocol import Finished
from pytest_autogpt.runtime.secrets import Secrets
from pytest_autogpt.runtime.supervised import STATUS_FILE
from pytest_autogpt.store.migrations.leftovers import todays_recovery_record
from pytest_autogpt.tasks.context import TaskContext

Role = Literal["trial", "learner", "judge"]

AGENT_LOGS = "agent"
SCRATCH = "scratch"
LARGEST_SCRATCH = 50_000_000
"""How many bytes of an agent's scratch files are stored with its output."""

_RECORD_FILE = "ticket.json"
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
    reader: str = ""
    """The key of the agent whose `read` is wanted. If it is empty, the output is left for the trial's next run."""
    number: int = 1
    earlier_cost_usd: float = 0.0
    secrets: Secrets = field(default_factory=Secrets)
    """What is to be masked. The record is removed once the output is stored."""
    answer_hosts: tuple[str, ...] = ()
    """The project's forges and package indexes."""
    own_hosts: tuple[str, ...] = ()
    """The agent's provider and services, and the hosts that its program always tries."""
    refusal: str = ""
    """If it failed, the files and variables that the seal may have kept from it."""
    add_ons: tuple[AddOnUse, ...] = ()
    provider: str = ""

    def leave_in(self, workspace: Workspace) -> None:
        # The status of an earlier start must not pass for this one's.
        (workspace.root / AGENT_LOGS / STATUS_FILE).unlink(missing_ok=True)
        write_whole(workspace.root / _RECORD_FILE, to_json(self).encode())

    @classmethod
    def left_in(cls, workspace: Workspace) -> Self:
        record = json.loads((workspace.root / _RECORD_FILE).read_text())
        return msgspec.convert(todays_recovery_record(record), cls)


def is_unsaved(workspace: Workspace) -> bool:
    """Return whether a workspace holds a finished run that is paid for and not yet stored."""
    return (workspace.root / _RECORD_FILE).exists() and (workspace.root / AGENT_LOGS / STATUS_FILE).exists()


def mark_saved(workspace: Workspace) -> None:
    (workspace.root / _RECORD_FILE).unlink(missing_ok=True)


def collect_trial(
    context: TaskContext, workspace: Workspace, record: RecoveryRecord, finished: Finished, save_chunk: ChunkWriter
) -> RawOutput:
    """Return what an agent did with a task. Files that are too large for its patch go to `save_chunk`."""
    manifest = record.manifest
    shown = context.shown
    source_folders = {path.partition("/")[0] for path in context.task.source_files if "/" in path}
    on_disk, too_large = changes_since(manifest, workspace.code, shown, context.fixed, source_folders)
    changes, notes = _agents_own(context, record, on_disk)
    for_patch, large_files = set_large_files_aside(shown, changes, save_chunk)

    notes += [f"{path} was too large for the patch." for path in too_large]
    if large_files:
        notes.append(f"These files are graded, but are stored beside the patch for their size: {_some(large_files)}.")
    notes += _lost_edit_notes(context, lost_edits(manifest, workspace.code, shown))
    output = _raw_output(workspace, record, finished)
    return replace(
        output,
        patch=record.secrets.mask_patch(make_patch(shown, overlaid(shown, for_patch)), context.has_text),
        large_files=large_files,
        changed_source=any(_is_source(context, path) for path in changes),
        notes=(*output.notes, *notes),
    )


def collect_side_run(workspace: Workspace, record: RecoveryRecord, finished: Finished) -> RawOutput:
    """Return a learner's or judge's output, whose patch adds the files that it wrote as its answer."""
    changes, _ = changes_since(record.manifest, workspace.code, {}, (), ())
    written = {path: file for path, file in changes.items() if file and _is_an_answer(path)}
    output = _raw_output(workspace, record, finished)
    return replace(output, patch=record.secrets.mask(make_patch({}, written)), changed_source=bool(written))


def _is_an_answer(path: str) -> bool:
    return path.startswith("candidates/") or path == PROPOSALS_FILE


def _agents_own(
    context: TaskContext, record: RecoveryRecord, on_disk: dict[str, File | None]
) -> tuple[dict[str, File | None], list[str]]:
    """Return the changes without what set-up, the variant or the agent's program did, and notes for the user."""
    changes: dict[str, File | None] = {}
    notes = []
    for path, file in on_disk.items():
        at_start = record.manifest.altered.get(path)
        original = context.shown.get(path)
        if at_start and is_agent_file(path):
            # An edit to the variant's own instructions would not apply anywhere else.
            continue
        if not original and record.litter and re.fullmatch(record.litter, path):
            continue
        if at_start and file:
            # Grading runs set-up again, so what that did to this file must not be in the patch too.
            merged = rebased(file, at_start, original) if original else None
            is_clean = merged is not None and not merged.has_conflict
            if not is_clean and is_document(path) and path not in context.own_files:
                # Nor must today's text of a document that the variant brought.
                continue
            if merged:
                file = merged.file
                if merged.has_conflict:
                    notes.append(f"The agent edited lines of {path} that set-up had changed, so its patch has both.")
        changes[path] = file
    return changes, notes


def _lost_edit_notes(context: TaskContext, paths: Iterable[str]) -> Iterator[str]:
    submodules = tuple(f"{path}/" for path, file in context.shown.items() if file.mode == SUBMODULE)
    in_submodules = []
    in_generated = []
    for path in paths:
        if path.startswith(submodules):
            in_submodules.append(path)
        elif is_code(path):
            in_generated.append(path)
    if in_submodules:
        yield (
            f"The agent's edits to {_some(in_submodules)} are not graded, because set-up filled that submodule. "
            "Run `git submodule update --init --recursive` in your clone, so that its files are part of each task."
        )
    if in_generated:
        yield f"The agent's edits to {_some(in_generated)} are not graded, because set-up makes those files anew."


def _raw_output(workspace: Workspace, record: RecoveryRecord, finished: Finished) -> RawOutput:
    secrets = record.secrets
    _remove_all_but_files(workspace.root / SCRATCH)
    scratch = _scratch_files(workspace.root / SCRATCH, record.output_files)
    tried = [host for host in (*finished.reached, *finished.refused) if not covered(record.own_hosts, host)]
    return RawOutput(
        seal=finished.seal,
        refusal=record.refusal,
        fault=finished.fault,
        add_ons=record.add_ons,
        provider=record.provider,
        refused_hosts=tuple(secrets.mask_host(host) for host in finished.refused if host in tried),
        looked_up=any(covered(record.answer_hosts, host) for host in tried),
        prompt=record.prompt,
        stdout=secrets.mask(finished.stdout),
        stderr=secrets.mask(finished.stderr),
        exit_code=finished.exit_code,
        timed_out=finished.timed_out,
        duration_s=round(finished.duration_s, 3),
        changed_source=False,
        notes=tuple(record.notes),
        workspace=str(workspace.root),
        scratch={path: replace(file, data=secrets.mask(file.data)) for path, file in scratch.items()},
        number=record.number,
        earlier_cost_usd=record.earlier_cost_usd,
    )


def _remove_all_but_files(scratch: Path) -> None:
    """The agent's `read` runs outside the seal, where a link could lead it to the user's files, and a pipe hang it."""
    for folder, below, here in os.walk(scratch):
        for path in (Path(folder, name) for name in (*below, *here)):
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                os.chmod(folder, 0o700)
                path.unlink()


def _scratch_files(scratch: Path, patterns: Iterable[str]) -> Tree:
    room = LARGEST_SCRATCH
    files = {}
    for pattern in patterns:
        for path in sorted(scratch.glob(pattern)):
            if is_real_file(path) and path.stat().st_size <= room and (file := read_file(path)):
                files[path.relative_to(scratch).as_posix()] = file
                room -= len(file.data)
    return files


def _is_source(context: TaskContext, path: str) -> bool:
    """Return whether changing `path` is work on the task. An agent that fails to start may still write a log."""
    source_files = context.task.source_files
    suffix = PurePosixPath(path).suffix
    if path in source_files:
        return True
    if context.layout.role(path) != "source" or is_agent_file(path) or suffix == ".log":
        return False
    source_suffixes = {PurePosixPath(source).suffix for source in source_files} - _LOGS_AND_DATA
    return path in context.shown or suffix in source_suffixes


def _some(paths: Iterable[str]) -> str:
    names = sorted(paths)
    if len(names) > 5:
        return f"{', '.join(names[:5])} and {len(names) - 5} more"
    return ", ".join(names)
