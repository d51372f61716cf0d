"""The controller's side of a run: the only writer of results, and all that workers can ask for."""

import contextlib
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Attempt, Task, Trial, Verdict, Verification
from pytest_autogpt.engine.budget import Budget
from pytest_autogpt.engine.recovery import RecoveryStore, Waiting
from pytest_autogpt.plugin.plan import Plan
from pytest_autogpt.reports.terminal import describe_failure
from pytest_autogpt.store import Store
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.listing import Listing
from pytest_autogpt.tasks.registry import list_sources


@dataclass(frozen=True, kw_only=True)
class Result:
    """A finished trial, as an item reports it. Its paths are the controller's."""

    trial: Trial
    replayed: bool
    patch: str
    failure: str


class RunCoordinator:
    """Public methods are called from each worker's thread, so they take and return plain records."""

    def __init__(
        self, git: Git, store: Store, plan: Plan, budget: Budget, conditions: str, after_trial: Callable[[], None]
    ) -> None:
        self._git, self._store, self._conditions, self._after_trial = git, store, conditions, after_trial
        self._bench = plan.config.bench
        self._revisions = {arm.revision.id: arm.revision for arm in plan.arms}
        self.tasks = {task.id: task for task in plan.tasks}
        self.budget = budget
        self.results: list[Result] = []
        self.verifications: dict[str, Verification] = {}
        """Those that this run made or used."""
        arms = [Outcomes(revision, store.trials(revision)) for revision in self._revisions]
        self._trials = {trial.id: trial for arm in arms for trial in arm.trials}
        self._paid_for = {trial.slot: trial.id for trial in reversed(self._trials.values()) if _is_paid_for(trial)}
        self._begun: set[str] = set()
        errors = Counter(t.task for arm in arms for t in arm.trials if t.task in arm.errored and not t.scored)
        self._plan = replace(plan, errors=dict(errors))
        self._verifying: dict[str, int] = {}
        self._verified = threading.Condition()
        self._in_use: set[str] = set()

    def plan(self) -> Plan:
        return self._plan

    def list_sources(self, task: Task) -> Listing:
        return list_sources(self._git, task)

    def blobs(self, ids: list[str]) -> dict[str, bytes]:
        return self._git.blobs(ids)

    def last_release(self, task: Task) -> str:
        return last_release(self._git, task)

    def claim_verification(self, task: str, host: str) -> Verification | None:
        """The one that still holds. If there is none it is the caller's to make, and others wait for it."""
        with self._verified:
            self._verified.wait_for(lambda: task not in self._verifying)
            found = self._store.verification(task, self._bench, self._conditions)
            if found and task not in self.verifications and self._plan.retry_lost:
                found = None if found.reason == "environment" or (found.notes and not found.valid) else found
            if found and (found.host == host or (found.valid and found.environment.kind == "dated")):
                self.verifications[task] = found
                return found
            self._verifying[task] = threading.get_ident()
            return None

    def is_known_valid(self, task: str) -> bool:
        found = self._store.verification(task, self._bench, self._conditions)
        return found is not None and found.valid

    def save_verification(self, task: str, verification: Verification, log: bytes) -> None:
        with self._storing():
            self._store.save_verification(task, self._bench, self._conditions, verification, log)
        self.verifications[task] = verification
        self._release_claims()

    def stored_trial(self, revision: str, task: str, repeat: int) -> Trial | None:
        """One whose agent has been paid for. It may still need grading."""
        return self._trials.get(self._paid_for.get((revision, task, repeat), ""))

    def stored_attempt(self, trial: str) -> Attempt:
        return self._store.attempt(self._trials[trial])

    def replay(self, trial: str) -> Result:
        with self._storing():
            self._use_revision(self._trials[trial].revision)
        return self._finish(self._trials[trial], replayed=True)

    def may_spend(self) -> bool:
        return not self.budget.exhausted

    def begin_trial(self, revision: str, task: str, repeat: int) -> Trial | None:
        """None if the budget does not allow it."""
        if not self.budget.admit():
            return None
        trial = Trial(
            id=secrets.token_hex(6),
            variant=self._revisions[revision].variant,
            revision=revision,
            task=task,
            repeat=repeat,
            started=time.time(),
        )
        with self._storing():
            self._use_revision(revision)
            self._store.begin_trial(trial)
        self._trials[trial.id] = trial
        self._begun.add(trial.id)
        return trial

    def save_attempt(self, trial: str, attempt: Attempt) -> None:
        begun = self._trials[trial]
        if not begun.run:
            self.budget.settle(attempt.run)
        with self._storing():
            self._trials[trial] = self._store.save_attempt(begun, self.tasks[begun.task], attempt)
        if _is_paid_for(self._trials[trial]):
            # A plugin may run an item again in this same session.
            self._paid_for[begun.slot] = trial

    def save_verdict(self, trial: str, verdict: Verdict, log: bytes) -> Result:
        graded = self._trials[trial]
        with self._storing():
            self._use_revision(graded.revision)
            self._trials[trial] = self._store.save_verdict(graded, self.tasks[graded.task], verdict, log)
        self._after_trial()
        return self._finish(self._trials[trial], replayed=trial not in self._begun)

    def waiting(self, trial: str) -> Waiting:
        return RecoveryStore(self._git, self._store).waiting(trial)

    def save_recovered(self, trial: str, attempt: Attempt | None, problem: str) -> None:
        RecoveryStore(self._git, self._store).save_recovered(trial, attempt, problem)
        if (found := self._store.trial(trial)) and found.revision in self._revisions and _is_paid_for(found):
            self._trials[trial] = found
            self._paid_for.setdefault(found.slot, trial)

    def stop(self, reason: str) -> None:
        self.budget.stop(reason)

    def stop_reason(self) -> tuple[str, bool]:
        """Why the run must stop, if it must, and whether that is an outage."""
        return self.budget.stopped, self.budget.stopped_by_outage

    def release(self) -> None:
        """Give up whatever the caller holds: its item is over, or it has died."""
        self.budget.release()
        self._release_claims()

    def _release_claims(self) -> None:
        with self._verified:
            self._verifying = {task: who for task, who in self._verifying.items() if who != threading.get_ident()}
            self._verified.notify_all()

    def _use_revision(self, revision: str) -> None:
        # Not at the start: a run that does nothing must not hide the variant's last results.
        with self._verified:
            if revision not in self._in_use:
                self._store.use_revision(self._revisions[revision])
                self._in_use.add(revision)

    def _finish(self, trial: Trial, *, replayed: bool) -> Result:
        files = self._store.files(trial)
        failure = "" if trial.passed else describe_failure(self.tasks[trial.task], trial, files)
        result = Result(trial=trial, replayed=replayed, patch=str(files.patch), failure=failure)
        self.results.append(result)
        return result

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        """What cannot be stored must not be paid for."""
        try:
            yield
        except AutogptError as error:
            self.budget.stop(str(error))
            raise


def _is_paid_for(trial: Trial) -> bool:
    return trial.run is not None and not trial.run.unavailable
