"""The executor that runs commands on this machine, unconfined, each under a supervisor."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.execution import supervisor
from pytest_autogpt.execution.executor import Finished, Process, read_finished


class LocalExecutor:
    confines = False

    def is_chosen(self, settings: EnvironmentSettings) -> bool:
        return True

    def check(self) -> None:
        """The supervisor needs only the Python that is already running."""

    def run(self, process: Process) -> Finished:
        with self.in_background(process) as complaints:
            complaint = complaints.read().decode(errors="replace").strip()
        if finished := read_finished(process.logs):
            return finished
        cause = complaint.splitlines()[-1] if complaint else "it was stopped from outside"
        raise AutogptError(f"{Path(process.argv[0]).name} did not run to its end: {cause}")

    @contextlib.contextmanager
    def in_background(self, process: Process) -> Iterator[IO[bytes]]:
        """Yield the supervisor's own error stream, which ends when the command has."""
        argv, logs, stdin = process.argv, process.logs, process.stdin
        logs.mkdir(parents=True, exist_ok=True)
        for name in ("status.json", "stderr"):
            (logs / name).unlink(missing_ok=True)
        if stdin is not None:
            (logs / "stdin").write_bytes(stdin.encode(errors="replace"))
        token = secrets.token_urlsafe(12)
        orders = {
            "argv": list(argv),
            "cwd": str(process.cwd),
            "env": {**process.env, "PWD": str(process.cwd)},
            "stdin": os.devnull if stdin is None else str(logs / "stdin"),
            "logs": [str(logs / name) for name in (["stdout", "stderr"] if process.split_stderr else ["stdout"])],
            "status": str(logs / "status.json"),
            "timeout": process.timeout,
            "limit": process.limit,
            "ends_at_limit": process.ends_at_limit,
            "grace": process.grace,
            "token": token,
        }
        watcher = subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert watcher.stdin
        assert watcher.stderr
        try:
            watcher.stdin.write(json.dumps(orders).encode() + b"\n")
            watcher.stdin.flush()
            yield watcher.stderr
        finally:
            # After Ctrl-C too: closing its input tells the supervisor to end the command.
            with contextlib.suppress(BrokenPipeError):
                watcher.stdin.close()
            if watcher.wait() < 0:
                supervisor.kill_marked(token)
            watcher.stderr.close()
