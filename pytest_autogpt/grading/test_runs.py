"""Running a task's tests, each time in a new snapshot."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.grading.test_data import is_named_as_data
from pytest_autogpt.runners.base import Detail
from pytest_autogpt.runners.command import run_tests
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.runtime.logs import capped
from pytest_autogpt.runtime.python.bytecode import Bytecode
from pytest_autogpt.runtime.snapshots import WorkspacePreparer
from pytest_autogpt.runtime.test_lock import note_collision, turn
from pytest_autogpt.tasks.context import TaskContext

SharedRuns = dict[object, tuple[Results, str]]
"""Runs of today's code with their logs. It is the real fix of every task that was made from it."""


class TaskTester:
    """Runs tests on any version of one task's code, and keeps a log of the runs."""

    def __init__(self, context: TaskContext, worker: WorkerContext, shared: SharedRuns | None = None) -> None:
        self.context = context
        self.preparer = WorkspacePreparer(worker, context.task, context.paths, context.common_files)
        self.log: list[str] = []
        """What each run printed, under a heading."""
        self._fail_alone: set[tuple[Environment, str]] = set()
        self._shared = shared if shared is not None and context.task.recipe else None

    def run_real_fix(
        self,
        heading: str,
        environment: Environment,
        files: Sequence[str],
        limit: float = 0,
        detail: Detail = "failures",
    ) -> Results:
        """Run tests with the real fix, unless another task has made just this run. A control must not use this.

        With a `limit`, running out of time is to be expected.
        """
        key = (self.context.task.commit, heading, environment, tuple(files), limit)
        if self._shared and key in self._shared:
            self.log.append(self._shared[key][1])
            return self._shared[key][0]

        def is_amiss(results: Results) -> bool:
            failures = {(environment, name) for name in (*results.failed, *results.broken)}
            return not failures <= self._fail_alone or (not limit if results.timed_out else not results.ran)

        results = self.run_confirmed(is_amiss, heading, self.context.fixed, environment, files, limit, detail)
        self._fail_alone.update((environment, name) for name in (*results.failed, *results.broken))
        # A fault of the moment must not be handed on to other tasks.
        if self._shared is not None and results.ran:
            self._shared[key] = results, self.log[-1]
        return results

    def run_confirmed(
        self,
        is_amiss: Callable[[Results], object],
        heading: str,
        tree: Tree,
        environment: Environment,
        files: Sequence[str],
        timeout: float = 0,
        detail: Detail = "failures",
    ) -> Results:
        """Run tests. If they are amiss while another run was going on, believe only a second run that is alone."""
        results = self.run(heading, tree, environment, files, timeout, detail)
        if not (results.had_company and is_amiss(results)):
            return results
        again = self.run(
            f"{heading}, with no other run going on", tree, environment, files, timeout, detail, alone=True
        )
        self.has_collided(results, again)
        return again

    def has_collided(self, first: Results, alone: Results) -> bool:
        """Return whether a run did worse in company than alone. If so, the project's test runs take turns from now."""
        is_better = alone.passed & first.failed.keys() or (
            alone.ran and not alone.timed_out and (first.timed_out or not first.ran)
        )
        if first.had_company and is_better:
            note_collision(self.preparer.worker.repository)
            self.log.append("##### The tests seem to collide with other runs of them, so they now take turns.\n")
        return bool(first.had_company and is_better)

    def forget_shared_runs(self) -> None:
        if self._shared:
            self._shared.clear()

    def run(
        self,
        heading: str,
        tree: Tree,
        environment: Environment,
        files: Sequence[str],
        timeout: float = 0,
        detail: Detail = "failures",
        *,
        alone: bool = False,
        leave_out: Collection[str] = (),
    ) -> Results:
        """Run `files`, or with none the whole suite, on `tree`. If `alone`, first wait for all other runs to end.

        The tests in `leave_out` are not run, where the runner `can_leave_out`.
        """
        settings, preparer = self.context.settings, self.preparer
        with preparer.worker.phase(self.context.task, f"testing {heading}"), Workspace.create() as workspace:
            try:
                prepared = preparer.prepare(workspace, tree, environment, is_brief=True)
            except SetupError as error:
                results = Results(setup_error=str(error), log=f"{error}\n{error.log}")
            else:
                preparer.run_hook(prepared)
                timeout = timeout or settings.test_timeout
                bytecode = Bytecode(tree, workspace.code, [environment, preparer.worker.current.fingerprint])
                bytecode.put_in(partial(self._may_be_compiled_already, detail))
                with turn(preparer.worker.repository, alone=alone) as had_company:
                    results = run_tests(
                        settings.test_cmd,
                        preparer.without_keys(prepared),
                        files,
                        timeout,
                        detail,
                        skips_types=environment.skips_types,
                        leave_out=leave_out,
                    )
                    results.had_company = had_company()
                if self._is_projects_own(tree):
                    bytecode.take_new()
        self.log.append(f"##### {heading}\n{results.log}\n")
        return results

    def _may_be_compiled_already(self, detail: Detail, path: str) -> bool:
        """The task may be to end a warning of the compiler's. An observed run must see test data being imported."""
        return path not in self.context.task.source_files and not (detail == "reads" and is_named_as_data(path))

    def _is_projects_own(self, tree: Tree) -> bool:
        """Return whether no agent wrote any of `tree`."""
        before, fixed = self.context.before, self.context.fixed
        return all(file in (fixed.get(path), before.get(path)) for path, file in tree.items() if path.endswith(".py"))

    def take_log(self) -> bytes:
        """Return the log of the runs since the last call."""
        log, self.log = "\n".join(self.log), []
        return capped(log.encode(errors="replace"))
