"""What a session prints and exports, and its exit status."""

import contextlib
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from pytest_autogpt.core.text import count, printable
from pytest_autogpt.plugin.collection import properties_of
from pytest_autogpt.reports.forecast import describe_forecast
from pytest_autogpt.reports.run_summary import describe_next, describe_run, errors_of, scores_of, shortfall_of
from pytest_autogpt.run.engine import Run
from pytest_autogpt.run.events import Event, Notice
from pytest_autogpt.run.expectation import Expectation
from pytest_autogpt.run.request import RunRequest

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter


class Reporter:
    def __init__(self, config: pytest.Config, run: Run, request: RunRequest) -> None:
        self._config = config
        self._run = run
        self._request = request
        self._items: dict[str, dict[str, Any]] = {}
        self.shortfall = ""
        """Why the run as a whole did not do what was asked."""
        run.events.subscribe(self._show_notice)

    def pytest_report_header(self) -> str:
        plan = self._run.plan
        names = ", ".join(arm.revision.variant for arm in plan.arms)
        tasks = f"{len(plan.tasks)} of {count(self._run.task_count, 'task')}"
        if plan.work == "verify":
            return f"autogpt: verifying {tasks}"
        noun = "variants" if len(plan.arms) > 1 else "variant"
        return f"autogpt: {noun} {names} on {tasks}"

    def announce(self, expectation: Expectation) -> None:
        """Say, before anything is spent, what the run will cost and what is amiss."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        plan = self._run.plan
        if not terminal or plan.work != "trial":
            return
        for line in describe_forecast(self._run, expectation):
            terminal.write_line(printable(f"autogpt: {line}"))
        for warning in (*self._run.left_out, *self._run.warnings):
            terminal.write_line(printable(f"autogpt: {warning}"), yellow=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._items[report.nodeid] = properties_of(report.user_properties)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        result = self._run.result()
        min_pass_rate = self._request.options.min_pass_rate
        has_ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) or result.budget.stopped
        if has_ended and result.reasons() and result.plan.work == "trial":
            self.shortfall = shortfall_of(result, min_pass_rate)
            if self.shortfall:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif min_pass_rate is not None:
                session.exitstatus = pytest.ExitCode.OK
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        if self._items and self._run.plan.work == "trial":
            terminalreporter.section("autogpt")
            for line in self._summary():
                terminalreporter.line(printable(line))

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_modifyreport(self, json_report: dict[str, Any]) -> None:
        for test in json_report.get("tests", []):
            # A worker that died has sent none.
            test.setdefault("metadata", {}).setdefault("autogpt", self._items.get(test["nodeid"], {}))
        result = self._run.result()
        scores = msgspec.to_builtins(scores_of(result))
        json_report["autogpt"] = {
            **scores[0],
            "variant": result.plan.arms[0].revision.variant,
            "variants": scores,
            "errors": errors_of(result),
            "reasons": dict(result.reasons()),
            "replayed": sum(trial.replayed for trial in result.results),
            "spent_usd": None if result.budget.unknown else result.budget.spent,
        }

    def _summary(self) -> Iterator[str]:
        # A command that asks a question prints its own answer, and hides pytest's tracebacks.
        is_question = bool(self._request.variants)
        yield from describe_run(self._run, shows_first_errors=is_question)
        for item in self._items.values():
            if "snapshot" in item:
                yield f"Kept {item['task']}: {item['snapshot']}"
        if self.shortfall:
            yield self.shortfall
        arms = self._run.plan.arms
        if (len(arms) == 1 and not arms[0].revision.purpose) or not is_question:
            yield from describe_next(self._run, is_verbose=self._config.get_verbosity() > 0)

    def _show_notice(self, event: Event) -> None:
        """Print at once, from the middle of an item, whose output pytest would hold back."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if not (isinstance(event, Notice) and terminal):
            return
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            terminal.write_line(printable(f"autogpt: {event.text}"), yellow=True)
            terminal.flush()
