"""Notes which of the project's code opens which of its files, beside a run's results.

It is copied into the run, and must work on Python 3.7, which has no audit hooks and so notes nothing. The reader of a
file is the innermost frame that is the project's: "" if there is none, and "import" if the file was loaded as code.
PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

_orders = json.loads(os.environ.pop("AUTOGPT_OBSERVER", "{}"))
_root = _orders.get("snapshot", "") + os.sep
_seen: set[tuple[str, str]] = set()
# Bound now: tests replace these with mocks.
_write = os.write
_dumps = json.dumps
_absolute = os.path.abspath


def _reader(frame: Any) -> str:
    while frame:
        name = frame.f_code.co_filename
        if name.startswith(_root):
            return str(name[len(_root) :])
        if frame.f_code.co_name in ("get_code", "_rewrite_test", "_get_code_from_file"):
            return "import"
        frame = frame.f_back
    return ""


def _observe(event: str, arguments: Any) -> None:
    if event != "open" or not isinstance(arguments[0], (str, os.PathLike)) or arguments[2] & os.O_WRONLY:
        return
    try:
        path = str(_absolute(arguments[0]))
        file = path[len(_root) :]
        reader = _reader(sys._getframe(1))
        if path.startswith(_root) and (file, reader) not in _seen:
            _seen.add((file, reader))
            line = _dumps({"event": "read", "path": file, "by": reader}) + "\n"
            _write(_descriptor, line.encode())
    except Exception:
        # An audit hook that raises would fail the test, whose working folder may be gone or whose os is a mock.
        return


if _orders and hasattr(sys, "addaudithook"):
    _descriptor = os.open(_orders["results"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    sys.addaudithook(_observe)
