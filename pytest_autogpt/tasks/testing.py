"""Running a task's tests, each time in a new snapshot."""

from collections.abc import Sequence

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.execution.context import WorkerContext
from pytest_autogpt.execution.logs import capped
from pytest_autogpt.execution.prepare import WorkspacePreparer
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.runners.command import run_tests
from pytest_autogpt.runners.results import Results
from pytest_autogpt.tasks.context import TaskContext


class TaskTester:
    """Runs tests on any version of one task's code, and keeps a log of the runs."""

    def __init__(self, context: TaskContext, worker: WorkerContext) -> None:
        self.context = context
        self.preparer = WorkspacePreparer(worker, context.task, context.paths)
        self.log: list[str] = []
        """What each run printed, under a heading."""

    def run(
        self, heading: str, tree: Tree, environment: Environment, files: Sequence[str], timeout: float = 0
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
                results = run_tests(settings.test_cmd, preparer.without_keys(prepared), files, timeout)
        self.log.append(f"##### {heading}\n{results.log}\n")
        return results

    def take_log(self) -> bytes:
        """Return the log of the runs since the last call."""
        log, self.log = "\n".join(self.log), []
        return capped(log.encode(errors="replace"))
