"""Clearing up after a run that was killed, without losing what it had paid for."""

from collections.abc import Callable

from pytest_autogpt import process
from pytest_autogpt.agents import Agent
from pytest_autogpt.config import Config
from pytest_autogpt.errors import AutogptError
from pytest_autogpt.git import Git
from pytest_autogpt.mining import load_sources
from pytest_autogpt.model import Verdict, from_json
from pytest_autogpt.snapshot import Workspace, abandoned_workspaces
from pytest_autogpt.store import Store
from pytest_autogpt.trial.attempt import Ticket, collect, is_unsaved, ticket_file
from pytest_autogpt.trial.case import Case, Host

AgentFinder = Callable[[str, Config], Agent]


def recover(git: Git, store: Store, agent_named: AgentFinder, *, remove_kept: bool = False) -> int:
    """Store finished runs, remove abandoned snapshots, and return how many were removed."""
    removed = 0
    for workspace in abandoned_workspaces():
        try:
            done_with = not is_unsaved(workspace) or _store_run(git, store, agent_named, workspace)
            if done_with and (remove_kept or not workspace.kept):
                workspace.remove()
                removed += 1
        finally:
            workspace.release()
    return removed


def _store_run(git: Git, store: Store, agent_named: AgentFinder, workspace: Workspace) -> bool:
    """False if it must wait for another run: one in its own repository, or one that knows its agent."""
    try:
        ticket = from_json(ticket_file(workspace).read_text(), Ticket)
    except ValueError:
        return True
    trial = store.trial(ticket.trial)
    finished = process.read_finished(workspace.root / "agent")
    if trial and finished and not trial.run:
        try:
            agent = agent_named(ticket.config.bench.agent, ticket.config)
        except AutogptError:
            return False
        task = store.all_tasks()[trial.task]
        case = Case(Host(repository=git.path, config=ticket.config), task, load_sources(git, task))
        try:
            attempt = collect(case, workspace, agent, ticket, finished)
        except Exception as error:
            # It will fail the same way for ever, and must not stand in the way of every later run.
            verdict = Verdict(reason="harness", detail=f"The agent's work could not be collected: {error!r}")
            store.save_verdict(trial, task, verdict, b"")
        else:
            store.save_attempt(trial, task, attempt)
    return trial is not None
