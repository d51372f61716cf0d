"""Finding a task's target tests, and an environment in which they run."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.core.errors import OfflineError, SetupError
from pytest_autogpt.core.hosts import ANY_HOST
from pytest_autogpt.core.records import Environment, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.grading.invalid import explain_invalid, lacks_service, left_out_by_seal, unloadable
from pytest_autogpt.grading.test_data import find_test_data
from pytest_autogpt.grading.test_runs import RunSpec, TaskTester, has_trouble, timed_out
from pytest_autogpt.runners.base import Detail
from pytest_autogpt.runners.exit_code import WHOLE_COMMAND
from pytest_autogpt.runners.results import Results, any_case, changing_cases, passing
from pytest_autogpt.runtime.python.declared_variables import declared_variables, variables_in_use
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.names import introduced
from pytest_autogpt.tasks.statements import prompt_flags

# Without the fix, tests are taken to hang once they have run this long and this many times longer than with it.
HANG_AFTER_S = 60
HANG_FACTOR = 20

_PROGRESS = {"environment": 0, "fix_fails": 1, "flaky": 2, "already_passing": 2, None: 3}
"""How far a verification got, by its reason."""

RealFixRuns = dict[tuple[str, int], Results]
"""Runs of today's code, which is the real fix of every task that was made from it, by their key and number."""


@dataclass(frozen=True)
class _Outcome:
    """What came of trying one environment."""

    verification: Verification
    has_skips: bool = False
    """Whether a test was skipped with the real fix."""


def verify(tester: TaskTester, real_fix_runs: RealFixRuns | None = None) -> Verification:
    """Try the environments that the config allows, and keep the one that does best."""
    context = tester.context
    if real_fix_runs is None or not context.task.recipe:
        real_fix_runs = {}
    verifier = _Verifier(tester, real_fix_runs)
    best: Verification | None = None
    notes: list[str] = []
    dated_failures = Counter[str]()
    for environment in environments(tester):
        if isinstance(environment, SetupError):
            tester.note(f"building an environment: {environment}", environment.log)
            notes.append(_not_built(environment))
            continue
        outcome = verifier.with_variables(environment)
        latest = outcome.verification
        # A dated environment is preferred only for a gain, or for a more telling failure.
        if best is None or _merit(latest) > _merit(best) or best.reason == latest.reason == "environment":
            best = latest
        if _is_settled(context, outcome):
            break
        if environment.kind == "dated":
            dated_failures[latest.evidence] += 1
            # If other packages or another Python did not change a failure, yet another environment will not.
            if _PROGRESS[best.reason] > _PROGRESS["fix_fails"] or dated_failures[latest.evidence] > 1:
                break
    if best is None:
        best = verifier.with_variables(Environment(variables=_needed_variables(context))).verification
    if best.valid and best.environment.kind == "dated":
        notes = []
    return replace(
        best,
        host=runtime_identity(tester),
        introduced=introduced(context),
        flags=prompt_flags(context),
        notes=tuple(dict.fromkeys([*notes, *best.notes])),
    )


def lost_tests(earlier: Verification, newer: Verification) -> list[str]:
    """Return the tests that `earlier` requires, and that the real fix no longer passes by `newer`.

    A case whose id holds the date, or the like, is not lost while its function has as many cases as it had.
    """
    required = [*earlier.fail_to_pass, *earlier.pass_to_pass]
    passed = {*newer.fail_to_pass, *newer.pass_to_pass, *newer.optional}
    with_fewer_cases = Counter(map(any_case, required)) - Counter(map(any_case, passed))
    return [
        test for test in required if any_case(test) in with_fewer_cases and passed.isdisjoint([test, any_case(test)])
    ]


def runtime_identity(tester: TaskTester) -> str:
    """Return a key for what is installed where the task's tests run. Python counts only if they may use it."""
    context = tester.context
    changes_python = any(path.endswith(".py") for path in context.task.source_files)
    return tester.snapshots.runtime.identity(with_python=_has_python_tests(context) or changes_python)


def environments(tester: TaskTester) -> Iterator[Environment | SetupError]:
    """Yield the environments that the config allows, likeliest first, and the error of each that cannot be built."""
    context = tester.context
    allowed = context.settings.env
    recipe = context.task.recipe
    if recipe and allowed in ("auto", recipe.environment.kind):
        yield recipe.environment
    variables = _needed_variables(context)
    if allowed != "dated" or not _has_python_tests(context):
        yield Environment(variables=variables)
    if allowed != "current" and _has_python_tests(context):
        for dated in tester.snapshots.dated_environments(context.fixed):
            if isinstance(dated, SetupError):
                yield dated
            else:
                yield replace(dated, variables=variables)


