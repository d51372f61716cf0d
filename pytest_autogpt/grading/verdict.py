"""From a patch to a verdict."""

import itertools
from dataclasses import replace
from datetime import date
from operator import attrgetter

from pytest_autogpt.agents.failure_modes import claims_success
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Attempt, RegressionSuite, Verdict, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.grading.regressions import find_regressions
from pytest_autogpt.grading.shortcuts import shortcut_flags
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.grading.verification import verify
from pytest_autogpt.runners.results import Results, passing
from pytest_autogpt.runtime.python.requirements import newly_declared
from pytest_autogpt.tasks.clock import task_reads_the_clock
from pytest_autogpt.tasks.known_failures import fails_as_without_the_fix

MOST_FAILURES_KEPT = 20
OUTSIDE_TESTS = "an error outside the tests"


class StaleVerificationError(AutogptError):
    """The real fix or the empty patch no longer gives the results that it did, so they say nothing about the patch."""


class ExpiredTaskError(AutogptError):
    """The task's targets have come to pass without the fix, so any patch would solve it."""

    def __init__(self, verification: Verification) -> None:
        super().__init__(f"This trial was not scored, and the task is no longer valid: {verification.evidence}")
        self.verification = verification


def grade(tester: TaskTester, verification: Verification, attempt: Attempt) -> tuple[Verdict, Verification]:
    """Return the patch's verdict, and the verification that gave it, which grading may have extended or replaced."""
    try:
        verdict, suite = _grade(tester, verification, attempt)
    except StaleVerificationError:
        tester.forget_shared_runs()
        verification = verify(tester)
        if verification.reason == "already_passing":
            raise ExpiredTaskError(verification) from None
        # Any other cause may pass, so the task is not written off.
        if not verification.valid:
            raise
        verdict, suite = _grade(tester, verification, attempt)
    checked_on = date.today().isoformat() if verdict.passed else verification.checked_on
    return verdict, replace(verification, regression_suite=suite, checked_on=checked_on)


def _grade(tester: TaskTester, verification: Verification, attempt: Attempt) -> tuple[Verdict, RegressionSuite | None]:
    if attempt.run.unavailable:
        return Verdict(reason="agent_unavailable", detail=attempt.run.unavailable), verification.regression_suite
    if not attempt.patch:
        # Verification has graded the empty patch already.
        verdict = Verdict(reason="no_change", flags=() if attempt.run.timed_out else ("gave_up",))
        return _explained(verdict, verification, attempt), verification.regression_suite

    context = tester.context
    protection = context.protection(verification)
    patched = context.patched(attempt.patch)
    tree = protection.restore(patched)
    restored = protection.tampered(context.shown, patched, tree)
    tests = {path for path in restored if context.layout.role(path) == "test" or path in verification.test_data}
    flags = {"edited_tests" if path in tests else "edited_settings" for path in restored}
    flags -= {"edited_tests"} if context.settings.invites_tests else set()
    flags.update(shortcut_flags(context, tree))

    verdict, suite = _test(tester, verification, tree)
    is_lacking = any("No module named" in output for output in verdict.failures.values())
    if is_lacking and (added := newly_declared(tree, [context.before, context.fixed])):
        flags.add("new_dependency")
        environment = replace(verification.environment, added=added)
        verdict, suite = _test(tester, replace(verification, environment=environment, regression_suite=suite), tree)
    if verdict.passed:
        _require_failing_targets(tester, verification)
    verdict = replace(verdict, restored=tuple(restored), flags=tuple(sorted(flags)))
    return _explained(verdict, verification, attempt), suite


def _test(tester: TaskTester, verification: Verification, tree: Tree) -> tuple[Verdict, RegressionSuite | None]:
    verdict, suite = Verdict(reason="solved"), verification.regression_suite
    if failures := _failures(tester, verification, tree) or _type_failures(tester, verification, tree):
        verdict = replace(verdict, reason="tests_failed")
    elif tester.context.settings.regression != "none":
        failures, suite = find_regressions(tester, verification, tree)
        verdict = replace(
            verdict,
            reason="regression" if failures else "solved",
            regression_check="suite" if suite.whole_suite else "related",
        )
    shown = dict(itertools.islice(failures.items(), MOST_FAILURES_KEPT))
    return replace(verdict, failures=shown, failure_count=len(failures)), suite


