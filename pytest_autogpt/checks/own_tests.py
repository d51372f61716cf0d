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

    def is_amiss(results: Results) -> bool:
        return bool(results.failed or results.broken or results.timed_out)

    def test(tree: Tree) -> Results:
        present = tuple(path for path in files if path in tree)
        if not present:
            return Results()
        spec = RunSpec(environment=environment, files=present)
        results = tester.run_confirmed("the patch's own tests", tree, spec, is_amiss=is_amiss)
        # Its log would pass for that of the next verdict.
        tester.take_log()
        if results.setup_error:
            raise BrokenCheckError(results.setup_error)
        return results

    after = test(edit.after)
    if is_amiss(after):
        old = test(edit.before)
        again = test(edit.after)
        failures = (after.failed | after.broken).keys() & (again.failed | again.broken).keys()
        if new := sorted(failures - (old.failed | old.broken).keys()):
            return [Finding(name, 0, f"fails with the patch: {again.why_not(name)}") for name in new]
        if again.timed_out:
            raise BrokenCheckError("the patch's own tests did not finish within test_timeout")
        after = again
    without = test(overlaid(edit.before, tests))
    failing = set(map(any_case, without.failed))
    # A case whose id changes between runs has not failed just by being absent.
    passing = set(map(any_case, without.passed)) - failing
    if any(name not in without.passed and any_case(name) not in passing for name in after.passed):
        return []
    return [Finding(", ".join(files), 0, "no test here fails before the patch and passes with it")]
