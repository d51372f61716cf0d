"""Running the plugin for a command that has other plans than the options can say: evolution, regrading, doctor."""

import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Revision, Task, Verification
from pytest_autogpt.evolution.engine import Batch, BatchOutcome, SetUp
from pytest_autogpt.plugin.arguments import command_line
from pytest_autogpt.plugin.worker import properties_of
from pytest_autogpt.run.budget import Budget
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.run.project import Remine
from pytest_autogpt.run.regrading import tasks_to_regrade
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import Aliases

_IN_ORDER = ("--maxfail=0", "-p", "no:randomly", "-p", "no:cacheprovider")


class BatchPlugin:
    """A plugin for one run. The controller lets it change the plan, and leaves its findings here."""

    asks_judges = False
    limits_each_source = False
    remine: Remine | None = None

    def __init__(self, on_task: Callable[[int], None] = lambda done: None) -> None:
        self._on_task = on_task
        self.set_up: SetUp
        self.coordinator: RunCoordinator
        self.refusal = ""
        self.interrupted = self.cut_by_budget = False
        self.lost: dict[str, str] = {}
        """The tasks that ended in an error or proved invalid, each with its message."""
        self._done = 0

    def take_over(self, git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> tuple[Plan, Budget]:
        """Return the plan and the budget to use in place of the options' own."""
        return plan, budget

    def watch(self, coordinator: RunCoordinator) -> None:
        self.coordinator = coordinator

    def on_lost_task(self) -> None:
        """Called when a task has been added to `lost`."""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        item = properties_of(report.user_properties)
        if report.when == "teardown":
            self._done += 1
            self._on_task(self._done)
        elif report.when == "setup" and item.get("reason") == "budget":
            self.cut_by_budget = True
        elif report.when == "setup" and not report.passed:
            message = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longreprtext
            self.lost[item["task"]] = message.removeprefix("Skipped: ")
            self.on_lost_task()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist raise subclasses of it to end a run early.
        self.interrupted = excinfo.type is KeyboardInterrupt


class _TrialBatch(BatchPlugin):
    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self._batch, self.asks_judges = batch, not batch.is_dry_run

    def take_over(self, git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> tuple[Plan, Budget]:
        return self._batch.applied_to(plan), self._batch.budget

    def watch(self, coordinator: RunCoordinator) -> None:
        super().watch(coordinator)
        self._batch.watch(coordinator, self.lost)

    def on_lost_task(self) -> None:
        self.coordinator.trials.on_result()


class CalibrationBatch(BatchPlugin):
    """Applies the checks to the real fixes."""

    def take_over(self, git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> tuple[Plan, Budget]:
        return replace(plan, mode="calibrate"), budget


class ChosenBatch(BatchPlugin):
    """Verifies just some tasks. `tasks` are those that the user's hooks leave of them."""

    def __init__(self, tasks: Sequence[Task], on_task: Callable[[int], None]) -> None:
        super().__init__(on_task)
        self.tasks = list(tasks)

    def take_over(self, git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> tuple[Plan, Budget]:
        wanted = {task.id for task in self.tasks}
        self.tasks = [task for task in plan.tasks if task.id in wanted]
        return replace(plan, tasks=self.tasks), budget


class PreviewBatch(BatchPlugin):
    """Renders one task's prompt, through the user's hooks and fixtures."""

    def __init__(self, task: str) -> None:
        super().__init__()
        self._task = task
        self.prompt: str | None = None

    def take_over(self, git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> tuple[Plan, Budget]:
        if not (tasks := [task for task in plan.tasks if task.id == self._task]):
            raise AutogptError(f"No agent gets the task {self._task}: pytest_autogpt_modify_tasks leaves it out.")
        return replace(plan, mode="preview", tasks=tasks), budget

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        super().pytest_runtest_logreport(report)
        self.prompt = properties_of(report.user_properties).get("prompt")


class RegradeBatch(BatchPlugin):
    asks_judges = True

    def __init__(self, revisions: Sequence[Revision], on_task: Callable[[int], None], *, everything: bool) -> None:
        super().__init__(on_task)
        self._revisions, self._everything = tuple(revisions), everything
        self.tasks: list[Task] = []

    def take_over(self, git: Git, store: Store, plan: Plan, budget: Budget, aliases: Aliases) -> tuple[Plan, Budget]:
        self.tasks = tasks_to_regrade(git, store, self._revisions, aliases, plan)
        plan = replace(
            plan, mode="regrade", tasks=self.tasks, graded_alike=self._revisions, regrade_all=self._everything
        )
        return plan, budget


class PluginEngine:
    """Runs the plugin in this process, for evolution as its `Engine`. pytest's output is shown only if pytest fails."""

    def __init__(
        self, root: Path, options: dict[str, object], workers: str | None, *, limits_each_source: bool = False
    ) -> None:
        self._root, self._options, self._limits_each_source = root, options, limits_each_source
        self._workers = [f"--numprocesses={workers}"] if workers else []

    def set_up(self, agent: str | None = None, model: str | None = None) -> SetUp:
        other = {"agent": agent, "model": None} if agent not in (None, self._options["agent"]) else {}
        plugin = BatchPlugin()
        self._run(plugin, other | ({"model": model} if model else {}), ["--collect-only"])
        return plugin.set_up

    def verify(self, on_task: Callable[[int], None]) -> dict[str, Verification]:
        plugin = BatchPlugin(on_task)
        self.run_for_free(plugin)
        return plugin.coordinator.verifications.used

    def run(self, batch: Batch) -> BatchOutcome:
        plugin = _TrialBatch(batch)
        self._run(plugin, {"limit": 0}, self._workers)
        return BatchOutcome.of(plugin.coordinator, plugin.lost, cut_by_budget=plugin.cut_by_budget)

    def make_tasks(self, remine: Remine | None) -> None:
        """Bring the stored tasks up to date, with the user's hooks at hand for the run of the tests that this takes."""
        plugin = BatchPlugin()
        plugin.remine = remine
        self._run(plugin, {"agent": "noop", "verify_only": True}, ["--collect-only"])

    def run_for_free(self, plugin: BatchPlugin) -> None:
        """Run items that start no agent, unless as a judge."""
        self._run(plugin, {"agent": "noop", "model": None, "verify_only": True}, self._workers)
        if plugin.coordinator.budget.stopped:
            raise AutogptError(plugin.coordinator.budget.stopped)

    def _run(self, plugin: BatchPlugin, options: dict[str, object], extra: Sequence[str]) -> None:
        plugin.limits_each_source |= self._limits_each_source
        args = [*command_line(self._root, self._options | options), "--capture=no", *_IN_ORDER, *extra]
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            status = pytest.main(args, plugins=[plugin])
        if plugin.interrupted:
            raise KeyboardInterrupt
        if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR) or not hasattr(
            plugin, "coordinator"
        ):
            raise AutogptError(plugin.refusal or "\n".join(["pytest failed:", *output.getvalue().splitlines()[-30:]]))
