"""The executor that runs commands on this machine, unconfined, each under a supervisor."""

import atexit
import contextlib
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.runtime import supervisor
from pytest_autogpt.runtime.protocol import Finished, Process, read_finished


class LocalExecutor:
    confines = False

    def is_chosen(self, settings: EnvironmentSettings) -> bool:
        return True

    def check(self) -> None:
        """The supervisor needs only the Python that is already running."""

    def run(self, process: Process) -> Finished:
        watcher, has_ended = _idle_supervisor() or _Supervisor(), False
        try:
            watcher.start(process)
            has_ended = watcher.wait()
        finally:
            complaint = "" if has_ended else watcher.close()
        if has_ended:
            _IDLE.append(watcher)
        if finished := read_finished(process.logs):
            return finished
        cause = complaint.splitlines()[-1] if complaint else "it was stopped from outside"
        raise AutogptError(f"{Path(process.argv[0]).name} did not run to its end: {cause}")

    @contextlib.contextmanager
    def in_background(self, process: Process) -> Iterator[None]:
        with contextlib.closing(_Supervisor()) as watcher:
            watcher.start(process)
            yield


class _Supervisor:
    """A running supervisor. Starting one takes longer than many commands do, so it is kept for the next."""

    def __init__(self) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        self._token = secrets.token_urlsafe(12)

    def start(self, process: Process) -> None:
        logs, stdin = process.logs, process.stdin
        logs.mkdir(parents=True, exist_ok=True)
        for name in ("status.json", "stderr", "interrupted"):
            (logs / name).unlink(missing_ok=True)
        if stdin is not None:
            (logs / "stdin").write_bytes(stdin.encode(errors="replace"))
        orders = {
            "argv": list(process.argv),
            "cwd": str(process.cwd),
            "env": {**process.env, "PWD": str(process.cwd)},
            "stdin": os.devnull if stdin is None else str(logs / "stdin"),
            "logs": [str(logs / name) for name in (["stdout", "stderr"] if process.split_stderr else ["stdout"])],
            "status": str(logs / "status.json"),
            "interrupted": str(logs / "interrupted"),
            "timeout": process.timeout,
            "limit": process.limit,
            "ends_at_limit": process.ends_at_limit,
            "grace": process.grace,
            "token": self._token,
        }
        assert self.process.stdin
        self.process.stdin.write(json.dumps(orders).encode() + b"\n")
        self.process.stdin.flush()

    def wait(self) -> bool:
        """Wait for the command. Return False if the supervisor itself has ended."""
        assert self.process.stdout
        return bool(self.process.stdout.readline())

    def close(self) -> str:
        """End the command, if it still runs, and the supervisor. Return the supervisor's own complaint, if any."""
        complaint = self.process.communicate()[1]
        if self.process.returncode < 0:
            supervisor.kill_marked(self._token)
        return complaint.decode(errors="replace").strip()


_IDLE: list[_Supervisor] = []


def _idle_supervisor() -> _Supervisor | None:
    with contextlib.suppress(IndexError):
        while (watcher := _IDLE.pop()).process.poll() is not None:
            watcher.close()
        return watcher
    return None


@atexit.register
def close_idle_supervisors() -> None:
    while watcher := _idle_supervisor():
        watcher.close()
