"""Failures that verification has already seen twice, which a trial need not repeat or control."""

import re
from collections.abc import Iterable

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Verification
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.runners.exit_code import WHOLE_COMMAND
from pytest_autogpt.runners.results import Results
from pytest_autogpt.tasks.clock import task_reads_the_clock
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.layout import is_code

_SHARES = re.compile(r"socket|localhost|127\.0\.0\.1|[Ss]erver\(|\.listen\(|[\"']/tmp/|\.home\(\)|gettempdir\(")
_SERVES = re.compile(r"\.bind\(\(|\.listen\(|[Ll]istenAndServe|serve_forever|_server\(|uvicorn|TcpListener")


def failure_keys_of(results: Results, tests: Iterable[str]) -> set[str]:
    """Return a key for each of these tests that failed, together with its error."""
    return {digest([test, key]) for test in tests if test != WHOLE_COMMAND and (key := results.failure_key(test))}


def fails_as_without_the_fix(
    tester: TaskTester, verification: Verification, results: Results, missing: Iterable[str]
) -> bool:
    """Return whether a target failed just as it did without the fix, and nothing but the patch can be the cause."""
    if failure_keys_of(results, missing).isdisjoint(verification.failure_keys):
        return False
    # A service that is down, the date, or a server of another run's that has no fix can give that very error.
    return not (
        tester.preparer.worker.settings.services_cmd
        or task_reads_the_clock(tester.context, verification.fail_to_pass)
        or (results.had_company and _may_reach_another_run(tester.context))
    )


def _may_reach_another_run(context: TaskContext) -> bool:
    """Return whether the task's tests or their helpers may use a port or a fixed path, or the source may serve."""
    for path in filter(is_code, context.fixed):
        is_test_file = re.fullmatch(context.runner.test_files or "", path.rpartition("/")[2])
        sign = _SHARES if context.layout.role(path) == "test" else _SERVES
        if not is_test_file and sign.search(context.fixed[path].text):
            return True
    return any(_SHARES.search(context.fixed[path].text) for path in context.task.test_files if path in context.fixed)
