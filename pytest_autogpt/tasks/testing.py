"""Running a task's tests, each time in a new snapshot."""

from collections.abc import Sequence

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.execution.context import WorkerContext
from pytest_autogpt.execution.logs import capped
from pytest_autogpt.execution.prepare import WorkspacePreparer
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.runners.base import Detail
from pytest_autogpt.runners.command import run_tests
from pytest_autogpt.runners.results import Results
from pytest_autogpt.tasks.context import TaskContext

SharedRuns = dict[object, tuple[Results, str]]
"""Runs of today's code with their logs. It is the real fix of every task that was made from it."""


class TaskTester:
    """Runs tests on any version of one task's code, and keeps a log of the runs."""

    def __init__(self, context: TaskContext, worker: WorkerContext, shared: SharedRuns | None = None) -> None:
        self.context = context
        self.preparer = WorkspacePreparer(worker, context.task, context.paths)
        self.log: list[str] = []
        """What each run printed, under a heading."""
        self._shared = shared if shared is not None and context.task.recipe else None

    def run_real_fix(self, heading: str, environment: Environment, files: Sequence[str], timeout: float = 0) -> Results:
        """Run tests with the real fix, unless another task has made just this run. A control must not use this."""
        key = (self.context.task.commit, heading, environment, tuple(files), timeout)
        if self._shared and key in self._shared:
            self.log.append(self._shared[key][1])
            return self._shared[key][0]
        results = self.run(heading, self.context.fixed, environment, files, timeout)
        # A fault of the moment must not be handed on to other tasks.
        if self._shared is not None and results.ran:
            self._shared[key] = results, self.log[-1]
        return results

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
    ) -> Results:
        """Run `files`, or with none the whole suite, on `tree`."""
        settings, preparer = self.context.settings, self.preparer
        with Workspace.create() as workspace:
            try:
                prepared = preparer.prepare(workspace, tree, environment)
            except SetupError as error:
                results = Results(setup_error=str(error), log=f"{error}\n{error.log}")
            else:
                preparer.run_hook(prepared)
                timeout = timeout or settings.test_timeout
                results = run_tests(settings.test_cmd, preparer.without_keys(prepared), files, timeout, detail)
        self.log.append(f"##### {heading}\n{results.log}\n")
        return results

    def take_log(self) -> bytes:
        """Return the log of the runs since the last call."""
        log, self.log = "\n".join(self.log), []
        return capped(log.encode(errors="replace"))
