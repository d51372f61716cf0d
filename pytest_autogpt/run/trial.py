"""One trial, from its slot in a run to its stored verdict."""

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Verdict
from pytest_autogpt.run.checking import check_task
from pytest_autogpt.run.register import Result
from pytest_autogpt.run.regrading import regrade_task
from pytest_autogpt.run.steps import Steps


def run_trial(steps: Steps) -> Result:
    """Replay a trial, or pay for it, and grade and check its patch. Each stage that is already stored is passed over.

    Raises InvalidTaskError if the task cannot be scored, and NotStartedError if the budget does not allow an agent.
    """
    coordinator, task = steps.worker.coordinator, steps.loaded
    # The trial is looked up by all that the agent would get. A new one needs a verified task and room in the budget.
    trial = steps.trial
    try:
        if trial.run is None or trial.awaits_fixture:
            # The agent works in a snapshot. Its patch and raw output are stored before they are read.
            attempt = steps.attempt()
            if trial.awaits_fixture:
                coordinator.trials.save_attempt(trial.id, attempt)
            coordinator.budget.settle()
            task.grade(trial.id, attempt)
        elif not trial.scored:
            task.grade(trial.id, coordinator.trials.attempt(trial.id))
    except (AutogptError, OSError) as error:
        coordinator.budget.settle()
        coordinator.trials.save_verdict(
            trial.id, Verdict(reason="harness", detail=str(error)), None, task.tester.take_log()
        )
    # This verdict and those that it will be compared with must come from the same tests and settings.
    failures = regrade_task(task, coordinator.trials)
    if trial.id in failures:
        raise failures[trial.id]
    # The project's checks have no say in the verdict. They decide whether a solved trial is also accepted.
    check_task(task, coordinator.trials)
    return coordinator.trials.finish(steps.slot.key, trial.id)
