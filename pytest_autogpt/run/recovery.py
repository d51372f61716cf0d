"""Clearing up after a run that was killed, without losing what it had paid for."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AgentRun, RawOutput, Sources, Task, Verdict
from pytest_autogpt.core.serialization import UNREADABLE
from pytest_autogpt.core.settings import AgentSettings
from pytest_autogpt.core.workspace import Workspace, abandoned_workspaces
from pytest_autogpt.run.output import RecoveryRecord, collect_side_run, collect_trial, is_unsaved
from pytest_autogpt.run.reading import read_output
from pytest_autogpt.runtime.protocol import read_finished
from pytest_autogpt.store import Store, fingerprint
from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import with_commits
from pytest_autogpt.tasks.registry import load_sources

AgentFinder = Callable[[str, Config], Agent]


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """What the store knows of a run whose snapshot was left behind."""

    is_ours: bool
    is_missing: bool = False
    """Whether its output has still to be stored."""
    task: Task | None = None
    sources: Sources | None = None


class RecoveryStore:
    """The store's side of recovery. A worker on another host calls it through the controller."""

    def __init__(self, git: Git, store: Store) -> None:
        self._git, self._store = git, store

    def waiting(self, record: RecoveryRecord) -> Waiting:
        if record.role != "trial":
            files = self._side_files(record)
            return Waiting(
                is_ours=files.folder.is_dir(), is_missing=files.folder.is_dir() and not files.has_unread_output
            )
        trial = self._store.trial(record.trial)
        if not trial or trial.starts >= record.number or (trial.run and not trial.starts):
            return Waiting(is_ours=trial is not None)
        task = self._store.task_of(trial)
        if not with_commits(self._git, [task]):
            self.save_failure(trial.id, f"The commit of task {task.id} is gone.")
            return Waiting(is_ours=True)
        return Waiting(is_ours=True, is_missing=True, task=task, sources=load_sources(self._git, task))

    def save_output(self, record: RecoveryRecord, output: RawOutput) -> None:
        if record.role != "trial":
            self._side_files(record).write_output(output)
        else:
            self._store.save_output(record.trial, output)

    def save_run(self, trial: str, run: AgentRun) -> None:
        self._store.save_run(trial, run)

    def save_failure(self, trial: str, problem: str) -> None:
        detail = f"The agent's work could not be collected. {problem}"
        self._store.save_verdict(trial, Verdict(reason="harness", detail=detail))

    def _side_files(self, record: RecoveryRecord) -> TrialFiles:
        return (self._store.judge_files if record.role == "judge" else self._store.learner_files)(record.trial)


def recover(store: RecoveryStore, find_agent: AgentFinder, *, remove_kept: bool = False) -> int:
    """Store this machine's finished runs, remove its abandoned snapshots, and return how many were removed."""
    removed = 0
    for workspace in abandoned_workspaces():
        try:
            done_with = not is_unsaved(workspace) or _store_run(store, find_agent, workspace)
            if done_with and (remove_kept or not workspace.kept):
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
    waiting, finished = store.waiting(record), read_finished(workspace.root / "agent")
    if not (waiting.is_missing and finished):
        return waiting.is_ours
    if not (waiting.task and waiting.sources):
        store.save_output(record, collect_side_run(workspace, record, finished))
        return True
    context = TaskContext(waiting.task, waiting.sources, record.config.bench)
    try:
        output = collect_trial(context, workspace, record, finished)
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
        if record.reader in (None, fingerprint.of_agent(agent, name)):
            return read_output(agent, output, workspace, AgentSettings.of(record.config))
    return None
