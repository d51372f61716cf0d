"""What evolution is handed: a way to run trials, and someone to tell."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.engine.arm import Arm


@dataclass(frozen=True, kw_only=True)
class SetUp:
    """An agent and its tasks, once options and hooks have had their say."""

    agent: Agent
    config: Config
    settings: dict[str, object]
    """What a revision records, less the agent files."""
    tasks: list[Task]
    checkouts: list[str]


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Tasks are run in this order, each with all its arms before the next. Stored trials are replayed."""

    arms: list[Arm]
    tasks: list[str]
    repeats: int
    budget: float
    """Dollars; 0 for no cap."""
    budget_asked_for: bool
    is_enough: Callable[[Collection[str]], bool]
    """Asked after each trial, with the tasks that have been lost to an error so far."""


@dataclass(frozen=True, kw_only=True)
class Ran:
    spent: float
    scored: int
    """New trials, not replayed ones."""
    unpriced: int
    lost: frozenset[str]
    """Tasks that ended in an error, or proved invalid."""
    out_of_money: bool
    problem: str
    """Why it had to stop."""
    outage: bool


class Engine(Protocol):
    def set_up(self, agent: str | None = None, model: str | None = None) -> SetUp:
        """By default, of the agent that is measured."""

    def verify(self, on_task: Callable[[int], None]) -> dict[str, Verification]:
        """Of the tasks in use. `on_task` hears how many are done."""

    def run(self, batch: Batch) -> Ran: ...


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def progress(self, line: str) -> None:
        """Outdated by the next line of either kind."""
