"""Finding a task's target tests, and an environment in which they run."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from operator import attrgetter
from pathlib import Path

from pytest_autogpt.core.errors import OfflineError, SetupError
from pytest_autogpt.core.records import Environment, Verification
from pytest_autogpt.grading.invalid import explain_invalid, lacks_service, unloadable
from pytest_autogpt.grading.test_data import find_test_data
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.runners.base import Detail
from pytest_autogpt.runners.exit_code import WHOLE_COMMAND
from pytest_autogpt.runners.results import Results, any_case, changing_cases, passing
from pytest_autogpt.runtime.python.declared_variables import declared_variables, variables_in_use
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.known_failures import failure_keys_of
from pytest_autogpt.tasks.names import introduced
from pytest_autogpt.tasks.statements import prompt_flags

# Without the fix, tests are taken to hang once they have run this long and this many times longer than with it.
HANG_AFTER_S, HANG_FACTOR = 60, 20

_PROGRESS = {"environment": 0, "fix_fails": 1, "flaky": 2, "already_passing": 2, None: 3}


def verify(tester: TaskTester) -> Verification:
    """Try the environments that the config allows, and keep the one that does best."""
    context = tester.context
    best: Verification | None = None
    notes: list[str] = []
    failures = Counter[str]()
    for environment in environments(tester):
        if isinstance(environment, SetupError):
            tester.log.append(f"##### building an environment: {environment}\n{environment.log}\n")
            fallback = ", so the current environment was used" if isinstance(environment, OfflineError) else ""
            notes.append(f"An environment of the commit's day could not be built: {environment}{fallback}.")
            continue
        found, has_skips = _verify_with_variables(tester, environment)
        # A dated environment is preferred only for a gain, or for a more telling failure.
        if best is None or _merit(found) > _merit(best) or best.reason == found.reason == "environment":
            best = found
        settled = found.reason == "flaky" or (found.reason == "already_passing" and not has_skips)
        settled |= context.task.recipe is not None and found.reason != "environment"
        settled |= found.reason == "fix_fails" and lacks_service(found.evidence)
        if environment.kind == "dated" and found.reason in ("environment", "fix_fails"):
            # Other packages or another Python did not change it, so yet another environment will not.
            failures[found.evidence] += 1
            settled |= failures[found.evidence] > 1
        if settled or (found.valid and not found.failing) or (environment.kind == "dated" and _merit(best)[0] > 1):
            break
    if best is None:
        best = _verify_with_variables(tester, Environment(variables=_needed_variables(context)))[0]
    return replace(
        best,
        host=tester.preparer.worker.current.fingerprint,
        checked_on=date.today().isoformat(),
        introduced=introduced(context),
        flags=prompt_flags(context),
        notes=() if best.valid and best.environment.kind == "dated" else tuple(dict.fromkeys(notes)),
    )


def _merit(found: Verification) -> tuple[int, int, int]:
    return _PROGRESS[found.reason], len(found.fail_to_pass), len(found.pass_to_pass)


def environments(tester: TaskTester) -> Iterator[Environment | SetupError]:
    """Yield the environments that the config allows, likeliest first, and the error of each that cannot be built."""
    context, allowed = tester.context, tester.preparer.worker.settings.env
    if context.task.recipe and allowed in ("auto", context.task.recipe.environment.kind):
        yield context.task.recipe.environment
    needed = _needed_variables(context)
    is_python = context.runner.runs_python or any(path.endswith(".py") for path in context.task.test_files)
    if allowed != "dated" or not is_python:
        yield Environment(variables=needed)
    for each in tester.preparer.dated_environments(context.fixed) if allowed != "current" and is_python else ():
        yield each if isinstance(each, SetupError) else replace(each, variables=needed)


def with_all_variables(context: TaskContext, environment: Environment) -> Environment:
    """Return the environment with every variable that the project's files give its tests, and its code reads."""
    return replace(environment, variables=tuple(sorted(variables_in_use(context.fixed).items())))


def _needed_variables(context: TaskContext) -> tuple[tuple[str, str], ...]:
    declared = declared_variables(context.fixed) if context.runner.needs_variables else {}
    return tuple((name, declared[name]) for name in context.runner.needs_variables if name in declared)


def _verify_with_variables(tester: TaskTester, environment: Environment) -> tuple[Verification, bool]:
    """The project's variables are tried second, since CI's may name services that are not here."""
    first = _verify_without_types(tester, environment)
    is_clean = not first[0].failing and first[0].reason not in ("environment", "fix_fails")
    if is_clean or (fuller := with_all_variables(tester.context, environment)) == environment:
        return first
    second = _verify_without_types(tester, fuller)
    is_more_telling = first[0].reason == second[0].reason == "environment"
    return second if _merit(second[0]) > _merit(first[0]) or is_more_telling else first


def _verify_without_types(tester: TaskTester, environment: Environment) -> tuple[Verification, bool]:
    """A runner's type check can take many times longer than a task's tests, so it runs only if they show no fix."""
    context = tester.context
    if context.runner.checks_types(context.settings.test_cmd, context.fixed):
        quick = _verify_in(tester, replace(environment, skips_types=True))
        if quick[0].reason not in ("already_passing", "environment"):
            return quick
    return _verify_in(tester, replace(environment, skips_types=False))


