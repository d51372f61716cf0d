"""Sharing verifications between workers, so that each task is verified once."""

import threading

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.store import Store


class SharedVerifications:
    """A verification is known by the task's content, the test settings and the `conditions` of the run."""

    def __init__(self, store: Store, plan: Plan) -> None:
        bench = plan.config.bench
        self._table, self._retry_lost = store.verifications(bench), plan.retry_lost
        self._conditions = digest(
            [bench.test_timeout, bench.sandbox, plan.snapshot_hooks, *(bench.sandbox_writable if bench.sandbox else ())]
        )
        self._mined = {task.id: _files_of(task) for task in store.tasks()}
        self._listed = self._table.newest()
        self.used: dict[str, Verification] = {}
        """The verifications that this run has made or used, by task id."""
        self._verifying: dict[str, int] = {}
        self._changed = threading.Condition()

    def stored(self, task: Task, content: str) -> Verification | None:
        """Return the task's stored verification, whichever machine made it."""
        with self._changed:
            found = self._table.by_content(self._conditions, content)
            is_new_here = found is None or found != self._listed.get(task.id)
            if found is None and self._mined.get(task.id) == _files_of(task):
                found = self._table.by_task_id(self._conditions, task.id)
            if found and is_new_here:
                self._store(task.id, content, found)
            return found

    def claim(self, task: Task, content: str, host: str) -> Verification | None:
        """Return the task's stored verification, if it is still valid on `host`.

        If there is none, the caller must make it, and other workers wait until it is saved or released.
        """
        with self._changed:
            self._changed.wait_for(lambda: content not in self._verifying)
            found = self.stored(task, content)
            if found and self._retry_lost and task.id not in self.used:
                found = None if found.reason == "environment" or (found.notes and not found.valid) else found
            if (
                found
                and found.checked_on
                and (found.host == host or (found.valid and found.environment.kind == "dated"))
            ):
                self.used[task.id] = found
                return found
            self._verifying[content] = threading.get_ident()
            return None

    def save(self, task: str, content: str, verification: Verification, log: bytes) -> None:
        with self._changed:
            self._store(task, content, verification, log)
            self.used[task] = verification
            self.release()

    def release(self) -> None:
        """Give up the caller's claim."""
        with self._changed:
            self._verifying = {key: who for key, who in self._verifying.items() if who != threading.get_ident()}
            self._changed.notify_all()

    def _store(self, task: str, content: str, verification: Verification, log: bytes = b"") -> None:
        self._table.save(task, self._conditions, content, verification, log)
        self._listed[task] = verification


def _files_of(task: Task) -> tuple[object, ...]:
    """Return the fields by which a hook's edit to a task could change its verification."""
    return task.commit, task.parent, task.test_files, task.source_files