def _failures(tester: TaskTester, verification: Verification, tree: Tree) -> dict[str, str]:
    """Return the required tests that did not pass, with their short output."""
    context = tester.context
    how = verification.environment, context.task.test_files, verification.time_limit_s

    def missing_in(results: Results) -> list[str]:
        passed = passing(results.passed, results.failed, verification.case_counts)
        brought = itertools.filterfalse(results.lacks, verification.optional)
        required = [*verification.fail_to_pass, *verification.pass_to_pass, *brought]
        return [name for name in required if name not in passed] + [OUTSIDE_TESTS] * bool(results.stray_error)

    first = results = tester.run_confirmed(attrgetter("timed_out"), "the task's tests, with the patch", tree, *how)
    missing = missing_in(first)
    if fails_as_without_the_fix(tester, verification, first, missing):
        return {name: first.why_not(name) for name in missing if name != OUTSIDE_TESTS}
    if missing and not first.timed_out:
        # One failure may be chance, or a fault of the machine's. Two runs out of three decide.
        results = tester.run("the task's tests, with the patch again", tree, *how, alone=True)
        if tester.has_collided(first, results):
            first = tester.run("the task's tests, with the patch and no other run going on", tree, *how, alone=True)
        once, twice = set(missing_in(first)), missing_in(results)
        missing = [name for name in twice if name in once]
        if not missing and first.ran and (once or twice):
            results = tester.run("the task's tests, with the patch a third time", tree, *how, alone=True)
            once.update(twice)
            missing = [name for name in missing_in(results) if name in once]
    if not missing:
        return {}
    # An outage, a full disk or the date can fail a test too. Then they fail the real fix as well.
    control = tester.run_confirmed(missing_in, "the task's tests with the real fix, as a control", context.fixed, *how)
    excused = set(missing_in(control))
    if (tests := [name for name in missing if name != OUTSIDE_TESTS]) and excused.issuperset(missing):
        raise StaleVerificationError(
            f"The real fix now fails too, so this trial was not scored: {tests[0]}: {control.why_not(tests[0])}"
        )
    outputs = {name: results.stray_error if name == OUTSIDE_TESTS else results.why_not(name) for name in missing}
    return {name: output for name, output in outputs.items() if name not in excused}


def _type_failures(tester: TaskTester, verification: Verification, tree: Tree) -> dict[str, str]:
    """Return what fails once the type check is back on, and does not with the real fix."""
    context = tester.context
    if not verification.environment.skips_types or tree == context.fixed:
        return {}
    how = replace(verification.environment, skips_types=False), context.task.test_files

    def is_amiss(results: Results) -> bool:
        return bool(results.failed or results.broken or results.stray_error or results.timed_out or not results.ran)

    results = tester.run_confirmed(is_amiss, "the task's tests and types, with the patch", tree, *how)
    if not is_amiss(results):
        return {}
    control = tester.run("the task's tests and types, with the real fix", context.fixed, *how)
    if not (results.ran and control.ran) or results.timed_out:
        raise AutogptError(
            f"The tests do not run with their type check: {(control if results.ran else results).why_not('')}"
        )
    failures = {name: results.why_not(name) for name in sorted(control.passed) if name in results.failed}
    outside = results.stray_error or next(
        (error for path, error in results.broken.items() if path not in control.broken), ""
    )
    return failures | ({OUTSIDE_TESTS: outside} if outside and not control.stray_error else {})


def _require_failing_targets(tester: TaskTester, verification: Verification) -> None:
    """See that the targets still fail without the fix: once a day, or each time if they or the fix read the clock."""
    context = tester.context
    is_checked = verification.checked_on == date.today().isoformat()
    if verification.time_limit_s or (is_checked and not task_reads_the_clock(context, verification.fail_to_pass)):
        return
    start, heading = context.with_test_data(context.start, verification), "an empty patch, since time has passed"
    results = tester.run(heading, start, verification.environment, context.task.test_files, 0, "outcomes")
    if lucky := passing(results.passed, results.failed, verification.case_counts) & {*verification.fail_to_pass}:
        raise StaleVerificationError(f"{min(lucky)} now passes without the fix, so this trial was not scored.")


def _explained(verdict: Verdict, verification: Verification, attempt: Attempt) -> Verdict:
    verdict = replace(verdict, graded_by=verification.graded_by)
    if not verdict.passed and attempt.run.timed_out:
        verdict = replace(verdict, reason="timeout")
    if not verdict.passed and claims_success(attempt.run.final_message):
        verdict = replace(verdict, flags=(*verdict.flags, "false_success"))
    return verdict
