"""Finding a task's target tests, and an environment in which they run."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.errors import OfflineError, SetupError
from pytest_autogpt.core.records import Environment, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.results import Results, any_case, changing_cases, passing
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.invalid import explain_invalid, unloadable
from pytest_autogpt.tasks.names import introduced
from pytest_autogpt.tasks.statements import prompt_flags
from pytest_autogpt.tasks.testing import TaskTester

# Without the fix, tests are taken to hang once they have run this long and this many times longer than with it.
HANG_AFTER_S, HANG_FACTOR = 60, 20

_PROGRESS = {"environment": 0, "fix_fails": 1, "flaky": 2, "already_passing": 2, None: 3}


def verify(tester: TaskTester) -> Verification:
    """Try the environments that the config allows, and keep the one that does best."""
    context = tester.context
    best: Verification | None = None
    notes = []
    for environment in environments(tester):
        if isinstance(environment, SetupError):
            tester.log.append(f"##### building an environment: {environment}\n{environment.log}\n")
            fallback = ", so the current environment was used" if isinstance(environment, OfflineError) else ""
            notes.append(f"An environment of the commit's day could not be built: {environment}{fallback}.")
            continue
        found, has_skips = _verify_in(tester, environment)
        # A dated environment is preferred only for a gain, or for a more telling failure.
        if best is None or _merit(found) > _merit(best) or best.reason == found.reason == "environment":
            best = found
        settled = found.reason == "flaky" or (found.reason == "already_passing" and not has_skips)
        settled |= context.task.recipe is not None and found.reason != "environment"
        if settled or (found.valid and not found.failing) or (environment.kind == "dated" and _merit(best)[0] > 1):
            break
    if best is None:
        best = _verify_in(tester, Environment())[0]
    return replace(
        best,
        host=tester.preparer.worker.current.fingerprint,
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
    is_python = context.runner.runs_python or any(path.endswith(".py") for path in context.task.test_files)
    if allowed != "dated" or not is_python:
        yield Environment()
    if allowed != "current" and is_python:
        yield from tester.preparer.dated_environments(context.fixed)


def _verify_in(tester: TaskTester, environment: Environment) -> tuple[Verification, bool]:
    """Grade the real fix and an empty patch twice each. Also return whether the fix's run skipped a test."""
    context = tester.context
    dated = f"Python {environment.python} as of {environment.as_of[:10] or 'today'}"
    where = dated if environment.kind == "dated" else "current"

    def test(what: str, tree: Tree, limit: float = 0) -> Results:
        return tester.run(
            f"{what} (environment: {where})", tree, environment, context.task.test_files, limit, "outcomes"
        )

    def test_fix(what: str) -> Results:
        return tester.run_real_fix(f"{what} (environment: {where})", environment, context.task.test_files)

    fixed = test_fix("the real fix")
    # When every test fails, a second run still tells a flaky test from a failing one.
    again = test_fix("the real fix, again") if fixed.ran and not fixed.timed_out else fixed
    case_counts = changing_cases(fixed.passed, again.passed)
    first, second = (passing(run.passed, run.failed, case_counts) for run in (fixed, again))
    steady, unsteady = first & second, first ^ second
    fail_to_pass: set[str] = set()
    optional: set[str] = set()
    patience, hangs = min(context.settings.test_timeout, max(HANG_AFTER_S, HANG_FACTOR * fixed.duration_s)), False
    if steady:
        before = test("an empty patch", context.start, patience)
        hangs = before.timed_out
        if before.setup_error:
            fixed, steady = replace(fixed, setup_error=f"before the fix, {before.setup_error}"), set()
        elif context.task.recipe and context.task.recipe.needs_import and not (before.ran or hangs):
            return unloadable(before, environment), False
        already = passing(before.passed, before.failed, case_counts)
        fail_to_pass, unsteady = steady - already, unsteady - already
        if fail_to_pass and not hangs:
            # A test that failed by chance would be a target that any patch can pass.
            before = test("an empty patch, again", context.start)
            lucky = fail_to_pass & passing(before.passed, before.failed, case_counts)
            fail_to_pass, steady, unsteady = fail_to_pass - lucky, steady - lucky, unsteady | lucky
        optional = set() if hangs else _incidental_cases(context, fail_to_pass, before)
        fail_to_pass, steady = fail_to_pass - optional, steady - optional
    found = Verification(
        optional=tuple(sorted(optional)),
        fail_to_pass=tuple(sorted(fail_to_pass)),
        pass_to_pass=tuple(sorted(steady - fail_to_pass)),
        case_counts=case_counts,
        time_limit_s=patience if hangs else 0,
        failing=len(fixed.failed) + len(fixed.broken),
        graded_by=context.runner.graded_by,
        environment=environment,
        imported=fixed.imported,
        plugin_files=fixed.plugin_files,
    )
    if not fail_to_pass:
        reason, evidence, advice = explain_invalid(fixed, unsteady, context.fixed)
        found = replace(found, reason=reason, evidence=evidence, advice=advice)
    return found, bool(fixed.skipped)


def _incidental_cases(context: TaskContext, fail_to_pass: set[str], before: Results) -> set[str]:
    """Return the cases that the real fix's own helpers add to a test that is parametrised over files or names.

    Another fix would name its helpers otherwise. A case for a new public name stays a target.
    """
    new_modules = {Path(path).stem for path in context.task.source_files if path not in context.before}
    functions = set(map(any_case, (*before.passed, *before.failed)))
    found = {
        name
        for name in fail_to_pass
        if any_case(name) in functions
        and not before.saw(name)
        and any(word.startswith("_") or word in new_modules for word in re.findall(r"\w+", name.partition("[")[2]))
    }
    return found if found < fail_to_pass else set()
