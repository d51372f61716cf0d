"""Sharing verifications between workers, so that each task is verified once."""

import threading

from pytest_autogpt.core.records import Verification
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.store.identity import test_conditions
from pytest_autogpt.store.store import Store


class SharedVerifications:
    """A verification is known by the task's content, and by the conditions that its tests run under."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self._table = store.verifications(plan.config.bench)
        self._conditions = test_conditions(plan.config.bench, plan.snapshot_hooks)
        self._retries = plan.retries
        self._listed = self._table.newest()
        self._claims: dict[int, str] = {}
        self._changed = threading.Condition()
        self.used: dict[str, Verification] = {}
        """The verifications that this run has made or used, by task id."""

    def stored(self, task: str, content: str) -> Verification | None:
        """Return the stored verification of this content, whichever machine made it, and list it under `task`."""
        with self._changed:
            verification = self._table.find(self._conditions, content)
            if verification and verification != self._listed.get(task):
                self._store(task, content, verification)
            return verification

    def listed(self, task: str) -> Verification | None:
        """Return the task's newest verification under these test settings, though it may no longer hold."""
        return self._listed.get(task)

    def claim(self, task: str, content: str, runtime: str) -> Verification | None:
        """Return the task's stored verification, if it holds on a runtime of this identity.

        If there is none, the caller must make it, and other workers wait until `release`.
        """
        with self._changed:
            self._changed.wait_for(lambda: content not in self._claims.values())
            verification = self.stored(task, content)
            if verification and self._holds(task, verification, runtime):
                self.used[task] = verification
                return verification
            self._claims[threading.get_ident()] = content
            return None

    def save(self, task: str, content: str, verification: Verification, log: bytes) -> None:
        with self._changed:
            self._store(task, content, verification, log)
            self.used[task] = verification

    def release(self) -> None:
        """Give up the caller's claim."""
        with self._changed:
            self._claims.pop(threading.get_ident(), None)
            self._changed.notify_all()

    def _holds(self, task: str, verification: Verification, runtime: str) -> bool:
        is_first_use = task not in self.used
        if verification.valid:
            if self._retries == "all" and verification.in_doubt and is_first_use:
                return False
            return verification.host == runtime or verification.environment.kind == "dated"
        if self._retries != "none" and (verification.in_doubt or verification.notes) and is_first_use:
            return False
        return verification.host == runtime

    def _store(self, task: str, content: str, verification: Verification, log: bytes = b"") -> None:
        self._table.save(task, self._conditions, content, verification, log)
        self._listed[task] = verification
