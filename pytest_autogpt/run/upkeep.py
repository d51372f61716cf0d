"""The work on a task that runs no agent: verifying, grading again, trying the checks, and rendering the prompt."""

from pytest_autogpt.run.assignment import prompt_for
from pytest_autogpt.run.checking import active_checks, calibrate, check
from pytest_autogpt.run.engine import open_project
from pytest_autogpt.run.events import Events, Previewed
from pytest_autogpt.run.grading import grade_alike
from pytest_autogpt.run.hooks import Hooks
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
