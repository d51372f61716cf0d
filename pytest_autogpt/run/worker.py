"""A process that runs trials, and a task that it has loaded."""

import socket
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.checks.checker import ActiveCheck, CheckFunction, TaskChecker
from pytest_autogpt.checks.judge import Judge
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Attempt, Environment, Grading, Snapshot, Sources, Task, Verification
from pytest_autogpt.core.settings import (
    EnvironmentSettings,
    changed_settings,
    grading_settings,
    run_settings,
)
from pytest_autogpt.grading.invalid import too_large
from pytest_autogpt.grading.test_runs import SharedRuns, TaskTester
from pytest_autogpt.grading.verdict import ExpiredTaskError, grade
from pytest_autogpt.grading.verification import verify
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.run.recovery import AgentFinder
from pytest_autogpt.run.register import Gradable
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.runtime.variables import clean_variables
from pytest_autogpt.store import fingerprint
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.listing import SourceReader
from pytest_autogpt.tasks.overlaps import Overlaps, duplicate_of
from pytest_autogpt.tasks.statements import prompt_flags


class InvalidTaskError(Exception):
    """No patch can be scored on this task."""

    def __init__(self, verification: Verification) -> None:
        super().__init__(f"{verification.reason}: {verification.evidence}")
        self.verification = verification


class Worker:
    def __init__(
        self,
        coordinator: RunCoordinator,
        plan: Plan,
        *,
        prepare_hook: Callable[[Snapshot, Task], object] = lambda snapshot, task: None,
        find_agent: AgentFinder = agent_named,
        hook_checks: Callable[[], Mapping[str, CheckFunction]] = dict,
        is_remote: bool = False,
    ) -> None:
        self._find_agent, self._hook_checks = find_agent, hook_checks
        self.coordinator, self.plan, self.is_remote = coordinator, plan, is_remote
        self.context = WorkerContext(
            repository=Path(plan.repository),
            settings=EnvironmentSettings.of(plan.config),
            checkouts=tuple(map(Path, plan.checkouts)),
            prepare_hook=prepare_hook,
            on_phase=lambda task, phase: coordinator.progress.note(task.id, phase),
            last_release=cache(coordinator.repository.last_release),
        )
        self._reader = SourceReader(coordinator.repository.blobs)
        self.shared_runs: SharedRuns | None = None if plan.snapshot_hooks else {}
        """A hook is told the task, so with one no run can stand for another task's."""
        self._overlaps = Overlaps(plan.tasks if plan.mode in ("run", "verify") else (), self._is_valid)
        self.variables = clean_variables()
        """The process's variables before any fixture has run."""

    @cached_property
    def checks(self) -> dict[str, ActiveCheck]:
        """The config's checks, and then those of hooks."""
        checks = {name: ActiveCheck(check=check) for name, check in self.plan.config.checks.items()}
        for name, set_up in self.plan.judges.items():
            judge = Judge(
                check=checks[name].check,
                set_up=set_up,
                config=self.plan.config,
                worker=self.context,
                answers=self.coordinator.answers,
                find_agent=self._find_agent,
            )
            checks[name] = replace(checks[name], judge=judge, version=digest(set_up))
        for name, function in self._hook_checks().items():
            checks[name] = ActiveCheck(check=Check(), function=function, version=fingerprint.of_callable(function))
        return checks

    def load(self, planned: Task, edited: Task) -> "LoadedTask":
        """Read a task's files. `edited` is the same task after the user's fixture has had its say."""
        if other := self._overlaps.run_instead_of(planned):
            raise InvalidTaskError(duplicate_of(other))
        listing = self.coordinator.repository.listing(planned)
        if listing.too_large:
            refusal = too_large(listing.too_large)
            self.coordinator.verifications.save(planned.id, digest([planned.id, listing.too_large]), refusal, b"")
            raise InvalidTaskError(refusal)
        return LoadedTask(self, planned.id, edited, self._reader.read(listing), listing.content_key(edited))

    def _is_valid(self, task: Task) -> bool:
        try:
            return self.load(task, task).verification().valid
        except InvalidTaskError:
            return False


