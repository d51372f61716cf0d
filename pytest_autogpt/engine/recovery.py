"""Clearing up after a run that was killed, without losing what it had paid for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Attempt, Sources, Task, Verdict
from pytest_autogpt.core.serialization import from_json
from pytest_autogpt.core.settings import TestSettings
from pytest_autogpt.engine.attempt import RecoveryRecord, collect, is_unsaved, ticket_file
from pytest_autogpt.execution.executor import read_finished
from pytest_autogpt.execution.workspace import Workspace, abandoned_workspaces
from pytest_autogpt.store import Store
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.registry import load_sources

AgentFinder = Callable[[str, Config], Agent]


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """What the store knows of a trial whose snapshot was left behind."""

    is_ours: bool
    task: Task | None = None
    """With `sources`, if its agent's work is still missing."""
    sources: Sources | None = None


class Bookkeeper(Protocol):
    """`RecoveryStore`, or on another host the controller."""

    def waiting(self, trial: str) -> Waiting: ...

    def save_recovered(self, trial: str, attempt: Attempt | None, problem: str) -> None: ...


@dataclass(frozen=True)
class RecoveryStore:
    git: Git
    store: Store

    def waiting(self, trial: str) -> Waiting:
        begun = self.store.trial(trial)
        if not begun or begun.run:
            return Waiting(is_ours=begun is not None)
        task = self.store.all_tasks()[begun.task]
        return Waiting(is_ours=True, task=task, sources=load_sources(self.git, task))

    def save_recovered(self, trial: str, attempt: Attempt | None, problem: str) -> None:
        begun = self.store.trial(trial)
        assert begun
        task = self.store.all_tasks()[begun.task]
        if attempt:
            self.store.save_attempt(begun, task, attempt)
        else:
            self.store.save_verdict(begun, task, Verdict(reason="harness", detail=problem), b"")


def recover(books: Bookkeeper, agent_named: AgentFinder, *, remove_kept: bool = False) -> int:
    """Store this machine's finished runs, remove its abandoned snapshots, and return how many were removed."""
    removed = 0
    for workspace in abandoned_workspaces():
        try:
            done_with = not is_unsaved(workspace) or _store_run(books, agent_named, workspace)
            if done_with and (remove_kept or not workspace.kept):
                workspace.remove()
                removed += 1
        finally:
            workspace.release()
    return removed


def _store_run(books: Bookkeeper, agent_named: AgentFinder, workspace: Workspace) -> bool:
    """False if it must wait for another run: one in its own repository, or one that knows its agent."""
    try:
        ticket = from_json(ticket_file(workspace).read_text(), RecoveryRecord)
    except ValueError:
        return True
    waiting, finished = books.waiting(ticket.trial), read_finished(workspace.root / "agent")
    if waiting.task and waiting.sources and finished:
        try:
            agent = agent_named(ticket.config.bench.agent, ticket.config)
        except AutogptError:
            return False
        case = TaskContext(waiting.task, waiting.sources, TestSettings.of(ticket.config))
        try:
            attempt = collect(case, workspace, agent, ticket, finished)
        except Exception as error:
            # It will fail the same way for ever, and must not stand in the way of every later run.
            books.save_recovered(ticket.trial, None, f"The agent's work could not be collected: {error!r}")
        else:
            books.save_recovered(ticket.trial, attempt, "")
    return waiting.is_ours
