"""Writes each unittest result to a file, in the lines that the pytest recorder writes.

It is copied into the graded run as ``sitecustomize``, so that it hears any runner that is built on unittest. It imports
nothing of ours, and must work on Python 3.7.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
import traceback
import unittest
from typing import Any

OUTPUT_LIMIT = 2000

_orders = json.loads(os.environ.get("AUTOGPT_UNITTEST", "{}"))
_root = _orders.get("snapshot", "") + os.sep
# Bound now: tests replace these with mocks.
_write_bytes = os.write
_dumps = json.dumps


def _write(**record: object) -> None:
    _write_bytes(_descriptor, (_dumps(record) + "\n").encode())


def _file_of(module: str) -> str:
    file = getattr(sys.modules.get(module), "__file__", None)
    if file:
        return _from_root(file)
    return module.replace(".", "/") + ".py"


def _from_root(file: str) -> str:
    return os.path.abspath(file).replace(_root, "")


def _note(event: str, test: Any, output: str = "") -> None:
    kind = type(test)
    if kind.__name__ == "_SubTest":
        _write(event="subtest_skipped", test=_name(test.test_case))
    elif kind.__module__ == "unittest.loader":
        # It stands for a module that could not be imported.
        file = test._testMethodName.replace(".", "/") + ".py"
        _note_outside_tests(event, file, output)
    elif not isinstance(test, unittest.TestCase):
        _note_outside_tests(event, str(test), output)
    elif event == "passed":
        _write(event="call", test=_name(test), output=output)
        _write(event="teardown", test=_name(test), output=output)
    else:
        _write(event=event, test=_name(test), output=output)


def _note_outside_tests(event: str, name: str, output: str) -> None:
    if event == "failed":
        event = "broken"
    _write(event=event, test=name, output=output)


def _note_subtest(test: Any, subtest: Any, error: Any) -> None:
    if error:
        _note("failed", test, _output(error))


def _name(test: Any) -> str:
    if hasattr(test, "_dt_test"):
        doctest = test._dt_test
        file = _from_root(doctest.filename or "")
        return f"{file}::{doctest.name}"
    kind = type(test)
    method = test.id().rpartition(kind.__name__ + ".")[2]
    return f"{_file_of(kind.__module__)}::{kind.__name__}::{method}"


def _output(error: Any) -> str:
    return "".join(traceback.format_exception_only(error[0], error[1])).strip()[-OUTPUT_LIMIT:]


def _listen(method: str, listener: Any) -> None:
    original = getattr(unittest.TestResult, method)

    def heard(self: Any, test: Any, *details: Any, **named: Any) -> Any:
        listener(test, *details, *named.values())
        return original(self, test, *details, **named)

    setattr(unittest.TestResult, method, heard)


def _finish() -> None:
    foreign = []
    for name, module in list(sys.modules.items()):
        if "." in name or type(module) is not type(sys):
            continue
        file = str(vars(module).get("__file__") or "")
        if file and not file.startswith(_root):
            foreign.append(name)
    _write(event="finished", plugin_files=[], imported=sorted(foreign))


if _orders:
    _descriptor = os.open(_orders["results"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _listen("addSuccess", lambda test: _note("passed", test))
    _listen("addError", lambda test, error: _note("failed", test, _output(error)))
    _listen("addFailure", lambda test, error: _note("failed", test, _output(error)))
    _listen("addSubTest", _note_subtest)
    _listen("addSkip", lambda test, reason: _note("skipped", test, str(reason)))
    _listen("addExpectedFailure", lambda test, error: _note("skipped", test, "expected failure"))
    _listen("addUnexpectedSuccess", lambda test: _note("failed", test, "unexpected success"))
    # Every test runs, whatever --failfast says.
    setattr(unittest.TestResult, "stop", lambda self: None)  # noqa: B010
    atexit.register(_finish)
    if "AUTOGPT_OBSERVER" in os.environ:
        __import__("_autogpt_observer")
