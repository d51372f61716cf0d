"""Bringing the checks of a task's stored patches up to date. No agent is run, but for a judge."""

from pytest_autogpt.checks.checker import TaskChecker
from pytest_autogpt.run.register import Gradable, TrialRegister
from pytest_autogpt.run.worker import LoadedTask


def check_task(task: LoadedTask, trials: TrialRegister, *, everything: bool = False) -> None:
    """Apply to each scored patch the checks that it has no current result for, or with `everything` all of them."""
    for each in trials.gradable(task.id):
        if each.trial.scored and task.is_base_of(each):
            with task.checker_for(hide_tests=each.hide_tests) as checker:
                _check_trial(each, checker, trials, set(task.check_names), everything=everything)


def _check_trial(
    each: Gradable, checker: TaskChecker, trials: TrialRegister, names: set[str], *, everything: bool
) -> None:
    trial = each.trial
    # A judge's answer is never bought again, so there is nothing to gain by reading it again.
    kept = {
        name: result
        for name, result in trial.checks.items()
        if name in names and (not everything or result.kind == "ask")
    }
    outdated = checker.outdated(kept, retry=not each.was_checked)
    if not outdated and kept == trial.checks and (trial.lines or not trial.passed):
        return
    for name in outdated:
        if name in trial.checks and trial.checks[name].kind == "ask" and trial.checks[name].counts:
            trials.notify(f"asking the judge of {name} again, since it, its question or a file that it names changed")
    patch = trials.patch(trial.id)
    commands = trials.commands(trial.id) if trial.run and trial.run.had_shell else None
    results = {name: checker.check(name, patch, is_dry_run=each.is_dry_run, commands=commands) for name in outdated}
    trials.save_checks(trial.id, kept | results, checker.sizes(patch) if trial.passed else None)


def calibrate_task(task: LoadedTask) -> None:
    """Apply every check to the task's real fix, for ``autogpt doctor``."""
    with task.checker_for(hide_tests=task.context.settings.hide_tests) as checker:
        for name in task.check_names:
            checker.calibrate(name)
