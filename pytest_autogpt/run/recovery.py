"""Clearing up after a run that was killed, without losing what it had paid for."""

import contextlib
from dataclasses import dataclass
from functools import partial

from pytest_autogpt.agents.registry import AgentFinder
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AgentRun, RawOutput, Task, Verdict
from pytest_autogpt.core.serialization import UNREADABLE
from pytest_autogpt.core.workspace import Workspace, abandoned_workspaces
from pytest_autogpt.run.output import AGENT_LOGS, RecoveryRecord, collect_side_run, collect_trial, is_unsaved
from pytest_autogpt.run.reading import read_output
from pytest_autogpt.runtime.supervised import read_finished
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import with_commits
from pytest_autogpt.tasks.listing import Listing, SourceReader
from pytest_autogpt.tasks.registry import list_sources


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """What the store knows of a run whose snapshot was left behind."""

    is_ours: bool
    is_missing: bool = False
    """Whether its output has still to be stored."""
    task: Task | None = None
    listing: Listing | None = None


class RecoveryStore:
    """The store's side of recovery. A worker calls it through the controller."""

    def __init__(self, git: Git, store: Store) -> None:
        self._git = git
        self._store = store

    def waiting(self, record: RecoveryRecord) -> Waiting:
        if record.role != "trial":
            files = self._side_files(record)
            is_ours = files.folder.is_dir()
            return Waiting(is_ours=is_ours, is_missing=is_ours and not files.has_unread_output())
        trial = self._store.trial(record.trial)
        if trial is None:
            return Waiting(is_ours=False)
        if trial.starts >= record.number or (trial.run and not trial.starts):
            return Waiting(is_ours=True)
        task = self._store.task_of(trial)
        if not with_commits(self._git, [task]):
            self.save_failure(trial.id, f"The commit of task {task.id} is gone.")
            return Waiting(is_ours=True)
        return Waiting(is_ours=True, is_missing=True, task=task, listing=list_sources(self._git, task))

    def blobs(self, ids: list[str]) -> dict[str, bytes]:
        return self._git.blobs(ids)

    def save_chunk(self, trial: str, sha1: str, offset: int, data: bytes) -> None:
        self._store.save_chunk(trial, sha1, offset, data)

    def save_output(self, record: RecoveryRecord, output: RawOutput) -> None:
        if record.role == "trial":
            self._store.save_output(record.trial, output)
        else:
            self._side_files(record).write_output(output)

    def save_run(self, trial: str, run: AgentRun) -> None:
        self._store.save_run(trial, run)

    def save_failure(self, trial: str, problem: str) -> None:
        detail = f"The agent's work could not be collected. {problem}"
        self._store.save_verdict(trial, Verdict(reason="harness", detail=detail))

    def _side_files(self, record: RecoveryRecord) -> TrialFiles:
        if record.role == "judge":
            return self._store.judge_files(record.trial)
        return self._store.learner_files(record.trial)


def recover(store: RecoveryStore, find_agent: AgentFinder, *, remove_kept: bool = False) -> int:
    """Store this machine's finished runs, remove its abandoned snapshots, and return how many were removed."""
    removed = 0
    for workspace in abandoned_workspaces():
        try:
            is_done_with = not is_unsaved(workspace) or _store_run(store, find_agent, workspace)
            if is_done_with and (remove_kept or not workspace.is_kept()):
                workspace.remove()
                removed += 1
        finally:
            workspace.release()
    return removed


def _store_run(store: RecoveryStore, find_agent: AgentFinder, workspace: Workspace) -> bool:
    """Return False if the workspace must wait for a run in its own repository."""
    try:
        record = RecoveryRecord.left_in(workspace)
    except UNREADABLE:
        return True
    waiting = store.waiting(record)
    finished = read_finished(workspace.root / AGENT_LOGS)
    if not (waiting.is_missing and finished):
        return waiting.is_ours
    if not (waiting.task and waiting.listing):
        store.save_output(record, collect_side_run(workspace, record, finished))
        return True
    context = TaskContext(waiting.task, SourceReader(store.blobs).read(waiting.listing), record.config.bench)
    try:
        output = collect_trial(context, workspace, record, finished, partial(store.save_chunk, record.trial))
    except Exception as error:
        # It will fail the same way for ever, and must not stand in the way of every later run.
        store.save_failure(record.trial, repr(error))
        return True
    store.save_output(record, output)
    if run := _read_now(find_agent, record, output, workspace):
        store.save_run(record.trial, run)
    return True


def _read_now(
    find_agent: AgentFinder, record: RecoveryRecord, output: RawOutput, workspace: Workspace
) -> AgentRun | None:
    """Read the output while its workspace is whole, if its agent is at hand. Otherwise its next run reads it."""
    name = record.config.bench.agent
    with contextlib.suppress(AutogptError):
        agent = find_agent(name, record.config)
        if record.reader == fingerprint.of_agent(agent, name):
            return read_output(agent, output, workspace, record.config, record.secrets)
    return None