class LoadedTask:
    """A task with its files at hand, which can be verified and can have patches graded on it."""

    def __init__(self, worker: Worker, name: str, task: Task, sources: Sources, content: str) -> None:
        self.id, self._task, self._sources, self._content = name, task, sources, content
        self._worker, self._verifications = worker, worker.coordinator.verifications
        self._settings = worker.plan.config.bench
        self._testers: dict[bool, TaskTester] = {}
        self.tester = self.tester_for(hide_tests=self._settings.hide_tests)
        self.context = self.tester.context

    def tester_for(self, *, hide_tests: bool) -> TaskTester:
        if hide_tests not in self._testers:
            context = TaskContext(self._task, self._sources, replace(self._settings, hide_tests=hide_tests))
            self._testers[hide_tests] = TaskTester(context, self._worker.context, self._worker.shared_runs)
        return self._testers[hide_tests]

    def is_base_of(self, gradable: Gradable) -> bool:
        """Return whether a trial began from this task's code. After a rebase onto another base it did not."""
        context = self.tester_for(hide_tests=gradable.hide_tests).context
        return gradable.trial.task == self.id or gradable.code == context.code_key

    @property
    def check_names(self) -> list[str]:
        return list(self._worker.checks)

    def checker_for(self, *, hide_tests: bool) -> TaskChecker:
        bench, hooks = self._worker.plan.config.bench, self._worker.plan.snapshot_hooks
        return TaskChecker(
            self.tester_for(hide_tests=hide_tests),
            self._worker.checks,
            self._worker.coordinator.calibrations,
            environment=self._environment,
            content=self._content,
            conditions=digest([*run_settings(bench), hooks]),
        )

    def verification(self) -> Verification:
        """Return the task's verification, which is made now if none is stored. Raise InvalidTaskError if it failed."""
        found = self._verifications.claim(self._task, self._content, self._worker.context.current.fingerprint)
        if found is None:
            found = verify(self.tester)
            if not found.valid and self._worker.is_remote and (known := self._stored()) and known.valid:
                raise AutogptError(
                    f"This task is valid elsewhere, but not on {socket.gethostname()}: {found.evidence}\n"
                    "Mend that host, or leave it out."
                )
            self._save(found, self.tester.take_log())
        elif found.flags != self._flags:
            # The prompt is no part of the key, and may have changed.
            found = replace(found, flags=self._flags)
            self._save(found)
        if not found.valid:
            raise InvalidTaskError(found)
        return found

    def grading(self, verification: Verification | None = None) -> Grading:
        """Return what a verdict given now would depend on. By default that is the stored verification, if any."""
        found, plan = verification or self._stored(), self._worker.plan
        required = found and [
            *(found.fail_to_pass, found.pass_to_pass, found.optional, found.case_counts),
            *(found.environment.python, found.environment.pins, plan.snapshot_hooks),
            *filter(None, [found.test_data, found.environment.variables]),
        ]
        return Grading(
            settings=grading_settings(changed_settings(plan.config.bench)),
            task=self.id,
            tests=self.context.tests_key,
            verification=digest(required) if found and found.valid else "",
        )

    def grade(self, trial: str, attempt: Attempt, tester: TaskTester | None = None) -> None:
        """Grade a trial's patch, and store the verdict with what it depends on."""
        tester, before = tester or self.tester, self.verification()
        try:
            verdict, after = grade(tester, before, attempt)
        except ExpiredTaskError as error:
            self._save(error.verification)
            raise
        if after != before:
            self._save(after)
        grading = self.grading(after)
        if not attempt.patch:
            grading = replace(grading, settings=None, verification="")
        self._worker.coordinator.trials.save_verdict(
            trial, verdict, grading if verdict.scored else None, tester.take_log()
        )

    @cached_property
    def _flags(self) -> tuple[str, ...]:
        return prompt_flags(self.context)

    def _environment(self) -> Environment:
        try:
            return self.verification().environment
        except InvalidTaskError as error:
            raise AutogptError(f"the task is no longer valid ({error})") from None

    def _stored(self) -> Verification | None:
        return self._verifications.stored(self._task, self._content)

    def _save(self, verification: Verification, log: bytes = b"") -> None:
        try:
            self._verifications.save(self.id, self._content, verification, log)
        except AutogptError as error:
            self._worker.coordinator.budget.stop(str(error))
            raise
