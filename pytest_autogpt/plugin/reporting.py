"""What a run prints and exports, and its exit status."""

import contextlib
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.measures import Figures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.text import count, dollars, percent, printable
from pytest_autogpt.engine.coordinator import RunCoordinator
from pytest_autogpt.engine.plan import Plan
from pytest_autogpt.plugin.forecast import forecast
from pytest_autogpt.plugin.worker import properties_of
from pytest_autogpt.reports import terminal
from pytest_autogpt.reports.checks import describe_checks, describe_judging
from pytest_autogpt.reports.variants import VariantRow, variant_row
from pytest_autogpt.reports.warnings import leaks
from pytest_autogpt.store import Store

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

MOST_LOST = 0.1
"""The share of trials that may go unscored before a pass rate says too little."""


class Reporter:
    def __init__(
        self,
        config: pytest.Config,
        coordinator: RunCoordinator,
        plan: Plan,
        store: Store,
        mined: int,
        warnings: list[str],
    ) -> None:
        self.config, self.coordinator, self.plan, self.store = config, coordinator, plan, store
        coordinator.trials.on_notice = self._notify
        self.revision = self.plan.arms[0].revision
        self.mined, self.warnings = mined, warnings
        self.items: dict[str, dict[str, Any]] = {}
        self.shortfall = ""
        """Why the run as a whole did not do what was asked."""
        self._announced = False
        self._selected = 0

    def pytest_report_header(self) -> str:
        what = "verifying" if self.plan.mode == "verify" else f"variant {self.revision.variant} on"
        return f"autogpt: {what} {len(self.plan.tasks)} of {count(self.mined, 'task')}"

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._announce([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._announce(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.items[report.nodeid] = properties_of(report.user_properties)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        ended = (
            session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) or self.coordinator.budget.stopped
        )
        if ended and self._reasons() and self.plan.mode == "run":
            self.shortfall = self._find_shortfall()
            if self.shortfall:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif self.config.option.autogpt_min_pass_rate is not None:
                session.exitstatus = pytest.ExitCode.OK
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: "TerminalReporter") -> None:
        if self.items and self.plan.mode == "run":
            terminalreporter.section("autogpt")
            for line in self._summary():
                terminalreporter.line(printable(line))

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_modifyreport(self, json_report: dict[str, Any]) -> None:
        for test in json_report.get("tests", []):
            # A worker that died has sent none.
            test.setdefault("metadata", {}).setdefault("autogpt", self.items.get(test["nodeid"], {}))
        json_report["autogpt"] = {
            **msgspec.to_builtins(self._score()),
            "variant": self.revision.variant,
            "errors": self._reasons()["agent_unavailable"] + self._reasons()["harness"],
            "reasons": dict(self._reasons()),
            "replayed": sum(result.replayed for result in self.coordinator.trials.results),
            "spent_usd": None if self.coordinator.budget.unknown else self.coordinator.budget.spent,
        }

    def _announce(self, ids: Sequence[str]) -> None:
        reporter = self.config.pluginmanager.get_plugin("terminalreporter")
        self._selected = len(ids)
        if self._announced or not reporter or self.plan.mode == "verify":
            return
        self._announced = True
        for line in forecast(self.coordinator, self.plan, self.store, ids):
            reporter.write_line(f"autogpt: {line}")
        known = self.store.verifications(self.plan.config.bench).newest()
        leaked = leaks(self.revision, {task.id: known[task.id] for task in self.plan.tasks if task.id in known})
        for warning in (*self.warnings, *leaked):
            reporter.write_line(printable(f"autogpt: {warning}"), yellow=True)

    def _notify(self, line: str) -> None:
        """Print at once, from the middle of an item, whose output pytest would hold back."""
        reporter, capture = map(self.config.pluginmanager.get_plugin, ("terminalreporter", "capturemanager"))
        if reporter:
            with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
                reporter.write_line(printable(f"autogpt: {line}"), yellow=True)
                reporter.flush()

    def _reasons(self) -> Counter[str]:
        return Counter(item["reason"] for item in self.items.values() if "reason" in item)

    def _score(self) -> VariantRow:
        outcomes = Outcomes(self.revision.variant, (result.trial for result in self.coordinator.trials.results))
        scope = CheckScope(self.plan.config.checks, [outcomes], outcomes.scored)
        return variant_row(Figures(outcomes, scope, outcomes.scored), self.revision)

    def _find_shortfall(self) -> str:
        rate, wanted, reasons = self._score().pass_rate, self.config.option.autogpt_min_pass_rate, self._reasons()
        if self.coordinator.budget.stopped:
            return f"Stopped. {self.coordinator.budget.stopped}"
        if rate is None:
            return "Nothing was scored."
        if wanted is None:
            return ""
        lost = reasons["agent_unavailable"] + reasons["harness"] + reasons["budget"]
        lost += self._selected - len(self.items)
        trials = lost + sum(result.trial.scored for result in self.coordinator.trials.results)
        if lost > MOST_LOST * trials:
            return f"{lost} of {trials} trials ended in an error or were not started: too many to trust the rate."
        return f"The pass rate, {percent(rate)}, is below {percent(wanted)}." if round(rate, 6) < wanted else ""

    def _summary(self) -> Iterator[str]:
        coordinator, budget, reasons = self.coordinator, self.coordinator.budget, self._reasons()
        trials = [result.trial for result in coordinator.trials.results]
        yield from terminal.score_table([self._score()])
        yield ""
        if replayed := sum(result.replayed for result in coordinator.trials.results):
            spent = "" if budget.unknown else f" This run spent {dollars(budget.spent)}."
            yield f"Replayed {count(replayed, 'stored trial')} at no cost; --autogpt-fresh runs new ones.{spent}"
        for why, number in coordinator.trials.bought_again.items():
            yield f"Paid again for {count(number, 'trial')} like a stored one, because of a change in {why}."
        if coordinator.trials.regraded:
            yield terminal.describe_regrading(coordinator.trials.regraded.values())
        yield from terminal.describe_grading(trials)
        yield from describe_checks(trials)
        if coordinator.answers.costs:
            yield describe_judging(coordinator.answers.costs)
        lost = {task: found for task, found in coordinator.verifications.used.items() if not found.valid}
        yield from terminal.describe_lost_tasks(lost, self.store.verifications(self.plan.config.bench).logs)
        if reasons["budget"] and not budget.stopped:
            yield (
                f"{count(reasons['budget'], 'trial')} not started: {dollars(budget.charged)} of the "
                f"{dollars(budget.cap)} budget is spent. Run again to go on."
            )
        if errors := reasons["agent_unavailable"] + reasons["harness"]:
            yield f"{count(errors, 'trial')} ended in an error: not scored, and tried again by the next run."
        if self._selected > len(self.items) and not budget.stopped:
            yield f"{count(self._selected - len(self.items), 'trial')} not reached. Run again to go on."
        if budget.unknown and budget.cap and not budget.stopped:
            who, noun = (
                ("The agent or the judge", "run") if None in coordinator.answers.costs else ("The agent", "trial")
            )
            guess = budget.charged - budget.spent
            outcome = f"counted as {dollars(guess)} against the cap" if guess else "which the cap cannot bind"
            yield f"{who} reported no cost for {count(budget.unknown, noun)}, {outcome}."
        notes = [note for found in coordinator.verifications.used.values() for note in found.notes]
        notes += [note for trial in trials if trial.run for note in trial.run.notes]
        yield from dict.fromkeys([*self.warnings, *leaks(self.revision, coordinator.verifications.used), *notes])
        yield from (f"Kept {item['task']}: {item['snapshot']}" for item in self.items.values() if "snapshot" in item)
        if self.shortfall:
            yield self.shortfall
        yield f"Next: {self._next_command()}"

    def _next_command(self) -> str:
        if self._score().pass_rate is None or self.coordinator.budget.stopped:
            return "autogpt doctor"
        if self.plan.config.bench.agent in DRY_RUNS and self.revision.variant in DRY_RUNS:
            return "autogpt bench run --agent claude --variant baseline --limit 5"
        if {revision.variant for revision in self.store.revisions()} - {*DRY_RUNS, self.revision.variant}:
            return "autogpt bench report"
        return "autogpt bench report, or run again with an overlay (a folder of skills or a CLAUDE.md) to compare"
