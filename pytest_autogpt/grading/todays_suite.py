"""Running the whole suite of the commit that tasks are made from, to see which tests reach which code."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from pytest_autogpt.core.errors import AutogptError, SetupError
from pytest_autogpt.core.hosts import ANY_HOST
from pytest_autogpt.core.records import Environment, Sources, Task
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.grading.invalid import explain_invalid
from pytest_autogpt.grading.test_runs import RunSpec, TaskTester
from pytest_autogpt.grading.verification import HANG_AFTER_S, environments, with_all_variables
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.snapshots import SnapshotFactory
from pytest_autogpt.tasks.context import TaskContext

MOST_ENVIRONMENTS = 3
FEW_FAILURES = 0.02
"""With no more than this share of tests failing, no further environment is tried."""
TRACING_SLOWS = 3
"""How many times `test_timeout` the traced run is given."""


def trace_suite(factory: SnapshotFactory, whole: Task, tree: Tree) -> tuple[Environment, Results]:
    """Return the environment in which most tests pass, and their traced run there. `whole` stands for the commit."""
    context = TaskContext(whole, Sources(before=tree, changes={}), factory.bench)
    tester = TaskTester(context, factory)
    files: tuple[str, ...] = ()
    if not context.runner.test_files:
        # A command of the user's own may need to be told its files.
        files = whole.test_files
    timeout = TRACING_SLOWS * factory.bench.test_timeout
    runs: dict[Environment, Results] = {}
    for environment in _environments_to_try(tester):
        if environment in runs:
            continue
        spec = RunSpec(
            environment=replace(environment, hosts=(ANY_HOST,)), files=files, timeout=timeout, detail="calls"
        )
        results = tester.run("the suite", tree, spec)
        runs[environment] = results
        if results.passed and not results.broken and len(results.failed) <= FEW_FAILURES * len(results.passed):
            break
    best = max(runs, key=lambda environment: len(runs[environment].passed))
    if not runs[best].passed:
        _, evidence, advice = explain_invalid(runs[best], (), tree)
        raise AutogptError(
            f"No task can be made from today's code, because no test passes at {whole.commit[:10]}: {evidence}\n"
            + advice.replace("bench verify", "bench mine")
        )
    return best, runs[best]


def run_without_fix(factory: SnapshotFactory, task: Task, sources: Sources) -> Results:
    """Run a made task's tests once on its starting code, in the environment of the traced run."""
    assert task.recipe
    tester = TaskTester(TaskContext(task, sources, factory.bench), factory)
    spec = RunSpec(
        environment=replace(task.recipe.environment, hosts=(ANY_HOST,)),
        files=task.test_files,
        timeout=min(factory.bench.test_timeout, HANG_AFTER_S),
        detail="outcomes",
    )
    return tester.run("an empty patch", sources.before, spec)


def _environments_to_try(tester: TaskTester) -> Iterator[Environment]:
    built = (environment for environment in environments(tester) if not isinstance(environment, SetupError))
    for environment in itertools.islice(itertools.chain(built, [Environment()]), MOST_ENVIRONMENTS):
        yield environment
        yield with_all_variables(tester.context, environment)
