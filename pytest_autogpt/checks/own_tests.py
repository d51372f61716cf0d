"""Whether a patch brings tests of its own that fail before it and pass with it."""

from pytest_autogpt.checks.edits import Edit
from pytest_autogpt.checks.findings import BrokenCheckError, Finding
from pytest_autogpt.core.records import Environment
from pytest_autogpt.core.trees import Tree, overlaid
from pytest_autogpt.grading.test_runs import RunSpec, TaskTester
from pytest_autogpt.runners.results import Results, any_case


def own_test_findings(tester: TaskTester, environment: Environment, edit: Edit) -> list[Finding]:
    context = tester.context
    tests = {path: edit.after.get(path) for path in edit.paths if context.layout.role(path) == "test"}
    files = [path for path, file in tests.items() if file and context.layout.is_runnable(path)]
    if not files:
        return [Finding("", 0, "the patch adds or edits no test file")]
    if edit.after == context.fixed:
        # Verification has shown it.
        return []

    def run_tests(tree: Tree) -> Results:
        present = tuple(path for path in files if path in tree)
        if not present:
            return Results()
        spec = RunSpec(environment=environment, files=present)
        results = tester.run_confirmed("the patch's own tests", tree, spec, is_amiss=_is_amiss)
        # Its log would pass for that of the next verdict.
        tester.take_log()
        if results.setup_error:
            raise BrokenCheckError(results.setup_error)
        return results

    after = run_tests(edit.after)
    if _is_amiss(after):
        old = run_tests(edit.before)
        again = run_tests(edit.after)
        new_failures = (_failures(after) & _failures(again)) - _failures(old)
        if new_failures:
            return [Finding(name, 0, f"fails with the patch: {again.why_not(name)}") for name in sorted(new_failures)]
        if again.timed_out:
            raise BrokenCheckError("the patch's own tests did not finish within test_timeout")
        after = again
    without_patch = run_tests(overlaid(edit.before, tests))
    if _passes_more(after, without_patch):
        return []
    return [Finding(", ".join(files), 0, "no test here fails before the patch and passes with it")]


def _is_amiss(results: Results) -> bool:
    return bool(results.failed or results.broken or results.timed_out)


def _failures(results: Results) -> set[str]:
    return results.failed.keys() | results.broken.keys()


def _passes_more(with_patch: Results, without_patch: Results) -> bool:
    """Return whether some test passes only with the patch."""
    failing = set(map(any_case, without_patch.failed))
    # A case whose id changes between runs has not failed just by being absent.
    passing = set(map(any_case, without_patch.passed)) - failing
    newly_passed = with_patch.passed - without_patch.passed
    return any(any_case(name) not in passing for name in newly_passed)
