"""Looking for tests outside the task's files that a patch broke."""

from dataclasses import replace

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import RegressionSuite, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.engine.related_tests import related_tests
from pytest_autogpt.runners.results import Results, any_case, changing_cases, passing
from pytest_autogpt.tasks.context import TaskContext


def find_regressions(
    case: TaskContext, verification: Verification, tree: Tree
) -> tuple[dict[str, str], RegressionSuite]:
    """Tests that pass before the task and with the real fix, and twice do not with `tree`."""
    baseline = _suite_baseline(case, verification)
    files: list[str] = []
    if not baseline.whole_suite:
        changed = {path for path in tree.keys() | case.start.keys() if tree.get(path) != case.start.get(path)}
        files = related_tests(case.fixed, case.layout, {*changed, *case.task.source_files}, case.task.test_files)
        if not files:
            return {}, baseline
        baseline = _covering(files, baseline, case, verification)

    if tree == case.fixed:
        # The baseline is a run of these very files.
        return {}, baseline

    def test(what: str, tree: Tree) -> Results:
        present = [path for path in files if path in tree]
        if files and not present:
            return Results()
        return case.test(
            f"{'related tests' if files else 'the suite'}, {what}", tree, verification.environment, present
        )

    first = test("with the patch", tree)
    expected = set(baseline.passed)
    if files and case.bench.runner in ("pytest", "vitest", "jest"):
        # The baseline also covers files that other trials' patches were related to.
        expected = {name for name in expected if name.partition("::")[0] in files}
    if expected <= first.passed:
        return {}, baseline

    # Something is amiss, which is rare enough to afford three more runs.
    control = test("with the real fix, as a control", case.fixed)
    if expected and not control.ran:
        raise AutogptError(f"The other tests no longer run with the real fix: {control.why_not('')}")
    counts = changing_cases(expected, control.passed)

    def passes(results: Results) -> set[str]:
        return passing(results.passed, results.failed, counts)

    suspects = passing(expected, (), counts) & passes(control) - passes(first)
    if suspects:
        before = test("before the task", case.before)
        if before.setup_error:
            # setup_cmd may need a file that came with the task's tests.
            before = test("before the task, with its tests", case.start)
        if before.setup_error:
            raise AutogptError(f"The code before the task can no longer be set up: {before.setup_error}")
        suspects &= passes(before)
    if suspects:
        suspects -= passes(test("with the patch, again", tree))
    if first.timed_out and (control.timed_out or not baseline.complete):
        # Where the real fix cannot finish in time either, a test that was not reached proves nothing.
        suspects &= {*first.failed, *map(any_case, first.failed)}
    return {name: first.why_not(name) for name in sorted(suspects)}, baseline


def _suite_baseline(case: TaskContext, verification: Verification) -> RegressionSuite:
    """Whether the whole suite is quick is settled once for each task, so every variant meets the same tests."""
    bench = case.bench
    limit = bench.test_timeout if bench.regression == "all" else bench.regression_seconds
    if verification.baseline and verification.baseline.limit_s == limit:
        return verification.baseline
    suite = case.test("the suite, with the real fix", case.fixed, verification.environment, [], limit)
    if suite.setup_error:
        raise AutogptError(f"The real fix can no longer be set up: {suite.setup_error}")
    if suite.passed and (bench.regression == "all" or not suite.timed_out):
        return RegressionSuite(
            whole_suite=True, limit_s=limit, passed=tuple(sorted(suite.passed)), complete=not suite.timed_out
        )
    return RegressionSuite(whole_suite=False, limit_s=limit)


def _covering(
    files: list[str], baseline: RegressionSuite, case: TaskContext, verification: Verification
) -> RegressionSuite:
    new = [path for path in files if path not in baseline.files]
    if not new:
        return baseline
    results = case.test("related tests, with the real fix", case.fixed, verification.environment, new)
    if results.setup_error:
        raise AutogptError(f"The real fix can no longer be set up: {results.setup_error}")
    return replace(
        baseline,
        files=(*baseline.files, *new),
        passed=tuple(sorted({*baseline.passed, *results.passed})),
        complete=baseline.complete and not results.timed_out,
    )
