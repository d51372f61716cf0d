"""Bringing the checks of a task's stored patches up to date. No agent is run, but for a judge."""

from functools import partial

from pytest_autogpt.checks.checker import ActiveCheck, TaskChecker
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Environment
from pytest_autogpt.run.judges import make_judge
from pytest_autogpt.run.large_files import load_large_files
from pytest_autogpt.run.register import Gradable
from pytest_autogpt.run.tasks import InvalidTaskError, LoadedTask, verify
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.identity import test_conditions


def check(task: LoadedTask, *, everything: bool = False) -> None:
    """Apply to each scored patch the checks that it has no current result for, or with `everything` all of them."""
    for gradable in task.worker.coordinator.trials.gradable(task.id):
        if gradable.trial.scored and task.is_base_of(gradable.trial, hide_tests=gradable.hide_tests):
            with _checker_for(task, hide_tests=gradable.hide_tests) as checker:
                _check_trial(gradable, checker, task.worker, everything=everything)


def calibrate(task: LoadedTask) -> None:
    """Apply every check to the task's real fix, for ``autogpt doctor``."""
    with _checker_for(task, hide_tests=task.context.settings.hide_tests) as checker:
        for name in active_checks(task.worker):
            checker.calibrate(name)


def active_checks(worker: Worker) -> dict[str, ActiveCheck]:
    """Return the config's checks, and then those of hooks."""
    if worker.checks is not None:
        return worker.checks
    config = worker.plan.config
    checks = {}
    for name, declared in config.checks.items():
        if set_up := worker.plan.judges.get(name):
            judge = make_judge(declared, set_up, config, worker.hooks, worker.runtime, worker.coordinator.answers)
            checks[name] = ActiveCheck(check=declared, judge=judge, version=digest(set_up))
        else:
            checks[name] = ActiveCheck(check=declared)
    for name, function in worker.hooks.find_checks(config).items():
        checks[name] = ActiveCheck(check=Check(), function=function, version=fingerprint.of_callable(function))
    worker.checks = checks
    return checks


def _checker_for(task: LoadedTask, *, hide_tests: bool) -> TaskChecker:
    worker = task.worker

    def environment() -> Environment:
        try:
            return verify(task).environment
        except InvalidTaskError as error:
            raise AutogptError(f"the task is no longer valid ({error})") from None

    return TaskChecker(
        task.tester_for(hide_tests=hide_tests),
        active_checks(worker),
        worker.coordinator.calibrations,
        environment=environment,
        content=task.content,
        conditions=test_conditions(worker.plan.config.bench, worker.plan.snapshot_hooks),
    )


def _check_trial(gradable: Gradable, checker: TaskChecker, worker: Worker, *, everything: bool) -> None:
    trial = gradable.trial
    trials = worker.coordinator.trials
    kept = {}
    for name, result in trial.checks.items():
        # A judge's answer is never bought again, so there is nothing to gain by reading it again.
        if name in active_checks(worker) and (not everything or result.kind == "ask"):
            kept[name] = result
    outdated = checker.outdated(kept, retry=not gradable.was_checked)
    lacks_sizes = trial.passed and not trial.lines
    if not outdated and not lacks_sizes and kept == trial.checks:
        return
    for name in outdated:
        earlier = trial.checks.get(name)
        if earlier and earlier.kind == "ask" and earlier.counts:
            worker.coordinator.events.notice(
                f"asking the judge of {name} again, since it, its question or a file that it names changed"
            )
    patch = trials.patch(trial.id)
    commands = None
    if trial.run and trial.run.had_shell:
        commands = trials.commands(trial.id)
    large_files = load_large_files(trial.large_files, partial(trials.chunk, trial.id))
    results = {}
    for name in outdated:
        results[name] = checker.check(name, patch, large_files, is_dry_run=gradable.is_dry_run, commands=commands)
    sizes = checker.sizes(patch) if trial.passed else None
    trials.save_checks(trial.id, kept | results, sizes)
