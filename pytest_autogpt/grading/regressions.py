"""Looking for tests outside the task's files that a patch broke."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Verification
from pytest_autogpt.core.tags import Tag, settings_of
from pytest_autogpt.core.trees import Tree, is_code
from pytest_autogpt.grading.controls import SuiteTime
from pytest_autogpt.grading.errors import RealFixFailsError
from pytest_autogpt.grading.test_runs import Condition, RunSpec, TaskTester, has_trouble
from pytest_autogpt.runners.results import Results, any_case, changing_cases, passing
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.layout import is_prose
from pytest_autogpt.tasks.related import related_tests


@dataclass(frozen=True, kw_only=True)
class Regressions:
    scope: Literal["suite", "related"]
    failures: dict[str, str] = field(default_factory=dict)
    """The tests that pass before the task and with the real fix, and twice do not with the patch."""
    has_tests: bool = True
    """Whether any test of that scope passes with the real fix."""
    is_cut_short: bool = False
    """Whether the real fix ran out of time there, so that some tests were never reached."""
    gaps: set[str] | None = None
    """If the whole suite ran to its end, the tests that the real fix did not pass."""
    refusal: str = ""
    """What the seal refused those."""

    @property
    def is_decisive(self) -> bool:
        return bool(self.failures) or (self.has_tests and not self.is_cut_short)


def find_regressions(tester: TaskTester, verification: Verification, tree: Tree) -> Regressions:
    """Run the whole suite if it is quick enough, and otherwise the tests that are related to the change."""
    context = tester.context
    environment = verification.environment
    whole_suite = RunSpec(environment=environment)
    is_quick = context.settings.regression == "all" or _is_suite_quick(tester, whole_suite)
    if tree == context.fixed:
        # A regression is a difference from the real fix.
        return Regressions(scope="suite" if is_quick else "related")

    if is_quick:
        in_suite = _compare(tester, tree, whole_suite, verification.suite_gaps)
        if in_suite.is_decisive:
            return in_suite

    changes = [(context.start, tree), (context.start, context.fixed)]
    files = related_tests(context.fixed, context.layout, changes, context.task.test_files)
    in_related = Regressions(scope="related")
    if files:
        in_related = _compare(tester, tree, RunSpec(environment=environment, files=tuple(files)))
    if is_quick or in_related.failures or not _may_change_data(context, tree):
        return in_related

    # Code can find a data file without naming it, so only the whole suite shows which tests read it.
    in_suite = _compare(tester, tree, whole_suite, verification.suite_gaps)
    if in_suite.is_decisive:
        return in_suite
    return replace(in_related, is_cut_short=in_related.is_cut_short or in_suite.is_cut_short)


def _is_suite_quick(tester: TaskTester, whole_suite: RunSpec) -> bool:
    """Go by one measurement for the whole project, so that every task and variant meets the same kind of check."""
    settings = tester.context.settings
    limit = settings.regression_seconds
    key = digest(settings_of(settings, Tag.VERIFICATION))
    time = tester.controls.suite_time(key)
    if time is None or (not time.finished and time.seconds < limit):
        results = _run_real_fix(tester, replace(whole_suite, timeout=limit))
        if results.timed_out:
            time = SuiteTime(seconds=limit, finished=False)
        elif results.passed:
            time = SuiteTime(seconds=results.duration_s, finished=True)
            tester.controls.save(tester.key_of(tester.context.fixed, whole_suite), results)
        else:
            # This commit's suite does not run as a whole, which says nothing of the project's.
            return False
        time = tester.controls.save_suite_time(key, time)
    return time.finished and time.seconds <= limit


def _may_change_data(context: TaskContext, tree: Tree) -> bool:
    """Return whether the patch, unlike the real fix, deletes a file or writes one that a test may take for data."""
    languages = {PurePosixPath(path).suffix for path in context.task.source_files if is_code(path)}
    for path in context.start.keys() | tree.keys():
        before = context.start.get(path)
        fixed = context.fixed.get(path)
        if tree.get(path) in (before, fixed):
            continue
        is_usual_prose = is_prose(path) and ("/" not in path or fixed != before)
        if path not in tree or not (PurePosixPath(path).suffix in languages or is_usual_prose):
            return True
    return False


def _run_real_fix(tester: TaskTester, spec: RunSpec) -> Results:
    def is_amiss(results: Results) -> bool:
        # A slow suite is expected to run out of time, and a second run would only double the wait.
        return has_trouble(results) and not results.timed_out

    heading = f"{_in_words(spec)}, with the real fix"
    results = tester.control(heading, tester.context.fixed, spec, is_amiss=is_amiss, is_sound=lambda run: run.ran)
    if results.setup_error:
        raise AutogptError(f"The real fix can no longer be set up: {results.setup_error} {results.refusal}".strip())
    return results


def _compare(tester: TaskTester, tree: Tree, spec: RunSpec, known_gaps: Collection[str] | None = None) -> Regressions:
    fixed = _run_real_fix(tester, spec)
    regressions = Regressions(
        scope="related" if spec.files else "suite",
        has_tests=bool(fixed.passed),
        is_cut_short=fixed.timed_out,
        refusal=fixed.refusal,
    )
    if not fixed.passed:
        return regressions
    if not spec.files and not fixed.timed_out:
        regressions = replace(regressions, gaps=_gaps_in(fixed))
    first = _run(tester, "with the patch", tree, spec, is_amiss=lambda run: run.timed_out and not fixed.timed_out)
    expected = set()
    for test in fixed.passed:
        if test in first.passed or not (first.lacks(test) and tester.context.comes_from_source(test)):
            expected.add(test)
    suspects = expected - first.passed
    if first.timed_out and fixed.timed_out:
        # Where the real fix cannot finish in time either, a test that was not reached proves nothing.
        suspects &= first.failed.keys()
    if suspects and (confirmed := _confirm(tester, tree, spec, first, suspects | (expected & first.passed))):
        return replace(regressions, failures={test: first.why_not(test) for test in sorted(confirmed)})
    if regressions.gaps is not None and known_gaps is not None:
        _require_no_new_gap(tester, spec, regressions.gaps.difference(known_gaps) & _gaps_in(first))
    return regressions


def _gaps_in(results: Results) -> set[str]:
    return {any_case(test) for test in (*results.failed, *results.skipped, *results.broken)}


def _require_no_new_gap(tester: TaskTester, spec: RunSpec, gaps: set[str]) -> None:
    """A test that the real fix once passed, and that now lacks a tool, would hide a regression. A flake is let go."""
    for _ in range(2):
        if not gaps:
            return
        again = tester.run(f"{_in_words(spec)}, with the real fix, again", tester.context.fixed, spec, alone=True)
        gaps = gaps & _gaps_in(again)
    if gaps:
        raise RealFixFailsError(min(gaps), again.why_not(min(gaps)), again.refusal)


def _confirm(tester: TaskTester, tree: Tree, spec: RunSpec, first: Results, expected: set[str]) -> set[str]:
    """Return those of the `expected` tests that the patch itself breaks. This is rare enough to afford three runs."""
    context = tester.context
    missing = expected - first.passed
    control = _run(tester, "with the real fix, as a control", context.fixed, spec, is_amiss=_lacking(missing))
    if not control.ran:
        raise AutogptError(f"The other tests no longer run with the real fix: {control.why_not('')}")
    counts = changing_cases(expected, control.passed)

    def passes(results: Results) -> set[str]:
        return passing(results.passed, results.failed, counts)

    suspects = (passing(expected, (), counts) & passes(control)) - passes(first)
    # All of today's tests are there for a made task's agent to keep, those that the task broke included.
    if suspects and not context.task.recipe:
        suspects &= passes(_run_before_the_task(tester, spec, suspects))
    if suspects:
        again = tester.run(f"{_in_words(spec)}, with the patch, again", tree, spec, alone=True)
        tester.note_if_collided(first, again)
        suspects -= passes(again)
    if first.timed_out and control.timed_out:
        suspects &= {*first.failed, *map(any_case, first.failed)}
    return suspects


def _run_before_the_task(tester: TaskTester, spec: RunSpec, suspects: Collection[str]) -> Results:
    context = tester.context
    results = _run(tester, "before the task", context.before, spec, is_amiss=_lacking(suspects))
    if results.setup_error:
        # setup_cmd may need a file that came with the task's tests.
        results = _run(tester, "before the task, with its tests", context.start, spec, is_amiss=_lacking(suspects))
    if results.setup_error:
        raise AutogptError(f"The code before the task can no longer be set up: {results.setup_error}")
    return results


def _run(tester: TaskTester, version: str, tree: Tree, spec: RunSpec, *, is_amiss: Condition) -> Results:
    present = tuple(path for path in spec.files if path in tree)
    if spec.files and not present:
        return Results()
    return tester.run_confirmed(f"{_in_words(spec)}, {version}", tree, replace(spec, files=present), is_amiss=is_amiss)


def _lacking(tests: Collection[str]) -> Condition:
    return lambda results: not results.passed.issuperset(tests)


def _in_words(spec: RunSpec) -> str:
    return "related tests" if spec.files else "the suite"