def _verify_in(tester: TaskTester, environment: Environment) -> tuple[Verification, bool]:
    """Grade the real fix and an empty patch twice each. Also return whether the fix's run skipped a test."""
    context = tester.context
    dated = f"Python {environment.python} as of {environment.as_of[:10] or 'today'}"
    where = dated if environment.kind == "dated" else "current"

    def test_start(what: str, limit: float = 0, *, alone: bool = False) -> Results:
        run = partial(tester.run, alone=True) if alone else partial(tester.run_confirmed, attrgetter("timed_out"))
        return run(f"{what} (environment: {where})", start, environment, context.task.test_files, limit, "outcomes")

    def test_fix(what: str, detail: Detail = "failures") -> Results:
        return tester.run_real_fix(f"{what} (environment: {where})", environment, context.task.test_files, 0, detail)

    fixed = test_fix("the real fix", "reads")
    test_data = find_test_data(context, fixed)
    start = context.with_test_data(context.start, Verification(test_data=test_data))
    # When every test fails, a second run still tells a flaky test from a failing one.
    is_hopeless = not fixed.ran or fixed.timed_out or (not fixed.passed and lacks_service(*fixed.failed.values()))
    again = fixed if is_hopeless else test_fix("the real fix, again")
    case_counts = changing_cases(fixed.passed, again.passed)
    first, second = (passing(run.passed, run.failed, case_counts) for run in (fixed, again))
    steady, unsteady = first & second, first ^ second
    fail_to_pass: set[str] = set()
    optional: set[str] = set()
    already: set[str] = set()
    failure_keys: set[str] = set()
    patience, hangs = min(context.settings.test_timeout, max(HANG_AFTER_S, HANG_FACTOR * fixed.duration_s)), False
    if steady:
        before = test_start("an empty patch", patience)
        # A test that failed by chance, or by a collision, would be a target that any patch can pass.
        is_doubted = not before.timed_out and steady - passing(before.passed, before.failed, case_counts)
        twice = test_start("an empty patch, again", alone=True) if is_doubted and before.ran else None
        if twice and tester.has_collided(before, twice):
            before = test_start("an empty patch, with no other run going on", patience, alone=True)
        hangs = before.timed_out
        if before.setup_error:
            fixed, steady = replace(fixed, setup_error=f"before the fix, {before.setup_error}"), set()
        elif context.task.recipe and context.task.recipe.needs_import and not (before.ran or hangs):
            return unloadable(before, environment), False
        already = passing(before.passed, before.failed, case_counts)
        fail_to_pass, unsteady = steady - already, unsteady - already
        if fail_to_pass and not hangs:
            once, before = before, twice or test_start("an empty patch, again", alone=True)
            failure_keys = failure_keys_of(once, fail_to_pass) & failure_keys_of(before, fail_to_pass)
            lucky = fail_to_pass & passing(before.passed, before.failed, case_counts)
            fail_to_pass, steady, unsteady = fail_to_pass - lucky, steady - lucky, unsteady | lucky
        optional = _from_source(context, steady, fail_to_pass, before)
        fail_to_pass, steady = fail_to_pass - optional, steady - optional
    found = Verification(
        optional=tuple(sorted(optional)),
        fail_to_pass=tuple(sorted(fail_to_pass)),
        failure_keys=tuple(sorted(failure_keys)),
        pass_to_pass=tuple(sorted(steady - fail_to_pass)),
        case_counts=case_counts,
        time_limit_s=patience if hangs else 0,
        failing=len(fixed.failed) + len(fixed.broken),
        graded_by="exit_code" if WHOLE_COMMAND in fixed.passed else context.runner.graded_by,
        environment=environment,
        imported=fixed.imported,
        plugin_files=fixed.plugin_files,
        test_data=test_data,
    )
    if not fail_to_pass:
        reason, evidence, advice = explain_invalid(fixed, unsteady, context.fixed)
        if reason == "already_passing" and optional - already:
            evidence = f"only tests that come from the source, such as {min(optional - already)}, show the fix"
        found = replace(found, reason=reason, evidence=evidence, advice=advice)
    return found, bool(fixed.skipped)


def _from_source(context: TaskContext, steady: set[str], fail_to_pass: set[str], before: Results) -> set[str]:
    """Return the tests that another fix need not have: doctests, and cases for modules or for private names.

    A case for a new public name stays a target, and so does one for a module that fails before the task.
    """
    new_modules = {Path(path).stem for path in context.task.source_files if path not in context.before}
    functions = set() if before.timed_out else set(map(any_case, (*before.passed, *before.failed)))

    def is_incidental(name: str) -> bool:
        words = re.findall(r"\w+", name.partition("[")[2])
        return any_case(name) in functions and any(word.startswith("_") or word in new_modules for word in words)

    def is_optional(name: str) -> bool:
        if name in fail_to_pass and before.saw(name):
            return "[" not in name and context.comes_from_source(name)
        return context.comes_from_source(name) or (name in fail_to_pass and is_incidental(name))

    return set(filter(is_optional, steady))
