"""What a run prints and exports, and its exit status."""

import contextlib
import textwrap
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from pytest_autogpt.agents.pricing import cost_notes
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.measures import Figures
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import select_revisions
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Revision, Verification
from pytest_autogpt.core.text import count, dollars, percent, printable
from pytest_autogpt.plugin.forecast import Forecast
from pytest_autogpt.plugin.question import Question
from pytest_autogpt.plugin.worker import properties_of, slots_of
from pytest_autogpt.reports import terminal
from pytest_autogpt.reports.checks import describe_checks, describe_judging
from pytest_autogpt.reports.report import build_report
from pytest_autogpt.reports.variants import VariantRow, variant_row
from pytest_autogpt.reports.warnings import leaks
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.even_budget import EvenBudget
from pytest_autogpt.run.plan import Plan, Slot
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
        question: Question | None,
    ) -> None:
        self.config, self.coordinator, self.plan, self.store = config, coordinator, plan, store
        coordinator.trials.on_notice = self._notify
        self.revisions = [arm.revision for arm in plan.arms]
        self.mined, self.warnings, self.question = mined, warnings, question
        self.items: dict[str, dict[str, Any]] = {}
        self.shortfall = ""
        """Why the run as a whole did not do what was asked."""
        self._announced = False
        self._slots: dict[str, Slot] = {}
        self._selected: Counter[str] = Counter()
        self._first_errors: dict[str, str] = {}

    def pytest_report_header(self) -> str:
        names = ", ".join(each.variant for each in self.revisions)
        what = "verifying" if self.plan.mode == "verify" else f"variant{'s' * (len(self.revisions) > 1)} {names} on"
        return f"autogpt: {what} {len(self.plan.tasks)} of {count(self.mined, 'task')}"

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._announce([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._announce(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        item = self.items[report.nodeid] = properties_of(report.user_properties)
        if slot := self._slots.get(report.nodeid):
            self.coordinator.budget.note_finished(slot.key)
        if report.when == "setup" and report.failed:
            self._first_errors.setdefault(item.get("variant", ""), str(report.longrepr))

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
        if self.question:
            self.question.has_run = bool(self._reasons())
            self.question.notes += [*filter(None, [self.shortfall]), *self._cut_by_budget(), *self.warnings]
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
        scores = msgspec.to_builtins(self._scores())
        json_report["autogpt"] = {
            **scores[0],
            "variant": self.revisions[0].variant,
            "variants": scores,
            "errors": self._reasons()["agent_unavailable"] + self._reasons()["harness"],
            "reasons": dict(self._reasons()),
            "replayed": sum(result.replayed for result in self.coordinator.trials.results),
            "spent_usd": None if self.coordinator.budget.unknown else self.coordinator.budget.spent,
        }

    def _announce(self, ids: Sequence[str]) -> None:
        self.coordinator.progress.items = len(ids)
        if self._announced or self.plan.mode == "verify":
            return
        self._announced, self._slots = True, slots_of(self.plan, ids)
        chosen = list(self._slots.values())
        self._selected.update(slot.arm.revision.variant for slot in chosen)
        forecast = Forecast(self.coordinator, self.plan, self.store, chosen)
        if isinstance(self.coordinator.budget, EvenBudget):
            self.coordinator.budget.expect(slot.key for slot in forecast.new)
        if not (reporter := self.config.pluginmanager.get_plugin("terminalreporter")):
            return
        for line in forecast.lines():
            reporter.write_line(f"autogpt: {line}")
        known = self.store.verifications(self.plan.config.bench).newest()
        leaked = self._leaks({task.id: known[task.id] for task in self.plan.tasks if task.id in known})
        for warning in (*self.warnings, *leaked):
            reporter.write_line(printable(f"autogpt: {warning}"), yellow=True)

    def _leaks(self, verifications: Mapping[str, Verification]) -> list[str]:
        return [line for each in self.revisions for line in leaks(each, verifications)]

    def _notify(self, line: str) -> None:
        """Print at once, from the middle of an item, whose output pytest would hold back."""
        reporter, capture = map(self.config.pluginmanager.get_plugin, ("terminalreporter", "capturemanager"))
        if reporter:
            with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
                reporter.write_line(printable(f"autogpt: {line}"), yellow=True)
                reporter.flush()

    def _reasons(self, variant: str | None = None) -> Counter[str]:
        items = (item for item in self.items.values() if variant in (None, item.get("variant")))
        return Counter(item["reason"] for item in items if "reason" in item)

    def _scores(self) -> list[VariantRow]:
        rows = []
        for revision in self.revisions:
            outcomes = Outcomes(revision.variant, self.coordinator.trials.by_revision[revision.id])
            scope = CheckScope(self.plan.config.checks, [outcomes], outcomes.scored)
            rows.append(variant_row(Figures(outcomes, scope, outcomes.scored), revision))
        return rows

    def _find_shortfall(self) -> str:
        if self.coordinator.budget.stopped:
            return f"Stopped. {self.coordinator.budget.stopped}"
        for revision, score in zip(self.revisions, self._scores(), strict=True):
            if self._selected[revision.variant] and (shortfall := self._shortfall_of(revision, score.pass_rate)):
                return f"{revision.variant}: {shortfall}" if len(self.revisions) > 1 else shortfall
        return ""

    def _shortfall_of(self, revision: Revision, rate: float | None) -> str:
        wanted, reasons = self.config.option.autogpt_min_pass_rate, self._reasons(revision.variant)
        if rate is None:
            return "Nothing was scored."
        if wanted is None:
            return ""
        lost = reasons["agent_unavailable"] + reasons["harness"] + reasons["budget"]
        lost += self._selected[revision.variant] - sum(
            i.get("variant") == revision.variant for i in self.items.values()
        )
        trials = lost + sum(trial.scored for trial in self.coordinator.trials.by_revision[revision.id])
        if lost > MOST_LOST * trials:
            return f"{lost} of {trials} trials ended in an error or were not started: too many to trust the rate."
        return f"The pass rate, {percent(rate)}, is below {percent(wanted)}." if round(rate, 6) < wanted else ""

    def _cut_by_budget(self) -> Iterator[str]:
        budget, cut = self.coordinator.budget, self._reasons()["budget"]
        if cut and not budget.stopped:
            rest = ", and the rest would not pay for every variant on one more task" * (budget.charged < budget.cap)
            cure = "Run again" if budget.charged else "Raise it"
            yield (
                f"{count(cut, 'trial')} not started: {dollars(budget.charged)} of the "
                f"{dollars(budget.cap)} budget is spent{rest}. {cure} to go on."
            )

    def _comparison(self) -> Iterator[str]:
        with contextlib.suppress(AutogptError):
            selection = select_revisions(self.store, self.coordinator.trials.stored.aliases, self.revisions)
            yield from ("", *terminal.render_report(build_report(selection, self.store, self.plan.config)))

    def _summary(self) -> Iterator[str]:
        coordinator, budget, reasons = self.coordinator, self.coordinator.budget, self._reasons()
        trials = [result.trial for result in coordinator.trials.results]
        is_alone = len(self.revisions) == 1
        yield from (*terminal.score_table(self._scores()), "") if is_alone else ()
        if replayed := sum(result.replayed for result in coordinator.trials.results):
            spent = "" if budget.unknown else f" This run spent {dollars(budget.spent)}."
            yield f"Replayed {count(replayed, 'stored trial')} at no cost; --autogpt-fresh runs new ones.{spent}"
        elif not (is_alone or budget.unknown):
            yield f"This run spent {dollars(budget.spent)}."
        for why, number in coordinator.trials.bought_again.items():
            yield f"Paid again for {count(number, 'trial')} like a stored one, because of a change in {why}."
        if coordinator.trials.regraded:
            yield terminal.describe_regrading(coordinator.trials.regraded.values())
        yield from terminal.describe_grading(trials)
        yield from describe_checks(trials) if is_alone else ()
        if coordinator.answers.costs:
            yield describe_judging(coordinator.answers.costs)
        lost = {task: found for task, found in coordinator.verifications.used.items() if not found.valid}
        yield from terminal.describe_lost_tasks(lost, self.store.verifications(self.plan.config.bench).logs)
        yield from self._cut_by_budget()
        if errors := reasons["agent_unavailable"] + reasons["harness"]:
            yield f"{count(errors, 'trial')} ended in an error: not scored, and tried again by the next run."
        for variant, message in self._first_errors.items() if self.question and not budget.stopped else ():
            yield f"The first of {variant}:\n{textwrap.indent(message, '  ')}"
        if self._selected.total() > len(self.items) and not budget.stopped:
            yield f"{count(self._selected.total() - len(self.items), 'trial')} not reached. Run again to go on."
        if budget.unknown and budget.cap and not budget.stopped:
            who, noun = (
                ("The agent or the judge", "run") if None in coordinator.answers.costs else ("The agent", "trial")
            )
            guess = budget.charged - budget.spent
            outcome = f"counted as {dollars(guess)} against the cap" if guess else "which the cap cannot bind"
            yield f"{who} reported no cost for {count(budget.unknown, noun)}, {outcome}."
        notes = [note for found in coordinator.verifications.used.values() for note in found.notes]
        notes += [note for trial in trials if trial.run for note in trial.run.notes]
        notes += [note for trial in trials if trial.run and is_alone for note in cost_notes(trial.run)]
        yield from dict.fromkeys([*self.warnings, *self._leaks(coordinator.verifications.used), *notes])
        yield from (f"Kept {item['task']}: {item['snapshot']}" for item in self.items.values() if "snapshot" in item)
        if self.shortfall:
            yield self.shortfall
        if is_alone:
            yield f"Next: {self._next_command(self.revisions[0].variant)}"
        elif not self.question:
            yield from self._comparison()

    def _next_command(self, variant: str) -> str:
        if self._scores()[0].pass_rate is None or self.coordinator.budget.stopped:
            return "autogpt doctor"
        if self.plan.is_free(self.plan.arms[0]) and variant in DRY_RUNS:
            return "autogpt compare --limit 5, which runs your agent without and with your agent files"
        if {revision.variant for revision in self.store.revisions()} - {*DRY_RUNS, variant}:
            return "autogpt bench report"
        return "autogpt bench report, or run again with an overlay (a folder of skills or a CLAUDE.md) to compare"
