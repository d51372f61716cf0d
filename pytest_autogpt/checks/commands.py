"""The `run` kind of check: a command whose new findings count against a patch."""

import contextlib
import re
from collections.abc import Sequence

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.command_runs import FILES, CommandRunner, Report, cause_in
from pytest_autogpt.checks.discovery.fitness import does_work
from pytest_autogpt.checks.edits import Edit, is_plain_file
from pytest_autogpt.checks.findings import BrokenCheckError, Finding, OldFailureError, new_findings
from pytest_autogpt.checks.protection import CheckProtection
from pytest_autogpt.checks.targets import Targets
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.records import Environment
from pytest_autogpt.grading.test_runs import TaskTester

NOT_THERE_YET = "yet, at the commit that was tried"
"""How the detail of a result ends if the project did not have the check's target or hook."""

_WOULD_REFORMAT = re.compile(r"would (be )?reformat", re.IGNORECASE)
_GAVE_UP = re.compile(r"prevented further checking|^Traceback \(most recent", re.MULTILINE)


class CommandChecks(contextlib.AbstractContextManager["CommandChecks"]):
    """Applies commands to edits of one task's code."""

    def __init__(self, tester: TaskTester, environment: Environment, commands: Sequence[str]) -> None:
        self._tree = tester.context.shown
        self._targets = Targets(self._tree)
        self._protection = CheckProtection(tester.context, commands)
        self._runner = CommandRunner(tester, environment, commands, self._protection)

    def __exit__(self, *_: object) -> None:
        self._runner.__exit__()

    def findings(self, check: Check, edit: Edit, *, is_known_to_work: bool = False) -> list[Finding] | None:
        """Return the findings that `edit` brings, or None if it touches nothing that the command checks."""
        self._require_its_targets(check)
        self._runner.refusal = ""
        try:
            return self._findings(check, edit, is_known_to_work)
        except BrokenCheckError as error:
            raise type(error)(f"{error} {self._runner.refusal}".strip()) from None

    def _findings(self, check: Check, given: Edit, is_known_to_work: bool) -> list[Finding] | None:
        edit = Edit(self._protection.restore(given.before), self._protection.restore(given.after))
        # A file in which settings were put back is partly our work, and may be laid out otherwise.
        merged = [path for path in edit.paths if edit.after.get(path) != given.after.get(path)]
        touched = [path for path in edit.matching(check.paths) if path not in merged]
        files = [path for path in touched if is_plain_file(edit.after, path)]
        takes_files = bool(FILES.search(check.run))
        if (takes_files and not files) or (check.paths and not touched):
            return None

        after = self._runner.run(check, edit.before, edit.after, files)
        if after.had_no_files:
            return None
        if not _has_failed(after, touched):
            return []
        if not after.findings and any(path in after.output for path in merged):
            raise BrokenCheckError(f"`{check.run}` objects to {merged[0]}, in which the tools' settings were put back")

        # A type checker also reports files that it was not given. Their old findings must be known too.
        named = dict.fromkeys([*touched, *(finding.path for finding in after.findings)])
        old_files = [path for path in named if is_plain_file(edit.before, path)]
        if takes_files and not old_files:
            if not is_known_to_work:
                _require_explained(check, after)
            return _all_of(after, touched) or [_whole_output(check, after)]
        before = self._runner.run(check, edit.before, edit.before, old_files)
        new = new_findings(_all_of(after, touched), _all_of(before, touched), edit)
        if not _has_failed(before, touched):
            return _without_warnings(new) or new or [_whole_output(check, after)]

        _require_explained(check, after)
        _require_explained(check, before)
        if takes_files and new and not any(finding.line for finding in new):
            # A line that only names a file may be a script saying where it has got to.
            named_files = sorted({finding.path for finding in new}.intersection(files))
            if named_files and not self._runner.run(check, edit.before, edit.after, named_files).exit_code:
                new = []
        if new and not _without_warnings(new) and _without_warnings(before.findings):
            raise OldFailureError(f"`{check.run}` failed before the change, so it may or may not allow {new[0]}")
        if not new and after.exit_code:
            self._require_room_for_findings(check, after, touched)
        return _without_warnings(new) or new

    def _require_its_targets(self, check: Check) -> None:
        missing = self._targets.missing_from(check.run)
        for call in self._targets.calls_behind(check.run):
            name = pre_commit.hook_named_by(call)
            if name and not pre_commit.hooks_run_by([call], pre_commit.hooks_of(self._tree)):
                missing.append(name)
        if missing:
            raise OldFailureError(f"the project had no `{missing[0]}` {NOT_THERE_YET}")

    def _require_room_for_findings(self, check: Check, after: Report, touched: Sequence[str]) -> None:
        """See that a command which failed before the patch would have shown a new finding."""
        for finding in after.findings:
            if finding.path in touched and (not finding.line or _WOULD_REFORMAT.search(finding.message)):
                raise OldFailureError(f"`{check.run}` fails {finding.path} as a whole, and did before the change")
        steps = [call for call in self._targets.calls_behind(check.run) if does_work(call, self._targets)]
        if len(steps) > 1 or _GAVE_UP.search(after.output):
            raise OldFailureError(f"`{check.run}` failed before the change, and may stop before it has seen everything")


def _has_failed(report: Report, touched: Sequence[str]) -> bool:
    return bool(report.exit_code) or any(finding.path in touched for finding in report.rewrites)


def _all_of(report: Report, touched: Sequence[str]) -> list[Finding]:
    """A command that passes may still write to other files, as a build does to a lock file. That is no finding."""
    rewrites = [finding for finding in report.rewrites if report.exit_code or finding.path in touched]
    return [*report.findings, *rewrites]


def _without_warnings(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if not re.match(r"\W*warning\b", finding.message)]


def _whole_output(check: Check, report: Report) -> Finding:
    return Finding("", 0, report.output[-400:] or f"`{check.run}` fails")


def _require_explained(check: Check, report: Report) -> None:
    """Only another run can tell a failure that names no file from a broken command."""
    if not report.findings and not report.rewrites:
        raise BrokenCheckError(
            f"`{check.run}` fails without naming a file, so its new findings cannot be told from old ones: "
            f"{cause_in(report.output)}"
        )
