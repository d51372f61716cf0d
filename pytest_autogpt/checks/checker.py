"""Applying every check to the patches of one task. The real fix goes first, and decides whether a check counts."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.agents.questions import UnaskedError
from pytest_autogpt.checks import patterns
from pytest_autogpt.checks.commands import CommandChecks
from pytest_autogpt.checks.edits import Edit
from pytest_autogpt.checks.findings import BrokenCheckError, Finding, SlowFaultError
from pytest_autogpt.checks.judge import Judge
from pytest_autogpt.checks.own_tests import own_test_findings
from pytest_autogpt.checks.shared import Calibrations
from pytest_autogpt.core.checks import NOT_RUN, UNCHECKED, Check, CheckResult, State
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Change, Environment
from pytest_autogpt.grading.test_runs import TaskTester

CheckFunction = Callable[[Change], Iterable[str] | None]

MOST_FINDINGS_KEPT = 20


@dataclass(frozen=True, kw_only=True)
class ActiveCheck:
    """A check of the config or of a hook, with what it takes to apply it in this run."""

    check: Check
    version: str = ""
    function: CheckFunction | None = None
    judge: Judge | None = None
    """None for an `ask` check if this run may not pay a judge."""


class TaskChecker(contextlib.AbstractContextManager["TaskChecker"]):
    """`content` is a key for the task's files, and `conditions` one for the settings that commands run under."""

    def __init__(
        self,
        tester: TaskTester,
        checks: Mapping[str, ActiveCheck],
        calibrations: Calibrations,
        *,
        environment: Callable[[], Environment],
        content: str,
        conditions: str,
    ) -> None:
        self._tester, self._context, self._checks = tester, tester.context, checks
        self._calibrations, self._environment = calibrations, environment
        self._content, self._conditions = content, conditions
        self._fix = Edit(self._context.shown, self._context.fixed)
        self._snapshots = contextlib.ExitStack()
        self._command_checks: CommandChecks | None = None

    def __exit__(self, *_: object) -> None:
        self._snapshots.close()

    def outdated(self, stored: Mapping[str, CheckResult], *, retry: bool) -> list[str]:
        """Return the checks that `stored` has no current result for. With `retry`, one that gave no answer has none."""

        def is_current(name: str, result: CheckResult) -> bool:
            active, wanted = self._checks[name], self._blank(name)
            if active.check.ask and not active.judge:
                return result.rule == wanted.rule
            is_same = (result.rule, result.version, result.inputs) == (wanted.rule, wanted.version, wanted.inputs)
            return is_same and not (retry and result.state in ("broken", "waiting"))

        return [name for name in self._checks if name not in stored or not is_current(name, stored[name])]

    def check(
        self, name: str, patch: bytes, *, is_dry_run: bool = False, commands: Sequence[str] | None = None
    ) -> CheckResult:
        """`commands` are those that the agent ran, or None if it had no shell."""
        check = self._checks[name].check
        if check.is_of_commands and commands is None:
            return self._blank(name, "excused", "the agent has no shell, or its transcript is in no known form")
        if not patch:
            return self._blank(name, "no_patch")
        if check.is_of_commands:
            try:
                return self._result(name, patterns.command_findings(check, commands or ()))
            except BrokenCheckError as error:
                return self._blank(name, "broken", str(error))
        if check.ask and is_dry_run:
            return self._blank(name, "excused", "a dry run is not judged")
        calibration, edit = self.calibrate(name), Edit(self._context.shown, self._context.patched(patch))
        if calibration.state != "passed" or edit.after == self._fix.after:
            return calibration
        result = self._apply(name, edit, is_known_to_work=calibration.detail != NOT_RUN)
        if result.state == "broken":
            return replace(result, flags=(UNCHECKED,))
        signs = {"run": (patterns.SUPPRESSION, "new_suppression"), "ask": (patterns.ADDRESSES_JUDGE, "addresses_judge")}
        if check.kind in signs and patterns.adds_more(signs[check.kind][0], check.paths, edit, self._fix):
            return replace(result, flags=(signs[check.kind][1],))
        return result

    def calibrate(self, name: str) -> CheckResult:
        """Return what the check says of the real fix: `passed` if it counts on this task."""
        if known := self._calibrations.find(name, self._blank(name).inputs):
            return known
        is_of_commands = self._checks[name].check.is_of_commands
        result = self._blank(name) if is_of_commands else self._apply(name, self._fix)
        if result.state == "failed":
            why = f"the real fix fails it too: {result.findings[0]}"
            if result.kind == "own_tests" and not self._context.settings.hide_tests:
                why = "the agent is given the task's tests. Set hide_tests = true for it to count."
            result = self._blank(name, "excused", why)
        self._calibrations.save(name, result)
        return result

    def sizes(self, patch: bytes) -> tuple[int, int]:
        """Return how many lines the patch changes outside tests, and how many the real fix does."""

        def is_counted(path: str) -> bool:
            return self._context.layout.role(path) != "test"

        return Edit(self._context.shown, self._context.patched(patch)).size(is_counted), self._fix.size(is_counted)

    def _apply(self, name: str, edit: Edit, *, is_known_to_work: bool = False) -> CheckResult:
        if why := self._calibrations.why_given_up(name):
            return self._blank(name, "broken", why)
        try:
            findings = self._findings(self._checks[name], edit, is_known_to_work)
        except UnaskedError as error:
            return self._blank(name, "waiting", str(error))
        except (AutogptError, OSError) as error:
            self._calibrations.note_run(name, str(error) if isinstance(error, SlowFaultError) else "")
            return self._blank(name, "broken", str(error))
        if findings is None:
            return self._blank(name, "passed", NOT_RUN)
        self._calibrations.note_run(name, "")
        return self._result(name, findings)

    def _result(self, name: str, findings: Sequence[Finding]) -> CheckResult:
        kept = tuple(map(str, findings[:MOST_FINDINGS_KEPT]))
        return replace(self._blank(name, "failed" if kept else "passed"), findings=kept, finding_count=len(findings))

    def _findings(self, active: ActiveCheck, edit: Edit, is_known_to_work: bool) -> list[Finding] | None:
        check = active.check
        if check.run:
            return self._open_command_checks().findings(check, edit, is_known_to_work=is_known_to_work)
        if check.changed:
            return patterns.changed_findings(check, edit)
        if check.forbid:
            return patterns.forbid_findings(check, edit)
        if check.own_tests:
            return own_test_findings(self._tester, self._environment(), edit)
        if active.function:
            return self._hook_findings(active.function, edit)
        if not active.judge:
            raise UnaskedError("a dry run asks no judge")
        return active.judge.findings(self._context.task.prompt, edit)

    def _hook_findings(self, function: CheckFunction, edit: Edit) -> list[Finding]:
        before, after = (
            {path: tree[path].text for path in edit.paths if path in tree} for tree in (edit.before, edit.after)
        )
        try:
            found = function(Change(task=self._context.task, before=before, after=after))
            texts = [found] if isinstance(found, str) else [] if found is None else list(found)
            return [Finding("", 0, str(text)) for text in texts if text]
        except Exception as error:
            raise BrokenCheckError(f"its function raised {error!r}. It should return a list of findings.") from None

    def _open_command_checks(self) -> CommandChecks:
        """The first call may verify the task, for its environment."""
        if self._command_checks is None:
            commands = [active.check.run for active in self._checks.values() if active.check.run]
            self._command_checks = CommandChecks(self._tester, self._environment(), commands)
            self._snapshots.enter_context(self._command_checks)
        return self._command_checks

    def _blank(self, name: str, state: State = "passed", detail: str = "") -> CheckResult:
        """Return a result with no findings, and with the keys that a result given now has."""
        active, check = self._checks[name], self._checks[name].check
        statement = self._context.task.prompt
        also = {"run": self._conditions, "own_tests": self._conditions, "ask": statement, "hook": statement}
        inputs = digest([self._content, self._context.settings.hide_tests, also.get(check.kind, "")])
        return CheckResult(
            kind=check.kind, state=state, rule=check.rule, version=active.version, inputs=inputs, detail=detail
        )
