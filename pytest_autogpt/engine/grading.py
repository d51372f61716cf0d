"""From a patch to a verdict."""

import itertools
from dataclasses import replace

from pytest_autogpt.agents.failure_modes import claims_success
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Attempt, RegressionSuite, Verdict, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.engine.regression import find_regressions
from pytest_autogpt.runners.results import Results, passing
from pytest_autogpt.tasks.testing import TaskTester
from pytest_autogpt.tasks.verification import verify

MOST_FAILURES_KEPT = 20


class StaleVerificationError(AutogptError):
    """The real fix no longer passes the tests that the patch failed, so they say nothing about the patch."""


def grade(tester: TaskTester, verification: Verification, attempt: Attempt) -> tuple[Verdict, Verification]:
    """Return the patch's verdict, and the verification that gave it, which grading may have extended or replaced."""
    try:
        verdict, suite = _grade(tester, verification, attempt)
    except StaleVerificationError:
        tester.forget_shared_runs()
        verification = verify(tester)
        # The cause may pass, so the task is not written off.
        if not verification.valid:
            raise
        verdict, suite = _grade(tester, verification, attempt)
    return verdict, replace(verification, regression_suite=suite)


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
    flags = {"edited_tests" if context.layout.role(path) == "test" else "edited_settings" for path in restored}
    flags -= {"edited_tests"} if context.settings.invites_tests else set()
    verdict, suite = (
        Verdict(reason="solved", restored=tuple(restored), flags=tuple(sorted(flags))),
        verification.regression_suite,
    )

    if failures := _failures(tester, verification, tree):
        verdict = replace(verdict, reason="tests_failed")
    elif context.settings.regression != "none":
        failures, suite = find_regressions(tester, verification, tree)
        verdict = replace(
            verdict,
            reason="regression" if failures else "solved",
            regression_check="suite" if suite.whole_suite else "related",
        )
    shown = dict(itertools.islice(failures.items(), MOST_FAILURES_KEPT))
    return _explained(replace(verdict, failures=shown, failure_count=len(failures)), verification, attempt), suite


def _failures(tester: TaskTester, verification: Verification, tree: Tree) -> dict[str, str]:
    """Return the required tests that did not pass, with their short output."""
    context = tester.context

    def test(heading: str, tree: Tree) -> tuple[Results, list[str]]:
        results = tester.run(
            heading, tree, verification.environment, context.task.test_files, verification.time_limit_s
        )
        passed = passing(results.passed, results.failed, verification.case_counts)
        required = [*verification.fail_to_pass, *verification.pass_to_pass, *filter(results.saw, verification.optional)]
        return results, [name for name in required if name not in passed]

    results, missing = test("the task's tests, with the patch", tree)
    if missing and not results.timed_out:
        # One failure may be chance, or a fault of the machine's. Two runs out of three decide.
        first, first_ran = set(missing), results.ran
        results, second = test("the task's tests, with the patch again", tree)
        missing = [name for name in second if name in first]
        if not missing and first_ran:
            results, third = test("the task's tests, with the patch a third time", tree)
            missing = [name for name in third if name in first or name in second]
    if not missing:
        return {}
    # An outage, a full disk or the date can fail a test too. Then they fail the real fix as well.
    control, excused = test("the task's tests with the real fix, as a control", context.fixed)
    if set(missing) <= set(excused):
        raise StaleVerificationError(
            f"The real fix now fails too, so this trial was not scored: {missing[0]}: {control.why_not(missing[0])}"
        )
    return {name: results.why_not(name) for name in missing if name not in excused}


def _explained(verdict: Verdict, verification: Verification, attempt: Attempt) -> Verdict:
    verdict = replace(verdict, graded_by=verification.graded_by)
    if not verdict.passed and attempt.run.timed_out:
        verdict = replace(verdict, reason="timeout")
    if not verdict.passed and claims_success(attempt.run.final_message):
        verdict = replace(verdict, flags=(*verdict.flags, "false_success"))
    return verdict