def with_all_variables(context: TaskContext, environment: Environment) -> Environment:
    """Return the environment with every variable that the project's files give its tests, and its code reads."""
    variables = variables_in_use(context.fixed)
    return replace(environment, variables=tuple(sorted(variables.items())))


def empty_patch(context: TaskContext, verification: Verification) -> tuple[Tree, RunSpec]:
    """Return the code before the task with its tests, and the way to run them as a control."""
    spec = RunSpec(
        environment=verification.environment,
        files=context.task.test_files,
        timeout=verification.time_limit_s,
        detail="outcomes",
    )
    return context.with_test_data(context.start, verification), spec


def _has_python_tests(context: TaskContext) -> bool:
    return context.runner.runs_python or any(path.endswith(".py") for path in context.task.test_files)


def _not_built(error: SetupError) -> str:
    note = f"An environment of the commit's day could not be built: {error}"
    if isinstance(error, OfflineError):
        note += ", so the current environment was used"
    return note + "."


def _merit(verification: Verification) -> tuple[int, int, int]:
    return _PROGRESS[verification.reason], len(verification.fail_to_pass), len(verification.pass_to_pass)


def _is_settled(context: TaskContext, outcome: _Outcome) -> bool:
    """Return whether no other environment could do better."""
    verification = outcome.verification
    if context.task.recipe and verification.reason != "environment":
        return True
    if verification.valid:
        return not verification.failing
    if verification.reason == "already_passing":
        return not outcome.has_skips
    if verification.reason == "fix_fails":
        return lacks_service(verification.evidence)
    return verification.reason == "flaky"


def _needed_variables(context: TaskContext) -> tuple[tuple[str, str], ...]:
    names = context.runner.needs_variables
    if not names:
        return ()
    declared = declared_variables(context.fixed)
    return tuple((name, declared[name]) for name in names if name in declared)


