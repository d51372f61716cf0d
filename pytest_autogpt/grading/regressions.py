"""Looking for tests outside the task's files that a patch broke."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import RegressionSuite, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.grading.related import related_tests
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.runners.results import Results, any_case, changing_cases, passing


def find_regressions(
    tester: TaskTester, verification: Verification, tree: Tree
) -> tuple[dict[str, str], RegressionSuite]:
    """Return the tests that pass before the task and with the real fix, and twice do not with `tree`."""
    context = tester.context
    early = _run_before_the_real_fix(tester, verification, tree)
    if early and _real_fix_passes_no_more(tester, verification, early):
        return {}, RegressionSuite(whole_suite=True, limit_s=_limit(tester), passed=tuple(sorted(early.passed)))
    suite = _regression_suite(tester, verification)
    tester.preparer.worker.has_slow_suite = not suite.whole_suite
    files: list[str] = []
    if not suite.whole_suite:
        versions = [(context.start, tree), (context.start, context.fixed)]
        files = related_tests(context.fixed, context.layout, versions, context.task.test_files)
        if not files:
            return {}, suite
        suite = _covering(files, suite, tester, verification)

    if tree == context.fixed:
        # The suite is a run of these very files.
        return {}, suite

    def test(what: str, tree: Tree, wanted: Collection[str] = (), *, alone: bool = False) -> Results:
        """A run that hangs, or does not pass the `wanted` tests, is believed only if it had the machine to itself."""
        present = [path for path in files if path in tree]
        if files and not present:
            return Results()
        run = partial(tester.run, alone=True) if alone else partial(tester.run_confirmed, partial(_lacks, wanted))
        return run(f"{'related tests' if files else 'the suite'}, {what}", tree, verification.environment, present)

    first = early if early and suite.whole_suite and not early.timed_out else test("with the patch", tree)
    expected = set(suite.passed)
    if files and context.runner.ids_start_with_file:
        # The suite also covers files that other trials' patches were related to.
        expected = {name for name in expected if name.partition("::")[0] in files}
    expected -= {name for name in expected - first.passed if first.lacks(name) and context.comes_from_source(name)}
    if expected <= first.passed:
        return {}, suite

    # Something is amiss, which is rare enough to afford three more runs.
    control = test("with the real fix, as a control", context.fixed, expected - first.passed)
    if expected and not control.ran:
        raise AutogptError(f"The other tests no longer run with the real fix: {control.why_not('')}")
    counts = changing_cases(expected, control.passed)

    def passes(results: Results) -> set[str]:
        return passing(results.passed, results.failed, counts)

    suspects = passing(expected, (), counts) & passes(control) - passes(first)
    # All of today's tests are there for a made task's agent to keep, those that the task broke included.
    if suspects and not context.task.recipe:
        before = test("before the task", context.before, suspects)
        if before.setup_error:
            # setup_cmd may need a file that came with the task's tests.
            before = test("before the task, with its tests", context.start, suspects)
        if before.setup_error:
            raise AutogptError(f"The code before the task can no longer be set up: {before.setup_error}")
        suspects &= passes(before)
    if suspects:
        again = test("with the patch, again", tree, alone=True)
        tester.has_collided(first, again)
        suspects -= passes(again)
    if first.timed_out and (control.timed_out or not suite.complete):
        # Where the real fix cannot finish in time either, a test that was not reached proves nothing.
        suspects &= {*first.failed, *map(any_case, first.failed)}
    return {name: first.why_not(name) for name in sorted(suspects)}, suite


def _run_before_the_real_fix(tester: TaskTester, verification: Verification, tree: Tree) -> Results | None:
    """Run the suite with the patch, if the real fix's own run is still to be made and this one may spare it."""
    context, known = tester.context, verification.regression_suite
    is_settled = known is not None and known.limit_s == _limit(tester)
    # Made tasks share one run of the real fix.
    if is_settled or tree == context.fixed or context.task.recipe or tester.preparer.worker.has_slow_suite:
        return None
    if not context.runner.can_leave_out:
        return None
    return tester.run("the suite, with the patch", tree, verification.environment, [], _limit(tester))


def _real_fix_passes_no_more(tester: TaskTester, verification: Verification, patched: Results) -> bool:
    """Run, with the real fix, the tests that the patch skipped or lacks. Return whether it skips them all too.

    A test that fails needs the whole run for its control, since it may fail only for want of those before it.
    """
    if patched.timed_out or patched.failed or patched.sessions != 1 or not patched.passed:
        return False
    heading, fixed = "the rest of the suite, with the real fix", tester.context.fixed
    rest = tester.run(heading, fixed, verification.environment, [], _limit(tester), leave_out=patched.passed)
    # With the reasons, since a test may now be skipped only because one before it was left out.
    is_alike = (rest.skipped, rest.broken.keys()) == (patched.skipped, patched.broken.keys())
    return is_alike and rest.sessions == 1 and not (rest.ran or rest.timed_out)


def _limit(tester: TaskTester) -> float:
    settings = tester.context.settings
    return settings.test_timeout if settings.regression == "all" else settings.regression_seconds


def _lacks(wanted: Collection[str], results: Results) -> bool:
    return results.timed_out or not results.passed.issuperset(wanted)


def _regression_suite(tester: TaskTester, verification: Verification) -> RegressionSuite:
    """Settle once for each task whether the whole suite is quick, so that every variant meets the same tests."""
    settings, limit = tester.context.settings, _limit(tester)
    if verification.regression_suite and verification.regression_suite.limit_s == limit:
        return verification.regression_suite
    results = tester.run_real_fix("the suite, with the real fix", verification.environment, [], limit)
    if results.setup_error:
        raise AutogptError(f"The real fix can no longer be set up: {results.setup_error}")
    if results.passed and (settings.regression == "all" or not results.timed_out):
        return RegressionSuite(
            whole_suite=True, limit_s=limit, passed=tuple(sorted(results.passed)), complete=not results.timed_out
        )
    return RegressionSuite(whole_suite=False, limit_s=limit)


def _covering(
    files: list[str], suite: RegressionSuite, tester: TaskTester, verification: Verification
) -> RegressionSuite:
    new = [path for path in files if path not in suite.files]
    if not new:
        return suite
    results = tester.run_real_fix("related tests, with the real fix", verification.environment, new)
    if results.setup_error:
        raise AutogptError(f"The real fix can no longer be set up: {results.setup_error}")
    return replace(
        suite,
        files=(*suite.files, *new),
        passed=tuple(sorted({*suite.passed, *results.passed})),
        complete=suite.complete and not results.timed_out,
    )
