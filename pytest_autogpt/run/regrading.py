"""Grading stored patches again, so that the trials of one task are graded alike. No agent is run."""

from collections.abc import Sequence

from pytest_autogpt.agents.registry import is_dry_run
from pytest_autogpt.analysis.selection import default_variants, outcomes_of, variant_histories
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Grading, Revision, Task, Trial, Verification
from pytest_autogpt.run.checking import check_task
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.run.register import TrialRegister
from pytest_autogpt.run.worker import InvalidTaskError, LoadedTask, Worker
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.identity import CODE, code_key
from pytest_autogpt.tasks.history.files import with_commits

MOST_ROUNDS = 3
"""Grading one patch can replace the verification, which makes the verdicts before it stale again."""


def regrade_task(
    task: LoadedTask, trials: TrialRegister, *, on_demand: bool = False, everything: bool = False
) -> dict[str, Exception]:
    """Renew each stale verdict on a task, and return the errors of the trials that keep their old one.

    `on_demand` also grades the patches that an error left without a verdict, and `everything` the current ones too.
    """
    failures: dict[str, Exception] = {}
    for number in range(MOST_ROUNDS):
        wanted = task.grading()
        stale = [
            each
            for each in trials.gradable(task.id)
            if each.trial.id not in failures
            and (_is_stale(each.trial, wanted) or (not number and _is_asked_for(each.trial, on_demand, everything)))
            and task.is_base_of(each)
        ]
        if not stale:
            break
        for each in stale:
            try:
                task.grade(each.trial.id, trials.attempt(each.trial.id), task.tester_for(hide_tests=each.hide_tests))
            except (AutogptError, OSError, InvalidTaskError) as error:
                failures[each.trial.id] = error
    return failures


def _is_stale(trial: Trial, wanted: Grading) -> bool:
    return trial.scored and trial.grading is not None and bool(trial.grading.differences(wanted))


def _is_asked_for(trial: Trial, on_demand: bool, everything: bool) -> bool:
    return everything if trial.scored else on_demand


def regrade_on_demand(task: LoadedTask, worker: Worker) -> Verification:
    """Verify a task and renew its verdicts and checks, for ``bench regrade``. Raise the first error, if any is left."""
    verification = task.verification()
    failures = regrade_task(task, worker.coordinator.trials, on_demand=True, everything=worker.plan.regrade_all)
    check_task(task, worker.coordinator.trials, everything=worker.plan.regrade_all)
    for error in failures.values():
        raise error
    return verification


def rivals_of(store: Store, *variants: str, sandbox: bool) -> tuple[Revision, ...]:
    """Return the revisions that a report would set beside `variants`, and that this run may grade."""
    histories = variant_histories(store)
    names = [] if all(map(is_dry_run, variants)) else default_variants(histories, store.archived())
    shown = [histories[name][-1] for name in names if name not in variants and not is_dry_run(name)]
    # A patch that was made in the sandbox never runs outside it.
    return tuple(each for each in shown if not each.purpose and (sandbox or not each.setup.get("sandbox")))


def tasks_to_regrade(git: Git, store: Store, revisions: Sequence[Revision], aliases: Aliases, plan: Plan) -> list[Task]:
    """Return the tasks on which these revisions' patches are graded.

    That is today's task, with any edits by hooks, if a patch applies to it. If not, it is the task that the patch was
    made for.
    """
    today, settings = {task.id: task for task in plan.tasks}, plan.config.bench
    chosen: dict[str, Task] = {}
    for revision in revisions:
        for trial in (t for t in outcomes_of(store, revision, aliases).trials if t.run and t.is_paid_for):
            task = today.get(trial.task)
            if task and trial.stored_task:
                began_from = trial.inputs.get(CODE) or code_key(git, store.task_of(trial), settings, revision)
                task = task if began_from == code_key(git, task, settings, revision) else None
            task = task or store.task_of(trial)
            chosen[task.id] = task
    return with_commits(git, sorted(chosen.values(), key=lambda task: task.date, reverse=True))
