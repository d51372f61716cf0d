"""Running the plugin on evolution's behalf: other arms and tasks than the options say, and an early end."""

import contextlib
import io
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Verification
from pytest_autogpt.evolution.engine import Batch, Ran, SetUp
from pytest_autogpt.plugin.arguments import command_line
from pytest_autogpt.plugin.coordinator import RunCoordinator
from pytest_autogpt.plugin.worker import properties_of

_ENOUGH = "There is enough evidence."
_IN_ORDER = ("--maxfail=0", "-p", "no:randomly", "-p", "no:cacheprovider")


class BatchPlugin:
    """A plugin for one run. The controller reads its orders, and leaves its findings here."""

    def __init__(self, batch: Batch | None = None, on_task: Callable[[int], None] = lambda done: None) -> None:
        self.batch, self._on_task = batch, on_task
        self.set_up: SetUp
        self.coordinator: RunCoordinator
        self.refusal = ""
        self.interrupted = self.cut_by_budget = False
        self.lost: set[str] = set()
        self._done = 0
        self._asking = threading.Lock()

    def after_trial(self) -> None:
        """Called as each verdict is stored, before its worker can begin another trial."""
        with self._asking:
            if self.batch and self.batch.is_enough(self.lost):
                self.coordinator.budget.stop(_ENOUGH)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        item = properties_of(report.user_properties)
        if report.when == "teardown":
            self._done += 1
            self._on_task(self._done)
        elif report.when == "setup" and item.get("reason") == "budget":
            self.cut_by_budget = True
        elif report.when == "setup" and not report.passed:
            self.lost.add(item["task"])
            self.after_trial()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist raise subclasses of it to end a run early.
        self.interrupted = excinfo.type is KeyboardInterrupt


class PluginEngine:
    """Evolution's `Engine`. pytest's own output is kept back, and shown only if pytest fails."""

    def __init__(self, root: Path, options: dict[str, object], workers: str | None) -> None:
        self._root, self._options = root, options
        self._workers = [f"--numprocesses={workers}"] if workers else []

    def set_up(self, agent: str | None = None, model: str | None = None) -> SetUp:
        other = {"agent": agent, "model": None} if agent not in (None, self._options["agent"]) else {}
        return self._run(BatchPlugin(), other | ({"model": model} if model else {}), ["--collect-only"]).set_up

    def verify(self, on_task: Callable[[int], None]) -> dict[str, Verification]:
        steering = self._run(
            BatchPlugin(on_task=on_task), {"agent": "noop", "model": None, "verify_only": True}, self._workers
        )
        if steering.coordinator.budget.stopped:
            raise AutogptError(steering.coordinator.budget.stopped)
        return steering.coordinator.verifications

    def run(self, batch: Batch) -> Ran:
        steering = self._run(BatchPlugin(batch), {"limit": 0}, self._workers)
        budget = steering.coordinator.budget
        return Ran(
            spent=budget.charged,
            scored=sum(result.trial.scored and not result.replayed for result in steering.coordinator.results),
            unpriced=budget.unknown,
            lost=frozenset(steering.lost),
            out_of_money=steering.cut_by_budget and not budget.stopped,
            problem="" if budget.stopped == _ENOUGH else budget.stopped,
            outage=budget.stopped_by_outage and budget.stopped != _ENOUGH,
        )

    def _run(self, steering: BatchPlugin, options: dict[str, object], extra: Sequence[str]) -> BatchPlugin:
        args = [*command_line(self._root, self._options | options), "--capture=no", *_IN_ORDER, *extra]
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            status = pytest.main(args, plugins=[steering])
        if steering.interrupted:
            raise KeyboardInterrupt
        if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR) or not hasattr(
            steering, "coordinator"
        ):
            raise AutogptError(steering.refusal or "\n".join(["pytest failed:", *output.getvalue().splitlines()[-30:]]))
        return steering
