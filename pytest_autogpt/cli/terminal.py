"""Lines and progress for commands that run pytest in the background."""

import contextlib
import shutil
import sys
import time

from pytest_autogpt.core.text import printable

LOG_INTERVAL_S = 5


class Terminal(contextlib.AbstractContextManager["Terminal"]):
    """A listener that holds on to the real output, which is redirected while pytest runs."""

    def __init__(self, *, on_stderr: bool = False) -> None:
        self._out = sys.stderr if on_stderr else sys.stdout
        self._logged = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._write("", end="")

    def say(self, line: str) -> None:
        self._write(line, end="\n")

    def progress(self, line: str) -> None:
        if self._out.isatty():
            self._write(line[: shutil.get_terminal_size().columns - 1], end="")
        elif time.monotonic() - self._logged >= LOG_INTERVAL_S:
            self._logged = time.monotonic()
            self.say(line)

    def _write(self, text: str, end: str) -> None:
        print("\r\x1b[K" * self._out.isatty() + printable(text), end=end, file=self._out, flush=True)
