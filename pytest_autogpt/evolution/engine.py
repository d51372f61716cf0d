"""How evolution asks the engine for trials, and whom it tells."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Protocol

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.events import Event, Notice, SlotEnded, TrialResult, on_each_slot
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.run.planning import Planned
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.runtime.protocol import Repository
from pytest_autogpt.store.revisions import SetUpKeys

_ENOUGH = "There is enough evidence."


@dataclass(frozen=True, kw_only=True)
class SetUp:
    """An agent and its tasks, once options and hooks have been applied."""

    agent: Agent
    config: Config
    keys: SetUpKeys
    tasks: list[Task]
    repository: Repository


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Trials to run in this order of tasks, each task with all its arms before the next. Stored ones are replayed."""

    arms: list[Arm]
    tasks: list[str]
    repeats: int
    budget: Budget
    is_enough: Callable[[Collection[str]], bool]
    """It is asked after each trial, with the tasks that have been lost to an error so far."""
    say: Callable[[str], None]
    confirmed: set[str]
    """The id of each trial that is run or replayed is added to this."""


@dataclass(frozen=True, kw_only=True)
class BatchOutcome:
    scored: int
    """How many new trials were scored. Replayed ones do not count."""
    lost: frozenset[str]
    """The tasks that ended in an error, or proved invalid."""
    out_of_money: bool
    problem: str
    """Why the batch had to stop, if it did."""
    outage: bool


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def progress(self, line: str) -> None:
        """Show a line that the next one, of either kind, replaces."""


@dataclass(frozen=True, kw_only=True)
class Engine:
    """Makes evolution's requests from the command's. `plan` and `launch` bring the user's hooks, and xdist."""

    request: RunRequest
    plan: Callable[[RunRequest], Planned]
    launch: Callable[[RunRequest], RunResult]

    def set_up(self, agent: str | None = None, model: str | None = None) -> SetUp:
        """Return an agent's set-up. By default that is the agent that is measured."""
        options = self.request.options
        if agent not in (None, options.agent):
            options = replace(options, agent=agent, model=None)
        if model:
            options = replace(options, model=model)
        planned = self.plan(replace(self.request, options=options, only_plans=True))
        return SetUp(
            agent=planned.agents[0].agent,
            config=planned.plan.config,
            keys=planned.agents[0].keys,
            tasks=planned.plan.tasks,
            repository=planned.plan.repository,
        )

    def verify(self, on_task: Callable[[int], None]) -> dict[str, Verification]:
        """Return the verifications of the tasks in use. `on_task` is told how many are done."""
        options = replace(self.request.options, agent=None, model=None)
        progress = on_each_slot(lambda done, total: on_task(done))
        request = replace(self.request, options=options, work="verify", listeners=[progress])
        return self.launch(request).verifications

    def run(self, batch: Batch) -> BatchOutcome:
        request = replace(
            self.request,
            options=replace(self.request.options, repeat=batch.repeats),
            arms=batch.arms,
            tasks=batch.tasks,
            budget=batch.budget,
            listeners=[_Watcher(batch)],
        )
        result = self.launch(request)
        if gone := set(batch.tasks) - {task.id for task in result.plan.tasks}:
            raise AutogptError(f"The task {min(gone)} is gone: the history changed during this command. Run it again.")
        stopped, by_outage = batch.budget.stop_reason()
        problem = "" if stopped == _ENOUGH else stopped
        return BatchOutcome(
            scored=sum(new.trial.scored and not new.replayed for new in result.results),
            lost=frozenset(result.lost),
            out_of_money=bool(result.reasons()["budget"]) and not stopped,
            problem=problem,
            outage=by_outage and bool(problem),
        )


class _Watcher:
    """Stops a run as soon as there is enough evidence, before any worker begins another trial."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._lost: set[str] = set()
        self._asking = threading.Lock()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._batch.say(f"{event.text[0].upper()}{event.text[1:]}.")
        elif isinstance(event, TrialResult):
            with self._asking:
                self._batch.confirmed.add(event.trial.id)
                self._stop_if_enough()
        elif isinstance(event, SlotEnded) and event.is_lost:
            with self._asking:
                self._lost.add(event.slot.task)
                self._stop_if_enough()

    def _stop_if_enough(self) -> None:
        if self._batch.is_enough(list(self._lost)):
            self._batch.budget.stop(_ENOUGH)
