"""A pytest plugin that notes which of the project's functions each test calls, beside the recorder's results.

Like the recorder, it is copied into the run, and must work on Python 3.7 and pytest 5. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

import pytest

_root = os.environ.pop("AUTOGPT_TRACER", "") + os.sep
_importing: list[str] = []
_called: dict[str, set[int]] = {}
"""For the running test, as "", and for each file while it was imported, the functions that were called."""
_numbers: dict[Any, int] = {}
_functions: list[tuple[str, int]] = []
_written = 0


def _observe(frame: Any, event: str, argument: object) -> None:
    code = frame.f_code
    if event not in ("call", "return") or not code.co_filename.startswith(_root):
        return
    if code.co_name == "<module>":
        if event == "call":
            _importing.append(code.co_filename[len(_root) :])
        else:
            del _importing[-1:]
    elif event == "call":
        place = (code.co_filename, code.co_firstlineno)
        if place not in _numbers:
            _numbers[place] = len(_functions)
            _functions.append((code.co_filename[len(_root) :], code.co_firstlineno))
        imported_file = _importing[-1] if _importing else ""
        _called.setdefault(imported_file, set()).add(_numbers[place])


def _start() -> None:
    # Coverage tools and debuggers use settrace, so this does not get in their way.
    threading.setprofile(_observe)
    sys.setprofile(_observe)


def _write(config: Any, test: str) -> None:
    global _written
    sys.setprofile(None)
    recorder = config.pluginmanager.get_plugin("autogpt-recorder")
    known = len(_functions)
    called = {key: sorted(_called.pop(key)) for key in list(_called)}
    if recorder:
        name = recorder.name(test) if test else ""
        recorder.write(event="called", test=name, called=called, new=_functions[_written:known])
    _written = known


def pytest_collection_finish(session: Any) -> None:
    _write(session.config, "")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Any:
    _start()
    yield
    _write(item.config, item.nodeid)


if _root != os.sep:
    _start()
