"""The process that the user started. It opens the engine's run, serves the workers, and tells it how items end."""

import contextlib
import os
import queue
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import open_repository
from pytest_autogpt.core.text import printable
from pytest_autogpt.plugin import rpc
from pytest_autogpt.plugin.collection import ItemRunner, properties_of, set_properties, slots_of
from pytest_autogpt.plugin.hooks import PytestHooks
from pytest_autogpt.plugin.hosts import Hosts, use_workers_well
from pytest_autogpt.plugin.options import check_arguments, repeated_option_warnings, request_of
from pytest_autogpt.plugin.reporting import Reporter
from pytest_autogpt.reports.progress import Progress, StartProgress
from pytest_autogpt.run.engine import Run, open_run
from pytest_autogpt.run.events import Event, SlotEnded, TrialResult
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.result import RunResult


@dataclass(eq=False)
class Launch:
    """A plugin by which the launcher hands the controller a request, and gets back what came of it."""

    request: RunRequest
    is_shown: bool
    """Whether the user sees pytest's output."""
    result: RunResult | None = None
    refusal: Exception | None = None
    """Why the run could not start."""
    fell_short: bool = False
    was_interrupted: bool = False

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist raise subclasses of it to end a run early.
        self.was_interrupted = excinfo.type is KeyboardInterrupt


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        launches = [plugin for plugin in config.pluginmanager.get_plugins() if isinstance(plugin, Launch)]
        self._launch = launches[0] if launches else None
        self._run: Run
        self._warnings: list[str] = []
        """What the user is told before the first trial, and again at the end."""
        self._reporter: Reporter | None = None
        self._slots: dict[str, Slot] | None = None
        self._finished_trials: queue.SimpleQueue[TrialResult] = queue.SimpleQueue()

    def install(self) -> None:
        use_workers_well(self._config)
        self._config.pluginmanager.register(self, "autogpt-controller")
        self._config.pluginmanager.register(Hosts(self._config, self._warnings.append), "autogpt-hosts")

    # Before xdist starts its workers.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            self._start_run()
        except (AutogptError, OSError) as error:
            if self._launch:
                self._launch.refusal = error
                raise pytest.UsageError() from None
            raise pytest.UsageError(printable(str(error))) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.gateway.newchannel()
        node.workerinput[rpc.CHANNEL] = channel
        rpc.serve(self._run.coordinator, self._run.plan, channel)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._select([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._select(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # All of an item's work is done in its fixtures.
        if report.when == "setup" and self._slots and report.nodeid in self._slots:
            reason = properties_of(report.user_properties).get("reason", "")
            self._run.end_slot(SlotEnded(slot=self._slots[report.nodeid].key, reason=reason, problem=_problem(report)))
        while not self._finished_trials.empty():
            self._tell_hooks(self._finished_trials.get())

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """Make an error of a crashed worker's item, which xdist calls a failure although the agent did not fail."""
        report.when = "setup"
        report.longrepr = f"harness: {report.longrepr}. The next run tries it again."
        report.location = (report.location[0], None, crashitem.partition("::")[2])
        for slot in slots_of(self._run.plan, [crashitem]).values():
            set_properties(report, task=slot.task.id, variant=slot.arm.revision.variant, reason="harness")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # Workers that the signal did not reach go on with their items while xdist waits for them.
        if excinfo.type is KeyboardInterrupt and self._slots is not None:
            self._run.coordinator.budget.stop("The run was interrupted.")

    def pytest_sessionfinish(self) -> None:
        if self._launch:
            self._launch.result = self._run.result()
            self._launch.fell_short = bool(self._reporter and self._reporter.shortfall)

    def _start_run(self) -> None:
        config = self._config
        request = request_of(config, self._launch.request if self._launch else None)
        root = open_repository(request.root).path
        check_arguments(config, root)
        self._warnings += repeated_option_warnings(config)
        progress = Progress()
        request = replace(request, listeners=[*request.listeners, StartProgress(), progress, self._note_event])

        resources = contextlib.ExitStack()
        config.add_cleanup(resources.close)
        self._run = resources.enter_context(open_run(request, PytestHooks(config), self._warnings))
        ItemRunner(config, self._run.coordinator, self._run.plan, root).install()
        is_shown = self._launch is None or self._launch.is_shown
        if is_shown:
            self._reporter = Reporter(config, self._run, request)
            config.pluginmanager.register(self._reporter, "autogpt-reporter")
        if is_shown or request.work in ("verify", "calibrate"):
            _show_progress(progress, resources, after_dots=is_shown)

    def _select(self, node_ids: Sequence[str]) -> None:
        if self._slots is not None:
            return
        self._slots = slots_of(self._run.plan, node_ids)
        expectation = self._run.select(list(self._slots.values()))
        if self._reporter:
            self._reporter.announce(expectation)

    def _note_event(self, event: Event) -> None:
        # Hooks are called from the main thread, and events come from those that serve the workers.
        if isinstance(event, TrialResult):
            self._finished_trials.put(event)

    def _tell_hooks(self, result: TrialResult) -> None:
        try:
            self._config.hook.pytest_autogpt_trial_finished(
                config=self._config,
                task=next(task for task in self._run.plan.tasks if task.id == result.slot.task),
                trial=result.trial,
                folder=self._run.store.files(result.trial).folder,
                replayed=result.replayed,
            )
        except Exception as error:
            # Ending the run here would cut off the trials in flight.
            self._warnings.append(f"pytest_autogpt_trial_finished raised {error!r}.")


def _problem(report: pytest.TestReport) -> str:
    if report.passed:
        return ""
    if isinstance(report.longrepr, tuple):
        return report.longrepr[-1].removeprefix("Skipped: ")
    return report.longreprtext


def _show_progress(progress: Progress, resources: contextlib.ExitStack, *, after_dots: bool) -> None:
    """Say what takes so long, on the real error stream: pytest holds back all that is printed during an item."""
    stream = resources.enter_context(os.fdopen(os.dup(2), "w", errors="replace", buffering=1))
    ended = threading.Event()

    def say(line: str) -> None:
        if after_dots:
            # pytest leaves its line of dots open.
            print(file=stream)
        print(f"autogpt: {printable(line)}", file=stream)

    thread = threading.Thread(target=progress.report_until, args=(ended, say), daemon=True)
    thread.start()
    resources.callback(thread.join)
    resources.callback(ended.set)
