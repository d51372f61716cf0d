"""Loading a task's files on a worker, and verifying it."""

import socket
from dataclasses import replace

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Sources, Task, Trial, Verification
from pytest_autogpt.grading import verification as verifying
from pytest_autogpt.grading.errors import RealFixFailsError
from pytest_autogpt.grading.invalid import too_large
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.store.identity import CODE
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.overlaps import Overlaps, duplicate_of
from pytest_autogpt.tasks.statements import prompt_flags


class InvalidTaskError(Exception):
    """No patch can be scored on this task."""

    def __init__(self, verification: Verification) -> None:
        super().__init__(f"{verification.reason}: {verification.evidence}")
        self.verification = verification


class LoadedTask:
    """A task with its files at hand. `content` is a key for those, and `id` is the task's in the plan."""

    def __init__(self, worker: Worker, name: str, task: Task, sources: Sources, content: str) -> None:
        self.worker = worker
        self.id = name
        self.content = content
        self._task = task
        self._sources = sources
        self._testers: dict[bool, TaskTester] = {}
        self.tester = self.tester_for(hide_tests=worker.plan.config.bench.hide_tests)
        self.context = self.tester.context

    def tester_for(self, *, hide_tests: bool) -> TaskTester:
        """Return the tester for patches that were made with the tests hidden, or with them shown."""
        if hide_tests not in self._testers:
            bench = replace(self.worker.plan.config.bench, hide_tests=hide_tests)
            context = TaskContext(self._task, self._sources, bench)
            self._testers[hide_tests] = TaskTester(context, self.worker.snapshots, self.worker.coordinator.controls)
        return self._testers[hide_tests]

    def is_base_of(self, trial: Trial, *, hide_tests: bool) -> bool:
        """Return whether a trial began from this task's code. After a rebase onto another base it did not."""
        return trial.task == self.id or trial.inputs[CODE] == self.tester_for(hide_tests=hide_tests).context.code_key


def load(worker: Worker, planned: Task, edited: Task | None = None) -> LoadedTask:
    """Read a task's files. `edited` is the same task after a user's fixture has had its say."""
    task = edited or planned
    if planned.overlaps and worker.plan.work in ("trial", "verify"):
        overlaps = Overlaps(worker.plan.tasks, lambda other: _is_valid(worker, other))
        if other := overlaps.run_instead_of(planned):
            raise InvalidTaskError(duplicate_of(other))
    listing = worker.coordinator.repository.listing(planned)
    if listing.too_large:
        refusal = too_large(listing.too_large)
        worker.coordinator.verifications.save(planned.id, digest([planned.id, listing.too_large]), refusal, b"")
        raise InvalidTaskError(refusal)
    return LoadedTask(worker, planned.id, task, worker.sources.read(listing), listing.content_key(task))


def verify(task: LoadedTask) -> Verification:
    """Return the task's verification, which is made now if none is stored. Raise InvalidTaskError if it failed."""
    worker = task.worker
    verification = worker.coordinator.verifications.claim(
        task.id, task.content, verifying.runtime_identity(task.tester)
    )
    if verification is None:
        try:
            verification = _verify_anew(task)
            save_verification(task, verification, task.tester.take_log())
        finally:
            worker.coordinator.verifications.release()
    elif verification.flags != (flags := prompt_flags(task.context)):
        # The prompt is no part of the key, and may have changed.
        verification = replace(verification, flags=flags)
        save_verification(task, verification)
    if not verification.valid:
        raise InvalidTaskError(verification)
    return verification


def save_verification(task: LoadedTask, verification: Verification, log: bytes = b"") -> None:
    coordinator = task.worker.coordinator
    try:
        coordinator.verifications.save(task.id, task.content, verification, log)
    except AutogptError as error:
        coordinator.budget.stop(str(error))
        raise


def _verify_anew(task: LoadedTask) -> Verification:
    worker = task.worker
    verification = verifying.verify(task.tester, worker.real_fix_runs)
    if worker.is_remote and not verification.valid:
        _refuse_if_valid_elsewhere(task, verification)
    earlier = _replaced_by(task, verification)
    if earlier is None:
        return verification
    # With fewer tests, patches that have failed would be graded again and pass. Only the user may settle for that.
    lost = verifying.lost_tests(earlier, verification)
    if lost and worker.plan.retries != "all":
        raise RealFixFailsError(lost[0], verification.evidence or "it no longer passes")
    if lost or (earlier.in_doubt and verification.failing):
        return replace(verification, in_doubt=True)
    return verification


def _replaced_by(task: LoadedTask, verification: Verification) -> Verification | None:
    """Return the valid verification whose tests the new one should have. Another test setting may rightly lose some."""
    verifications = task.worker.coordinator.verifications
    listed = verifications.listed(task.id)
    if listed and listed.valid and listed.in_doubt:
        return listed
    with_other_packages = verifications.stored(task.id, task.content)
    if with_other_packages and with_other_packages.valid and verification.valid:
        return with_other_packages
    return None


def _refuse_if_valid_elsewhere(task: LoadedTask, here: Verification) -> None:
    elsewhere = task.worker.coordinator.verifications.stored(task.id, task.content)
    if elsewhere and elsewhere.valid:
        raise AutogptError(
            f"This task is valid elsewhere, but not on {socket.gethostname()}: {here.evidence}\n"
            "Fix that host, or leave it out."
        )


def _is_valid(worker: Worker, task: Task) -> bool:
    if task.id not in worker.validity:
        try:
            worker.validity[task.id] = verify(load(worker, task)).valid
        except InvalidTaskError:
            worker.validity[task.id] = False
    return worker.validity[task.id]
