"""What evolution is handed: a way to run trials, and someone to tell."""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Protocol, Self

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.store.revisions import Arm, SetUpKeys

_ENOUGH = "There is enough evidence."


@dataclass(frozen=True, kw_only=True)
class SetUp:
    """An agent and its tasks, once options and hooks have been applied."""

    agent: Agent
    config: Config
    keys: SetUpKeys
    tasks: list[Task]
    checkouts: list[str]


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
    is_dry_run: bool = False

    def applied_to(self, plan: Plan) -> Plan:
        """Return `plan` with this batch's arms and tasks in place of its own."""
        known = {task.id: task for task in plan.tasks}
        if gone := [name for name in self.tasks if name not in known]:
            raise AutogptError(f"The task {gone[0]} is gone: the history changed during this command. Run it again.")
        return replace(plan, arms=self.arms, tasks=[known[name] for name in self.tasks], repeat=self.repeats)

    def watch(self, coordinator: RunCoordinator, lost: Collection[str]) -> None:
        """Have the run stop as soon as there is enough evidence, before any worker begins another trial."""
        asking = threading.Lock()

        def stop_if_enough() -> None:
            with asking:
                self.confirmed.update(result.trial.id for result in list(coordinator.trials.results))
                if self.is_enough(list(lost)):
                    self.budget.stop(_ENOUGH)

        coordinator.trials.on_result = stop_if_enough
        coordinator.trials.on_notice = lambda line: self.say(f"{line[0].upper()}{line[1:]}.")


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

    @classmethod
    def of(cls, coordinator: RunCoordinator, lost: Iterable[str], *, cut_by_budget: bool) -> Self:
        stopped, by_outage = coordinator.budget.stop_reason()
        problem = "" if stopped == _ENOUGH else stopped
        return cls(
            scored=sum(result.trial.scored and not result.replayed for result in coordinator.trials.results),
            lost=frozenset(lost),
            out_of_money=cut_by_budget and not stopped,
            problem=problem,
            outage=by_outage and bool(problem),
        )


class Engine(Protocol):
    """A way to call `run_trial` for many slots. The command's goes through the plugin, for hooks and for xdist."""

    def set_up(self, agent: str | None = None, model: str | None = None) -> SetUp:
        """Return an agent's set-up. By default that is the agent that is measured."""

    def verify(self, on_task: Callable[[int], None]) -> dict[str, Verification]:
        """Return the verifications of the tasks in use. `on_task` is told how many are done."""

    def run(self, batch: Batch) -> BatchOutcome: ...


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def progress(self, line: str) -> None:
        """Show a line that the next one, of either kind, replaces."""
