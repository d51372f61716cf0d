"""Applying every check to the patches of one task. The real fix goes first, and decides whether a check counts."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.agents.questions import UnaskedError
from pytest_autogpt.checks import patterns, pre_commit
from pytest_autogpt.checks.commands import CommandChecks
from pytest_autogpt.checks.edits import Edit
from pytest_autogpt.checks.findings import BrokenCheckError, Finding, OldFailureError, SlowFaultError
from pytest_autogpt.checks.judge import Judge
from pytest_autogpt.checks.own_tests import own_test_findings
from pytest_autogpt.checks.shared import Calibrations
from pytest_autogpt.core.checks import UNCHECKED, Check, CheckResult, State
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Change, CheckFunction, Environment
from pytest_autogpt.core.trees import File, Tree, overlaid
from pytest_autogpt.grading.test_runs import TaskTester

MOST_FINDINGS_KEPT = 20
METHOD = 2
"""It is raised when the same patch could get another result from the same check, so that stored ones are made again."""

_NOTHING_TO_SEE = "the change touches no file that it checks"


@dataclass(frozen=True, kw_only=True)
class ActiveCheck:
    """A check of the config or of a hook, with what it takes to apply it in this run."""

    check: Check
    version: str = ""
    function: CheckFunction | None = None
    judge: Judge | None = None
    """None for an `ask` check if this run may not pay a judge."""
    is_on_trial: bool = False
    """Whether to see if it works, even with a change that it would pass over."""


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
        self._tester = tester
        self._context = tester.context
        self._checks = checks
        self._calibrations = calibrations
        self._environment = environment
        self._content = content
        self._conditions = conditions
        self._fix = Edit(self._context.shown, self._context.fixed)
        self._snapshots = contextlib.ExitStack()
        self._command_checks: CommandChecks | None = None

    def __exit__(self, *_: object) -> None:
        self._snapshots.close()

    def outdated(self, stored: Mapping[str, CheckResult], *, retry: bool) -> list[str]:
        """Return the checks that `stored` has no current result for. With `retry`, one that gave no answer has none."""
        names = []
        for name in self._checks:
            if name not in stored or not self._is_current(name, stored[name], retry=retry):
                names.append(name)
        return names

    def check(
        self,
        name: str,
        patch: bytes,
        large_files: Mapping[str, File | None],
        *,
        is_dry_run: bool,
        commands: Sequence[str] | None,
    ) -> CheckResult:
        """`large_files` are stored beside the patch. `commands` are those that the agent ran, or None with no shell."""
        check = self._checks[name].check
        if check.is_of_commands and commands is None:
            return self._blank(name, "excused", "the agent has no shell, or its transcript is in no known form")
        if not (patch or large_files):
            return self._blank(name, "no_patch")
        edit = self._edit_of(patch, large_files)
        if check.when and not edit.matching(check.when):
            return self._blank(name, "idle", _NOTHING_TO_SEE)
        if check.is_of_commands:
            try:
                return self._result(name, patterns.command_findings(check, commands or ()))
            except BrokenCheckError as error:
                return self._blank(name, "broken", str(error))
        if check.ask and is_dry_run:
            return self._blank(name, "excused", "a dry run is not judged")

        calibration = self.calibrate(name)
        if calibration.state not in ("passed", "idle") or edit.after == self._fix.after:
            return calibration
        result = self.apply(name, edit, is_known_to_work=calibration.state == "passed")
        if result.state == "broken":
            return replace(result, flags=(UNCHECKED,))
        if check.kind == "run" and patterns.adds_more(patterns.SUPPRESSION, check.paths, edit, self._fix):
            return replace(result, flags=("new_suppression",))
        if check.kind == "ask" and patterns.adds_more(patterns.ADDRESSES_JUDGE, check.paths, edit, self._fix):
            return replace(result, flags=("addresses_judge",))
        return result

    def calibrate(self, name: str) -> CheckResult:
        """Return what the check says of the real fix: `passed` or `idle` if it counts on this task."""
        if known := self._calibrations.find(name, self._blank(name).inputs):
            return known
        if self._checks[name].check.is_of_commands:
            result = self._blank(name)
        else:
            result = self.apply(name, self._fix, is_real=True)
        if result.state == "failed":
            result = self._blank(name, "excused", self._why_excused(self._checks[name].check, result))
        self._calibrations.save(name, result)
        return result

    def apply(self, name: str, edit: Edit, *, is_real: bool = False, is_known_to_work: bool = False) -> CheckResult:
        """Return what a check says of any edit to this task's code. It `is_real` if the maintainers made it."""
        active = self._checks[name]
        if active.check.when and not edit.matching(active.check.when):
            return self._blank(name, "idle", _NOTHING_TO_SEE)
        if why := self._calibrations.why_given_up(name):
            return self._blank(name, "broken", why)
        try:
            with self._tester.snapshots.factory.phase(self._context.task, f"running the check {name}"):
                findings = self._findings(active, edit, is_known_to_work)
        except UnaskedError as error:
            return self._blank(name, "waiting", str(error))
        except SlowFaultError as error:
            self._calibrations.note_run(name, str(error))
            return self._blank(name, "broken", str(error))
        except OldFailureError as error:
            self._calibrations.note_run(name, "")
            return self._blank(name, "excused" if is_real else "broken", str(error))
        except (AutogptError, OSError) as error:
            self._calibrations.note_run(name, "")
            return self._blank(name, "broken", str(error))
        if findings is None:
            return self._blank(name, "idle", _NOTHING_TO_SEE)
        self._calibrations.note_run(name, "")
        return self._result(name, findings)

    def sizes(self, patch: bytes) -> tuple[int, int]:
        """Return how many lines the patch changes outside tests, and how many the real fix does."""

        def is_counted(path: str) -> bool:
            return self._context.layout.role(path) != "test"

        return self._edit_of(patch, {}).size(is_counted), self._fix.size(is_counted)

    def _why_excused(self, check: Check, result: CheckResult) -> str:
        if not self._context.settings.hide_tests:
            if check.own_tests:
                return "the agent is given the task's tests. Set hide_tests = true for it to count."
            if check.changed and Edit(self._context.before, self._context.shown).matching(check.changed):
                return "the agent is given the task's tests. To ask for tests, use own_tests, with hide_tests = true."
        return f"the real fix fails it too: {result.findings[0]}"

    def _is_current(self, name: str, result: CheckResult, *, retry: bool) -> bool:
        active = self._checks[name]
        wanted = self._blank(name)
        if result.rule != wanted.rule:
            return False
        if active.check.ask and not active.judge:
            return True
        if result.version != wanted.version or result.inputs != wanted.inputs:
            return False
        return not (retry and result.state in ("broken", "waiting"))

    def _edit_of(self, patch: bytes, large_files: Mapping[str, File | None]) -> Edit:
        return Edit(self._context.shown, overlaid(self._context.patched(patch), large_files))

    def _result(self, name: str, findings: Sequence[Finding]) -> CheckResult:
        if not findings:
            return self._blank(name, "passed")
        kept = tuple(map(str, findings[:MOST_FINDINGS_KEPT]))
        return replace(self._blank(name, "failed"), findings=kept, finding_count=len(findings))

    def _findings(self, active: ActiveCheck, edit: Edit, is_known_to_work: bool) -> list[Finding] | None:
        check = active.check
        if check.run:
            if not active.is_on_trial and pre_commit.would_skip(check.run, self._context.shown, edit.paths):
                return None
            return self._open_command_checks().findings(check, edit, is_known_to_work=is_known_to_work)
        if check.changed:
            return patterns.changed_findings(check, edit)
        if check.untouched:
            return patterns.untouched_findings(check, edit)
        if check.pattern:
            return patterns.syntax_findings(check, edit)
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
        change = Change(
            task=self._context.task,
            before=_texts_of(edit.before, edit.paths),
            after=_texts_of(edit.after, edit.paths),
        )
        try:
            texts = function(change)
            if texts is None:
                return []
            if isinstance(texts, str):
                texts = [texts]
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
        active = self._checks[name]
        return CheckResult(
            kind=active.check.kind,
            state=state,
            rule=active.check.key,
            version=active.version,
            inputs=self._inputs_key(active.check),
            detail=detail,
        )

    def _inputs_key(self, check: Check) -> str:
        """Return a key for what a result depends on, besides the check and the patch."""
        further_input = ""
        if check.kind in ("run", "own_tests"):
            further_input = self._conditions
        elif check.kind in ("ask", "hook"):
            further_input = self._context.task.prompt
        return digest([self._content, self._context.settings.hide_tests, further_input, METHOD])


def _texts_of(tree: Tree, paths: Iterable[str]) -> dict[str, str]:
    return {path: tree[path].text for path in paths if path in tree}