class _Verifier:
    def __init__(self, tester: TaskTester, real_fix_runs: RealFixRuns) -> None:
        self._tester = tester
        self._context = tester.context
        self._real_fix_runs = real_fix_runs

    def with_variables(self, environment: Environment) -> _Outcome:
        """The project's variables are tried second, since CI's may name services that are not here."""
        first = self._without_types(environment)
        if not first.verification.failing and first.verification.reason not in ("environment", "fix_fails"):
            return first
        fuller = with_all_variables(self._context, environment)
        if fuller == environment:
            return first
        second = self._without_types(fuller)
        is_more_telling = first.verification.reason == second.verification.reason == "environment"
        if is_more_telling or _merit(second.verification) > _merit(first.verification):
            return second
        return first

    def _without_types(self, environment: Environment) -> _Outcome:
        """A runner's type check can take many times longer than a task's tests, so it runs only if they show no fix."""
        context = self._context
        if context.runner.checks_types(context.settings.test_cmd, context.fixed):
            quick = self._in_environment(replace(environment, skips_types=True))
            if quick.verification.reason not in ("already_passing", "environment"):
                return quick
        return self._in_environment(replace(environment, skips_types=False))

    def _in_environment(self, environment: Environment) -> _Outcome:
        """Grade the real fix and an empty patch twice each. Their set-up may use any host, and a patch's only those."""
        context = self._context
        environment = replace(environment, hosts=(ANY_HOST,))
        fixed = self._run_real_fix(1, environment, "reads")
        again = fixed
        # When every test fails, a second run still tells a flaky test from a failing one.
        is_hopeless = not fixed.ran or fixed.timed_out or (not fixed.passed and lacks_service(*fixed.failed.values()))
        if not is_hopeless:
            again = self._run_real_fix(2, environment, "failures")
        case_counts = changing_cases(fixed.passed, again.passed)
        first_passes = passing(fixed.passed, fixed.failed, case_counts)
        second_passes = passing(again.passed, again.failed, case_counts)
        steady = first_passes & second_passes
        unsteady = first_passes ^ second_passes
        draft = Verification(
            case_counts=case_counts,
            failing=len(fixed.failed) + len(fixed.broken),
            graded_by="exit_code" if WHOLE_COMMAND in fixed.passed else context.runner.graded_by,
            environment=environment,
            imported=fixed.imported,
            plugin_files=fixed.plugin_files,
            test_data=find_test_data(context, fixed),
        )
        if not steady:
            return self._invalid(_with_hosts_of(draft, fixed), fixed, unsteady)

        patience = min(context.settings.test_timeout, max(HANG_AFTER_S, HANG_FACTOR * fixed.duration_s))
        before, before_again = self._run_empty_patch(draft, steady, patience)
        draft = _with_hosts_of(draft, fixed, again, before, before_again)
        if before.setup_error:
            unready = replace(fixed, setup_error=f"before the fix, {before.setup_error}", refusal=before.refusal)
            return self._invalid(draft, unready, unsteady)
        recipe = context.task.recipe
        if recipe and recipe.needs_import and not (before.ran or before.timed_out):
            return _Outcome(unloadable(before, draft.environment))

        already = passing(before.passed, before.failed, case_counts)
        lucky = (steady - already) & passing(before_again.passed, before_again.failed, case_counts)
        steady -= lucky
        optional = _from_source(context, steady, steady - already, before_again)
        required = steady - optional
        verification = replace(
            draft,
            fail_to_pass=tuple(sorted(required - already)),
            pass_to_pass=tuple(sorted(required & already)),
            optional=tuple(sorted(optional)),
            time_limit_s=patience if before.timed_out else 0,
        )
        if not verification.fail_to_pass:
            return self._invalid(verification, fixed, (unsteady - already) | lucky, optional - already)
        if fixed.refusal:
            verification = replace(verification, notes=(left_out_by_seal(fixed.refusal),))
        # The empty patch has now failed in this run, which every pass needs.
        self._tester.controls.save(self._tester.key_of(*empty_patch(context, verification)), before_again)
        return _Outcome(verification, has_skips=bool(fixed.skipped))

    def _run_real_fix(self, number: int, environment: Environment, detail: Detail) -> Results:
        heading = "the real fix" if number == 1 else "the real fix, again"
        heading += _in_words(environment)
        spec = RunSpec(environment=environment, files=self._context.task.test_files, detail=detail)
        key = (self._tester.key_of(self._context.fixed, spec), number)
        if results := self._real_fix_runs.get(key):
            self._tester.note(heading, results.log)
            return results
        results = self._tester.run_confirmed(heading, self._context.fixed, spec, is_amiss=has_trouble)
        # A fault of the moment must not be handed on to other tasks.
        if results.ran:
            self._real_fix_runs[key] = results
        return results

    def _run_empty_patch(self, draft: Verification, steady: set[str], patience: float) -> tuple[Results, Results]:
        """Return two runs without the fix. One stands for both if it hangs, or if it fails none of `steady`."""
        tester = self._tester
        tree, spec = empty_patch(self._context, draft)
        patient = replace(spec, timeout=patience)
        where = _in_words(draft.environment)
        first = tester.run_confirmed(f"an empty patch{where}", tree, patient, is_amiss=timed_out)
        if first.timed_out or first.setup_error or steady <= passing(first.passed, first.failed, draft.case_counts):
            return first, first
        # A test that failed by chance, or by a collision, would be a target that any patch can pass.
        second = tester.run(f"an empty patch, again{where}", tree, spec, alone=True)
        if tester.note_if_collided(first, second):
            first = tester.run(f"an empty patch, with no other run going on{where}", tree, patient, alone=True)
        return first, second

    def _invalid(
        self, draft: Verification, fixed: Results, unsteady: set[str], optional_targets: set[str] | None = None
    ) -> _Outcome:
        reason, evidence, advice = explain_invalid(fixed, unsteady, self._context.fixed)
        if reason == "already_passing" and optional_targets:
            evidence = f"only tests that come from the source, such as {min(optional_targets)}, show the fix"
        # A test that is skipped for want of a tool may be the one that shows the fix.
        in_doubt = reason in ("environment", "fix_fails") or (reason == "already_passing" and bool(fixed.skipped))
        verification = replace(draft, reason=reason, evidence=evidence, advice=advice, in_doubt=in_doubt)
        return _Outcome(verification, has_skips=bool(fixed.skipped))


def _with_hosts_of(draft: Verification, *runs: Results) -> Verification:
    hosts = tuple(sorted({host for results in runs for host in results.setup_hosts}))
    return replace(draft, environment=replace(draft.environment, hosts=hosts))


def _in_words(environment: Environment) -> str:
    if environment.kind == "current":
        return " (environment: current)"
    return f" (environment: Python {environment.python} as of {environment.as_of[:10] or 'today'})"


def _from_source(context: TaskContext, steady: set[str], fail_to_pass: set[str], before: Results) -> set[str]:
    """Return the tests that another fix need not have: doctests, and cases for modules or for private names.

    A case for a new public name stays a target, and so does one for a module that fails before the task.
    """
    new_modules = {Path(path).stem for path in context.task.source_files if path not in context.before}
    old_functions = set()
    if not before.timed_out:
        old_functions = {any_case(test) for test in (*before.passed, *before.failed)}

    def is_incidental(test: str) -> bool:
        words = re.findall(r"\w+", test.partition("[")[2])
        return any_case(test) in old_functions and any(word.startswith("_") or word in new_modules for word in words)

    def is_optional(test: str) -> bool:
        if test in fail_to_pass and before.saw(test):
            return "[" not in test and context.comes_from_source(test)
        return context.comes_from_source(test) or (test in fail_to_pass and is_incidental(test))

    return {test for test in steady if is_optional(test)}
