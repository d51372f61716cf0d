"""Grading stored patches, and keeping the trials of one task graded alike. No agent is run."""

from dataclasses import replace
from functools import partial

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Grading, Trial, Verification
from pytest_autogpt.grading.errors import ExpiredTaskError, RealFixFailsError
from pytest_autogpt.grading.mistakes import untested
from pytest_autogpt.grading.verdict import grade_patch
from pytest_autogpt.run.large_files import load_large_files
from pytest_autogpt.run.register import Gradable
from pytest_autogpt.run.tasks import InvalidTaskError, LoadedTask, save_verification, verify
from pytest_autogpt.runtime.secrets import Secrets, masks_in
from pytest_autogpt.store.identity import grading_by, verification_key

MOST_PASSES = 3
"""Grading one patch can replace the verification, which makes the verdicts before it stale again."""


def grade(task: LoadedTask, trial: Trial, *, hide_tests: bool | None = None) -> None:
    """Grade a trial's patch, and store the verdict with what it depends on. `hide_tests` is as the trial had it."""
    trials = task.worker.coordinator.trials
    tester = task.tester if hide_tests is None else task.tester_for(hide_tests=hide_tests)
    attempt = trials.attempt(trial.id)
    attempt = replace(attempt, patch=as_written(task, attempt.patch))
    large_files = load_large_files(trial.large_files, partial(trials.chunk, trial.id))
    stored = verify(task)
    try:
        verdict, verification = grade_patch(tester, stored, attempt, large_files)
    except ExpiredTaskError as error:
        save_verification(task, error.verification)
        raise
    except RealFixFailsError:
        save_verification(task, replace(stored, in_doubt=True))
        raise
    if verification != stored:
        save_verification(task, verification)
    if verdict.reason in ("tests_failed", "regression") and attempt.run.had_shell:
        habit = untested(trials.commands(trial.id), task.context.settings.test_cmd)
        verdict = replace(verdict, mistakes=verdict.mistakes | habit)
    grading: Grading | None = _grading_now(task, verification)
    if not verdict.scored:
        grading = None
    elif not (attempt.patch or large_files):
        grading = Grading(settings=None, tests=task.context.tests_key)
    trials.save_verdict(trial.id, task.worker.runtime.secrets.mask_record(verdict), grading, tester.take_log())


def as_written(task: LoadedTask, stored: bytes) -> bytes:
    """Return a stored patch with the secrets that were masked in it."""
    if not masks_in(stored):
        return stored
    runtime = task.worker.runtime
    runtime.secrets.add(Secrets.among(runtime.variables()))
    patch = runtime.secrets.restore_patch(stored)
    for mask in masks_in(patch):
        if not task.context.has_text(mask):
            name = mask.decode().split(":")[1]
            raise AutogptError(
                f"This patch holds the value that {name} had, which is masked in the store. "
                "It can be graded only where that has the same value."
            )
    return patch


def grade_alike(task: LoadedTask, *, ungraded: bool = False, everything: bool = False) -> dict[str, Exception]:
    """Renew each stale verdict on a task, and return the errors of the trials that keep their old one.

    `ungraded` also grades the patches that an error left without a verdict, and `everything` the current ones too.
    """
    coordinator = task.worker.coordinator
    errors: dict[str, Exception] = {}

    def is_asked_for(trial: Trial) -> bool:
        return everything if trial.scored else ungraded

    for number in range(MOST_PASSES):
        wanted = _grading_now(task, coordinator.verifications.stored(task.id, task.content))
        due: list[Gradable] = []
        for gradable in coordinator.trials.gradable(task.id):
            trial = gradable.trial
            is_due = _is_stale(trial, wanted) or (number == 0 and is_asked_for(trial))
            if is_due and trial.id not in errors and task.is_base_of(trial, hide_tests=gradable.hide_tests):
                due.append(gradable)
        if not due:
            break
        for gradable in due:
            try:
                grade(task, gradable.trial, hide_tests=gradable.hide_tests)
            except (AutogptError, OSError, InvalidTaskError) as error:
                errors[gradable.trial.id] = error
    return errors


def _grading_now(task: LoadedTask, verification: Verification | None) -> Grading:
    """Return what a verdict that is given now depends on."""
    plan = task.worker.plan
    grading = replace(grading_by(plan.config.bench), tests=task.context.tests_key, image=plan.config.bench.image)
    if verification and verification.valid:
        grading = replace(grading, verification=verification_key(verification, plan.snapshot_hooks))
    return grading


def _is_stale(trial: Trial, wanted: Grading) -> bool:
    return trial.scored and trial.grading is not None and bool(trial.grading.differences(wanted))
