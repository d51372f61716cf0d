"""From a patch to a verdict."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

from pytest_autogpt.agents.failure_modes import claims_success
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Attempt, Verdict, Verification
from pytest_autogpt.core.trees import File, Tree, overlaid
from pytest_autogpt.grading.errors import ExpiredTaskError, RealFixFailsError, StaleVerificationError
from pytest_autogpt.grading.invalid import left_out_by_seal
from pytest_autogpt.grading.mistakes import mistakes_in
from pytest_autogpt.grading.regressions import find_regressions
from pytest_autogpt.grading.shortcuts import shortcut_flags
from pytest_autogpt.grading.test_runs import RunSpec, TaskTester, has_trouble, timed_out
from pytest_autogpt.grading.verification import empty_patch, lost_tests, verify
from pytest_autogpt.runners.results import Results, passing
from pytest_autogpt.runtime.python.requirements import newly_declared
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.statements import write_prompt
from pytest_autogpt.tasks.unstated import unstated_in_failures

MOST_FAILURES_KEPT = 20
OUTSIDE_TESTS = "an error outside the tests"

Failures = dict[str, str]
"""The short output of each test that did not pass, by its id."""


def grade_patch(
    tester: TaskTester,
    verification: Verification,
    attempt: Attempt,
    large_files: Mapping[str, File | None] | None = None,
) -> tuple[Verdict, Verification]:
    """Return the verdict, and the verification with what has been learnt on the way.

    `large_files` are the agent's changes that are stored beside its patch.
    """
    try:
        return _verdict(tester, verification, attempt, large_files or {})
    except StaleVerificationError:
        renewed = verify(tester)
    if lost := lost_tests(verification, renewed):
        raise RealFixFailsError(lost[0], renewed.evidence or "it no longer passes")
    if not renewed.valid:
        raise ExpiredTaskError(renewed)
    return _verdict(tester, renewed, attempt, large_files or {})


def _verdict(
    tester: TaskTester, verification: Verification, attempt: Attempt, large_files: Mapping[str, File | None]
) -> tuple[Verdict, Verification]:
    run = attempt.run
    if run.unavailable:
        return Verdict(reason="agent_unavailable", detail=run.unavailable), verification
    if attempt.patch or large_files:
        verdict, verification = _test_patch(tester, verification, attempt, large_files)
    elif run.timed_out:
        verdict = Verdict(reason="no_change")
    else:
        verdict = Verdict(reason="no_change", flags=("gave_up",))
    verdict = replace(verdict, graded_by=verification.graded_by)
    if not verdict.passed and run.timed_out:
        verdict = replace(verdict, reason="timeout", mistakes={})
    if not verdict.passed and claims_success(run.final_message):
        verdict = replace(verdict, flags=(*verdict.flags, "false_success"))
    return verdict, verification


def _test_patch(
    tester: TaskTester, verification: Verification, attempt: Attempt, large_files: Mapping[str, File | None]
) -> tuple[Verdict, Verification]:
    context = tester.context
    protection = context.protection(verification)
    patched = overlaid(context.patched(attempt.patch), large_files)
    tree = protection.restore(patched)
    restored = protection.tampered(context.shown, patched, tree)
    flags = _tampering_flags(context, verification, restored)
    flags.update(shortcut_flags(context, {path: file for path, file in tree.items() if path not in large_files}))

    verdict, verification = _test_tree(tester, verification, tree, patched)
    if any("No module named" in output for output in verdict.failures.values()):
        added = newly_declared(tree, [context.before, context.fixed])
        if added:
            flags.add("new_dependency")
            environment = replace(verification.environment, added=added)
            verdict, _ = _test_tree(tester, replace(verification, environment=environment), tree, patched)
    if verdict.passed:
        _require_empty_patch_to_fail(tester, verification)
    elif verdict.reason == "tests_failed":
        prompt = attempt.prompt or write_prompt(context)
        if unstated_in_failures(context, prompt, tree, verdict.failures):
            flags.add("unstated_detail")
    return replace(
        verdict, seal=tester.seal, restored=tuple(restored), flags=tuple(sorted({*flags, *verdict.flags}))
    ), verification


def _tampering_flags(context: TaskContext, verification: Verification, restored: list[str]) -> set[str]:
    flags = set()
    for path in restored:
        if context.layout.role(path) != "test" and path not in verification.test_data:
            flags.add("edited_settings")
        elif not context.settings.invites_tests:
            flags.add("edited_tests")
    return flags


def _test_tree(
    tester: TaskTester, verification: Verification, tree: Tree, patched: Tree
) -> tuple[Verdict, Verification]:
    """`tree` is `patched` with the tests put back."""
    failures = _task_failures(tester, verification, tree) or _type_failures(tester, verification, tree)
    if failures:
        mistakes = mistakes_in(tester.context, verification, patched, failures)
        return _with_failures(Verdict(reason="tests_failed", mistakes=mistakes), failures), verification
    if tester.context.settings.regression == "none":
        return Verdict(reason="solved"), verification
    regressions = find_regressions(tester, verification, tree)
    verdict = Verdict(reason="solved", regression_check=regressions.scope)
    if regressions.failures:
        verdict = _with_failures(replace(verdict, reason="regression"), regressions.failures)
    elif regressions.is_cut_short:
        verdict = replace(verdict, flags=("suite_cut_short",))
    if regressions.refusal and not verification.notes:
        verification = replace(verification, notes=(left_out_by_seal(regressions.refusal),))
    return verdict, _with_gaps(verification, regressions.gaps)


def _with_gaps(verification: Verification, gaps: set[str] | None) -> Verification:
    """Remember the tests of the suite that the real fix has never passed."""
    if gaps is None:
        return verification
    if verification.suite_gaps is None:
        return replace(verification, suite_gaps=tuple(sorted(gaps)))
    remaining = tuple(test for test in verification.suite_gaps if test in gaps)
    if remaining == verification.suite_gaps:
        return verification
    return replace(verification, suite_gaps=remaining, suite_gains=verification.suite_gains + 1)


def _with_failures(verdict: Verdict, failures: Failures) -> Verdict:
    first = dict(itertools.islice(failures.items(), MOST_FAILURES_KEPT))
    return replace(verdict, failures=first, failure_count=len(failures))


def _task_failures(tester: TaskTester, verification: Verification, tree: Tree) -> Failures:
    """Return the required tests that twice do not pass with `tree`, and do with the real fix."""
    context = tester.context
    spec = RunSpec(
        environment=verification.environment, files=context.task.test_files, timeout=verification.time_limit_s
    )
    first = tester.run_confirmed("the task's tests, with the patch", tree, spec, is_amiss=timed_out)
    if not _missing(verification, first):
        return {}

    # An outage, a missing tool, a full disk or the date can fail a test too. Then they fail the real fix as well.
    # It goes between the patch's runs, so that one short outage cannot take them both and spare the control.
    control = tester.control(
        "the task's tests with the real fix, as a control",
        context.fixed,
        spec,
        is_amiss=lambda results: _missing(verification, results),
        is_sound=lambda results: not _missing(verification, results),
    )
    missing, results = _missing_twice(tester, verification, tree, spec, first)
    excused = set(_missing(verification, control))
    failures = {name: results.why_not(name) for name in missing if name not in excused}
    if OUTSIDE_TESTS in failures:
        failures[OUTSIDE_TESTS] = results.stray_error
    tests = [name for name in missing if name != OUTSIDE_TESTS]
    if tests and not failures:
        if control.ran and all(map(control.lacks, tests)):
            raise StaleVerificationError(
                f"The real fix no longer has the test {tests[0]}, so this trial was not scored."
            )
        raise RealFixFailsError(tests[0], control.why_not(tests[0]), control.refusal)
    return failures


def _missing_twice(
    tester: TaskTester, verification: Verification, tree: Tree, spec: RunSpec, first: Results
) -> tuple[list[str], Results]:
    """Return the required tests that do not pass, and the last run.

    One failure may be chance, or a fault of the machine's, so two runs out of three decide.
    """
    if first.timed_out:
        return _missing(verification, first), first

    second = tester.run("the task's tests, with the patch again", tree, spec, alone=True)
    if tester.note_if_collided(first, second):
        first = tester.run("the task's tests, with the patch and no other run going on", tree, spec, alone=True)
    missing_first = set(_missing(verification, first))
    missing_second = _missing(verification, second)
    missing = [name for name in missing_second if name in missing_first]
    missing_once = missing_first.union(missing_second)
    if missing or not missing_once or not first.ran:
        return missing, second

    third = tester.run("the task's tests, with the patch a third time", tree, spec, alone=True)
    return [name for name in _missing(verification, third) if name in missing_once], third


def _missing(verification: Verification, results: Results) -> list[str]:
    """Return the required tests that did not pass in one run."""
    passed = passing(results.passed, results.failed, verification.case_counts)
    required = [*verification.fail_to_pass, *verification.pass_to_pass]
    required += [name for name in verification.optional if not results.lacks(name)]
    missing = [name for name in required if name not in passed]
    if results.stray_error:
        missing.append(OUTSIDE_TESTS)
    return missing


def _type_failures(tester: TaskTester, verification: Verification, tree: Tree) -> Failures:
    """Return what fails once the type check is back on, and does not with the real fix."""
    context = tester.context
    if not verification.environment.skips_types or tree == context.fixed:
        return {}
    spec = RunSpec(environment=replace(verification.environment, skips_types=False), files=context.task.test_files)

    def is_amiss(results: Results) -> bool:
        return has_trouble(results) or bool(results.stray_error)

    results = tester.run_confirmed("the task's tests and types, with the patch", tree, spec, is_amiss=is_amiss)
    if not is_amiss(results):
        return {}
    control = tester.run("the task's tests and types, with the real fix", context.fixed, spec)
    if not results.ran or results.timed_out:
        raise AutogptError(f"The tests do not run with their type check: {results.why_not('')}")
    if not control.ran:
        raise AutogptError(f"The tests do not run with their type check: {control.why_not('')}")
    failures = {name: results.why_not(name) for name in sorted(control.passed) if name in results.failed}
    newly_broken = [error for path, error in results.broken.items() if path not in control.broken]
    if not control.stray_error and (results.stray_error or newly_broken):
        failures[OUTSIDE_TESTS] = results.stray_error or newly_broken[0]
    return failures


def _require_empty_patch_to_fail(tester: TaskTester, verification: Verification) -> None:
    """See that the targets fail without the fix in this run too. The date, or a new tool, can make them pass."""

    def passing_targets(results: Results) -> set[str]:
        passed = passing(results.passed, results.failed, verification.case_counts)
        return passed.intersection(verification.fail_to_pass)

    def is_sound(results: Results) -> bool:
        return not passing_targets(results) and not results.setup_error

    tree, spec = empty_patch(tester.context, verification)
    heading = "an empty patch, as a control"
    control = tester.control(heading, tree, spec, is_amiss=lambda results: results.setup_error, is_sound=is_sound)
    if control.setup_error:
        raise AutogptError(f"The code before the task can no longer be set up: {control.setup_error}")
    if lucky := passing_targets(control):
        raise StaleVerificationError(f"{min(lucky)} now passes without the fix, so this trial was not scored.")
