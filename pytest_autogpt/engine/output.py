"""Taking what an agent left, without parsing it; and, once that is stored, reading it."""

import json
import os
import traceback
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import msgspec

from pytest_autogpt.agents.base import Agent, Output, valid_cost
from pytest_autogpt.agents.files.names import is_agent_file, is_document
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import AgentRun, Attempt, RawOutput
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.settings import AgentSettings
from pytest_autogpt.core.trees import Tree, overlaid
from pytest_autogpt.execution.checkout import check_out
from pytest_autogpt.execution.executor import Finished
from pytest_autogpt.execution.manifest import FileManifest, changes_since, read_file
from pytest_autogpt.execution.patch import apply_patch, make_patch, rebased
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.tasks.context import TaskContext

Role = Literal["trial", "learner", "judge"]

LARGEST_SCRATCH = 50_000_000
"""How many bytes of an agent's scratch files are stored with its output."""

_LOGS_AND_DATA = {".log", ".txt", ".out", ".json", ".jsonl", ".yaml", ".yml", ".md", ".csv", ".db", ".sqlite", ""}


class UnreadableOutputError(AutogptError):
    """An agent's `read` raised. The output is stored, so nothing is lost."""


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
        if path in manifest.altered and is_agent_file(path):
            del changes[path]
        elif path in manifest.altered and (mine := changes[path]):
            # Grading runs set-up again, so what that did to this file must not be in the patch too.
            merged = rebased(mine, manifest.altered[path], shown[path]) if path in shown else None
            changes[path] = merged or mine
            # Nor must today's text of a document that the variant brought.
            if not merged and path not in context.own_files and is_document(path):
                del changes[path]
    return replace(
        _raw_output(workspace, record, done),
        patch=make_patch(shown, overlaid(shown, changes)),
        changed_source=any(_is_source(context, path) for path in changes),
        notes=(*record.notes, *(f"{path} was too large for the patch." for path in too_large)),
    )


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


def read_output(agent: Agent, raw: RawOutput, workspace: Workspace, settings: AgentSettings) -> AgentRun:
    """Have the agent read its output, which ran in `workspace`."""
    output = Output(
        stdout=raw.stdout.decode(errors="replace"),
        stderr=raw.stderr.decode(errors="replace"),
        exit_code=raw.exit_code,
        timed_out=raw.timed_out,
        changed=bool(raw.patch),
        changed_source=raw.changed_source,
        snapshot=workspace.code,
        scratch=workspace.root / "scratch",
    )
    try:
        # Through its JSON form, so that a field of the wrong type is refused now and not found in the store.
        run = from_json(to_json(agent.read(output)), AgentRun)
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        raise UnreadableOutputError(
            f"The output of {agent.name} could not be read: {error!r}, at {Path(where.filename).name}:{where.lineno}. "
            "The output and the patch are stored. Mend `read` and run again: they will be read at no cost."
        ) from None
    cost = _cost(run, settings)
    # A start that could not work adds nothing to what the earlier ones cost.
    is_known = cost is not None or (run.unavailable and raw.earlier_cost_usd)
    return replace(
        run,
        cost_usd=(cost or 0.0) + raw.earlier_cost_usd if is_known else None,
        # A subclass may find a cost after the default `read`, which saw none, took the run for an outage.
        unavailable=None if cost and run.unavailable == output.last_words else run.unavailable,
        notes=(*raw.notes, *run.notes),
        duration_s=raw.duration_s,
        exit_code=raw.exit_code,
        timed_out=raw.timed_out,
    )


def read_stored_output(agent: Agent, raw: RawOutput, tree: Tree, settings: AgentSettings) -> AgentRun:
    """Have the agent read an output whose workspace is gone, in a new one. Its patch applies to `tree`."""
    with Workspace.create() as workspace:

        def moved(data: bytes) -> bytes:
            return data.replace(os.fsencode(raw.workspace), os.fsencode(workspace.root))

        check_out(apply_patch(tree, raw.patch), workspace.code)
        check_out(
            {path: replace(file, data=moved(file.data)) for path, file in raw.scratch.items()},
            workspace.root / "scratch",
        )
        return read_output(agent, replace(raw, stdout=moved(raw.stdout), stderr=moved(raw.stderr)), workspace, settings)


def attempt_of(raw: RawOutput, run: AgentRun) -> Attempt:
    return Attempt(patch=raw.patch, run=run, prompt=raw.prompt, transcript=raw.stdout, stderr=raw.stderr)


def _cost(run: AgentRun, settings: AgentSettings) -> float | None:
    price = settings.prices.get(run.model or "") or settings.prices.get(settings.model)
    if run.cost_usd is None and price and run.input_tokens is not None and run.output_tokens is not None:
        return price.of(run.input_tokens, run.cached_tokens or 0, run.output_tokens)
    return valid_cost(run.cost_usd)
