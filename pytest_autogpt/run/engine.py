"""A run, from its request to its result. Callers bring the workers, which call `trial.run_trial` for each slot."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.checks.shared import Calibrations
from pytest_autogpt.core.git import Git, open_repository
from pytest_autogpt.core.records import AUDIT, TREND
from pytest_autogpt.grading.controls import Controls, SuiteTime
from pytest_autogpt.run import fresh
from pytest_autogpt.run.answers import StoredAnswers
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.coordinator import RepositoryReader, RunCoordinator, RuntimeSender
from pytest_autogpt.run.even_budget import EvenBudget
from pytest_autogpt.run.events import Event, Events, Selected, SlotEnded, TrialResult
from pytest_autogpt.run.expectation import Expectation, expect
from pytest_autogpt.run.first_config import ensure_config
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.plan import Plan, Slot, SlotKey
from pytest_autogpt.run.planning import Planned, plan_run
from pytest_autogpt.run.recovery import RecoveryStore, recover
from pytest_autogpt.run.register import TrialRegister
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.result import RunResult
from pytest_autogpt.run.staleness import Staleness
from pytest_autogpt.run.stopping import Look, Stop, Stopping
from pytest_autogpt.run.verifications import SharedVerifications
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.store.counted import usual_cost
from pytest_autogpt.store.replay import Replays
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.history.miner import resolve_tip

_SUITE_TIMES = "suite-times"


@dataclass(frozen=True)
class Project:
    """A repository that has a config, with its store open."""

    git: Git
    store: Store
    notes: list[str]
    """What the user should know of the config, if it has just been written."""


@contextlib.contextmanager
def open_project(request: RunRequest) -> Iterator[Project]:
    git = open_repository(request.root)
    resolve_tip(git, "HEAD")
    notes = ensure_config(git, request.options, Events(request.listeners).notice)
    with Store(git.path) as store:
        yield Project(git, store, notes)


@contextlib.contextmanager
def open_run(request: RunRequest, hooks: Hooks, warnings: list[str] | None = None) -> Iterator["Run"]:
    """Plan a run, and collect what a killed one has left. Raise AutogptError if it must not start.

    The run's own warnings are added to `warnings`, to which the caller may go on adding.
    """
    if warnings is None:
        warnings = []
    with open_project(request) as project:
        events = Events(request.listeners)
        planned = plan_run(request, hooks, project.git, project.store, events)
        warnings += [*project.notes, *planned.warnings]
        run = Run(request, project, planned, events, warnings)
        if not request.only_plans:
            recover(run.coordinator.recovery, hooks.find_agent)
            if request.options.fresh:
                fresh.note_begun(project.store, run.plan.arms)
        yield run
        if run.is_complete():
            fresh.note_finished(project.store, run.plan.arms)


class Run:
    """The controller's view of a run. Its caller says which slots it has selected, and when each has ended."""

    def __init__(
        self, request: RunRequest, project: Project, planned: Planned, events: Events, warnings: list[str]
    ) -> None:
        self.git = project.git
        self.store = project.store
        self.plan: Plan = planned.plan
        self.aliases = planned.aliases
        self.task_count = planned.task_count
        self.parts: list[Part] = planned.parts
        self.left_out = planned.left_out
        self.warnings = warnings
        self.events = events
        self.usual_costs = self._usual_costs()
        """What a trial of each arm has lately cost, by its revision."""
        self._replays = self._replays_of(planned)
        self._staleness = Staleness(self.plan)
        self._stopping_rule = request.stopping_rule
        self._expectation = Expectation()
        self._selected: list[Slot] = []
        self._endings: dict[SlotKey, SlotEnded] = {}
        self._results: list[TrialResult] = []
        events.subscribe(self._collect)

        budget = request.budget or self._new_budget()
        if self.plan.work == "trial" and not self.plan.arms[0].is_free:
            budget.expected = self.usual_costs[self.plan.arms[0].revision.id]
        suite_times = self.store.remembered(_SUITE_TIMES, dict[str, SuiteTime])
        self.coordinator = RunCoordinator(
            repository=RepositoryReader(self.git),
            runtime=RuntimeSender(open_runtime(self.plan.repository, self.plan.config)),
            verifications=SharedVerifications(self.store, self.plan),
            controls=Controls(suite_times, lambda times: self.store.remember(_SUITE_TIMES, times)),
            trials=TrialRegister(
                self.git, self.store, self.plan, self.aliases, self._replays, self._staleness, budget, events
            ),
            calibrations=Calibrations(),
            answers=StoredAnswers(self.store, budget),
            budget=budget,
            stopping=Stopping(self._look if self._stopping_rule else None),
            recovery=RecoveryStore(self.git, self.store),
            events=events,
        )

    def select(self, slots: Sequence[Slot]) -> Expectation:
        """Note the slots that will be run, in order, and return which of them will probably be paid for."""
        self._selected = list(slots)
        self.events.emit(Selected(len(slots)))
        if self.plan.work != "trial" or self.plan.arms[0].revision.purpose not in ("", AUDIT, TREND):
            return Expectation()
        expectation = expect(self.git, self.store, self.plan, self._replays, self._staleness, slots)
        self._expectation = expectation
        new = [slot.key for slot in expectation.new]
        self.coordinator.budget.expect(new)
        self.coordinator.stopping.expect([slot.key for slot in expectation.slots], new)
        return expectation

    def end_slot(self, ending: SlotEnded) -> None:
        self._endings[ending.slot] = ending
        self.coordinator.budget.note_finished(ending.slot)
        self.coordinator.stopping.note_finished(ending.slot)
        self.events.emit(ending)

    def is_complete(self) -> bool:
        """Return whether every selected trial was reached, and none was left for want of money."""
        if self.plan.work != "trial" or not self._selected or self.coordinator.budget.stopped:
            return False
        endings = [self._endings.get(slot.key) for slot in self._selected]
        return all(ending and ending.reason != "budget" for ending in endings)

    def result(self) -> RunResult:
        coordinator = self.coordinator
        return RunResult(
            plan=self.plan,
            left_out=self.left_out,
            warnings=self.warnings,
            selected=self._selected,
            endings=list(self._endings.values()),
            results=list(self._results),
            regraded=list(coordinator.trials.regraded.values()),
            checked=list(coordinator.trials.checked.values()),
            bought_again=coordinator.trials.bought_again,
            verifications=coordinator.verifications.used,
            calibrations=coordinator.calibrations.by_check(),
            judge_costs=coordinator.answers.costs,
            budget=coordinator.budget,
            parts=self.parts,
            expectation=self._expectation,
            stop=coordinator.stopping.stop,
        )

    def _look(self, tasks: Collection[str], left: int) -> Stop:
        assert self._stopping_rule
        if any(ending.reason == "budget" for ending in list(self._endings.values())):
            # The tasks that the budget passes over are still to be had, so they must not make the rest look futile.
            return ""
        revisions = [arm.revision for arm in self.plan.arms]
        config = self.plan.config
        look = Look(store=self.store, aliases=self.aliases, config=config, revisions=revisions, tasks=tasks, left=left)
        return self._stopping_rule(look)

    def _collect(self, event: Event) -> None:
        if isinstance(event, TrialResult):
            self._results.append(event)

    def _usual_costs(self) -> dict[str, float | None]:
        costs: dict[str, float | None] = {}
        for arm in self.plan.arms:
            costs[arm.revision.id] = 0 if arm.is_free else usual_cost(arm.revision, self.store)
        return costs

    def _new_budget(self) -> Budget:
        cap = self.plan.config.bench.budget
        if len(self.plan.arms) == 1:
            return Budget(cap)
        names = {arm.revision.id: arm.revision.variant for arm in self.plan.arms}
        return EvenBudget(cap, names, self.usual_costs)

    def _replays_of(self, planned: Planned) -> dict[str, Replays]:
        revisions = [arm.revision.id for arm in self.plan.arms]
        replays = {}
        for arm, arm_agent in zip(self.plan.arms, planned.agents, strict=True):
            replays[arm.revision.id] = Replays(
                self.git,
                self.store,
                self.aliases,
                arm.revision,
                arm_agent.agent,
                arm_agent.keys,
                shares=arm.shares,
                rivals=revisions,
            )
        return replays
