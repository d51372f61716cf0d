"""What the Python runners share: the lines that their recorders write, and the modules that a patch may not shadow."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.runners.base import TestRunner
from pytest_autogpt.runners.results import Calls, Place, Results

RECORDER_MODULE = "_autogpt_recorder"
OBSERVER_MODULE = "_autogpt_observer"

_START_UP_MODULES = {"sitecustomize", "usercustomize"}
_RUNNER_MODULES = {
    "pytest",
    "_pytest",
    "py",
    "pluggy",
    "iniconfig",
    "packaging",
    "pygments",
    "tomli",
    "exceptiongroup",
    "coverage",
    "xdist",
    "execnet",
    RECORDER_MODULE,
    *sys.stdlib_module_names,
}


class PythonRunner(TestRunner):
    test_files = r"(test_[^/]*|[^/]*_tests?|tests|unittest_[^/]*)\.py"
    code_files = r"\.py$"
    ids_start_with_file = True
    runs_python = True

    def read(self, report: str) -> Results:
        results = Results()
        stages: dict[str, set[str]] = {"call": set(), "teardown": set()}
        skips: Counter[str] = Counter()
        functions: list[Place] = []
        outcomes = {"failed": results.failed, "skipped": results.skipped, "broken": results.broken}
        for record in json_lines(report):
            event = record.get("event", "")
            if event in stages:
                stages[event].add(record["test"])
            elif event in outcomes:
                outcomes[event].setdefault(record["test"], record["output"])
            elif event == "subtest_skipped":
                skips[record["test"]] += 1
            elif event == "called":
                results.calls = results.calls or Calls()
                functions += map(tuple, record["new"])
                _note_calls(results.calls, record, functions)
            elif event == "read":
                results.readers = results.readers or {}
                results.readers.setdefault(record["path"], set()).add(record["by"])
            elif event == "finished":
                results.imported = tuple(name for name in record["imported"] if name not in sys.stdlib_module_names)
                results.plugin_files = tuple(record["plugin_files"])

        completed = stages["call"] & stages["teardown"]
        for test in completed.difference(results.failed, results.skipped):
            if skips[test]:
                # A test may skip some subtests with the real fix too. One that skips more is then another test.
                results.passed.add(f"{test} ({skips[test]} subtests skipped)")
            else:
                results.passed.add(test)
        return results

    def protected_modules(self, own: set[str], imported: Collection[str]) -> set[str]:
        foreign = _RUNNER_MODULES.union(imported) - own
        return foreign | _START_UP_MODULES


def _note_calls(calls: Calls, record: Mapping[str, Any], functions: list[Place]) -> None:
    """Add a line of the tracer's to `calls`. It gives each function as an index into `functions`."""
    for imported_file, indexes in record["called"].items():
        if imported_file:
            called = calls.by_import.setdefault(imported_file, set())
        else:
            called = calls.by_test.setdefault(record["test"], set())
        called.update(functions[index] for index in indexes)


def install_observer(snapshot: Snapshot, report: Path) -> dict[str, str]:
    """Put the observer beside `report`, and return the variables that start it once it is imported."""
    shutil.copyfile(Path(__file__).with_name("observer.py"), report.with_name(f"{OBSERVER_MODULE}.py"))
    return {"AUTOGPT_OBSERVER": json.dumps({"results": str(report), "snapshot": str(snapshot.path)})}
