"""One trial, from its slot in a run to its stored verdict."""

import contextlib
from collections.abc import Iterator

from pytest_autogpt.core.errors import AddOnError, AutogptError
from pytest_autogpt.core.records import Trial, Verdict
from pytest_autogpt.run.assignment import Assignment, agent_snapshot, assign, inputs_of
from pytest_autogpt.run.attempt import read_stored_attempt, run_agent
from pytest_autogpt.run.checking import check
from pytest_autogpt.run.events import TrialResult
from pytest_autogpt.run.grading import grade, grade_alike
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.recovery import recover
from pytest_autogpt.run.tasks import LoadedTask, load, verify
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.store.identity import Inputs


class NotStartedError(Exception):
    """The budget is spent, or the run is stopping."""


class NotNeededError(Exception):
    """The comparison has its answer."""


def run_trial(slot: Slot, worker: Worker) -> TrialResult:
    """Replay a trial or pay for it, then grade and check its patch. Each stage that is stored already is passed over.

    Raises InvalidTaskError if the task cannot be scored, NotNeededError if the comparison has stopped, and
    NotStartedError if the budget does not allow an agent.
    """
    require_need(slot, worker)
    require_money_or_replay(slot, worker)
    task = load(worker, slot.task)
    assignment = assign(slot, task)
    inputs = inputs_of(assignment)
    trial = find_trial(assignment, inputs)
    if trial is None:
        require_money(slot, worker)
        verification = verify(task)
        with reserve(slot, worker):
            trial = begin_trial(assignment, inputs)
            with errors_stored(task, trial), agent_snapshot(assignment, verification) as snapshot:
                run_agent(assignment, snapshot, trial)
    elif trial.run is None:
        with errors_stored(task, trial):
            read_stored_attempt(assignment, trial)
    return conclude(slot, task, trial)


def conclude(slot: Slot, task: LoadedTask, trial: Trial) -> TrialResult:
    """Grade and check a trial whose agent is done with."""
    trials = task.worker.coordinator.trials
    trial = trials.stored(trial.id)
    if trial.run and not trial.scored and not trial.awaits_fixture:
        with errors_stored(task, trial):
            grade(task, trial)
    # This verdict and those that it will be compared with must come from the same tests and settings.
    errors = grade_alike(task)
    if trial.id in errors:
        raise errors[trial.id]
    # The project's checks have no say in the verdict. They decide whether a solved trial is also accepted.
    check(task)
    return trials.finish(slot.key, trial.id)


def require_need(slot: Slot, worker: Worker) -> None:
    if not worker.coordinator.stopping.admits(slot.key):
        raise NotNeededError


def require_money_or_replay(slot: Slot, worker: Worker) -> None:
    coordinator = worker.coordinator
    if coordinator.budget.refuses(slot.key) and not coordinator.trials.may_replay(slot.key):
        raise NotStartedError


def require_money(slot: Slot, worker: Worker) -> None:
    if worker.coordinator.budget.refuses(slot.key):
        raise NotStartedError


def find_trial(assignment: Assignment, inputs: Inputs) -> Trial | None:
    """Return the stored trial that had these inputs. Until the slot is over, no other run pays for one like it."""
    worker = assignment.task.worker
    worker.coordinator.trials.claim(assignment.slot.key, inputs)
    # A run that had this attempt may have been killed just after its agent had finished.
    recover(worker.coordinator.recovery, worker.hooks.find_agent)
    return worker.coordinator.trials.find(assignment.slot.key, inputs)


@contextlib.contextmanager
def reserve(slot: Slot, worker: Worker) -> Iterator[None]:
    """Hold room in the budget for one agent, and charge for it at the end."""
    budget = worker.coordinator.budget
    if not budget.admit(slot.key):
        raise NotStartedError
    try:
        yield
    finally:
        budget.settle()


def begin_trial(assignment: Assignment, inputs: Inputs) -> Trial:
    task = assignment.task
    return task.worker.coordinator.trials.begin(assignment.slot.key, task.context.task, inputs)


@contextlib.contextmanager
def errors_stored(task: LoadedTask, trial: Trial) -> Iterator[None]:
    """Store a fault of ours or of the machine's as the trial's verdict. It is not scored, and is tried again."""
    try:
        yield
    except (AutogptError, OSError) as error:
        if isinstance(error, AddOnError):
            task.worker.coordinator.budget.stop(str(error))
        verdict = Verdict(reason="harness", detail=str(error))
        task.worker.coordinator.trials.save_verdict(trial.id, verdict, None, task.tester.take_log())
