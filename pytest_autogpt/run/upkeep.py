"""The work on a task that runs no agent: verifying, grading again, trying checks or add-ons, and showing the prompt."""

from pytest_autogpt.run.add_ons import add_ons_in_snapshot, start_add_ons
from pytest_autogpt.run.assignment import agent_snapshot, assign, prompt_for
from pytest_autogpt.run.checking import active_checks, calibrate, check
from pytest_autogpt.run.engine import open_project
from pytest_autogpt.run.events import AddOnsTried, Events, Previewed
from pytest_autogpt.run.grading import grade_alike
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.planning import plan_run
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.tasks import LoadedTask, verify
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.registry import load_sources


def do_upkeep(task: LoadedTask) -> None:
    """Do the plan's work on one task. Raises InvalidTaskError if that needs a valid one."""
    worker = task.worker
    work = worker.plan.work
    if work == "preview":
        worker.coordinator.events.emit(Previewed(prompt_for(task.context, worker.hooks)))
    elif work == "verify":
        verify(task)
    elif work == "regrade":
        _regrade(task)
    elif work == "add-ons":
        _try_add_ons(task)
    elif active_checks(worker):
        verify(task)
        calibrate(task)


def preview_without_fixtures(request: RunRequest, hooks: Hooks) -> None:
    """Tell the request's listeners the prompt of each of its tasks, with no worker."""
    events = Events(request.listeners)
    with open_project(request) as project:
        plan = plan_run(request, hooks, project.git, project.store, events).plan
    for task in plan.tasks:
        context = TaskContext(task, load_sources(project.git, task), plan.config.bench)
        events.emit(Previewed(prompt_for(context, hooks)))


def _regrade(task: LoadedTask) -> None:
    everything = task.worker.plan.regrades_all
    verify(task)
    errors = grade_alike(task, ungraded=True, everything=everything)
    check(task, everything=everything)
    for error in errors.values():
        raise error


def _try_add_ons(task: LoadedTask) -> None:
    """Start each server and hook of the plan's one arm, in the snapshot that its agent would get."""
    worker = task.worker
    [arm] = worker.plan.arms
    assignment = assign(Slot(task.context.task, 1, arm), task)
    with agent_snapshot(assignment, verify(task)) as prepared:
        add_ons = add_ons_in_snapshot(assignment.agent, prepared)
        sample = next((path for path in task.context.task.source_files if path in prepared.tree), "README.md")
        tried = start_add_ons(add_ons, prepared, arm.bench.agent_hosts, sample_file=sample)
    worker.coordinator.events.emit(AddOnsTried(tried))
