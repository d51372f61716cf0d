"""Run a command under the supervisor."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.execution import supervisor
from pytest_autogpt.execution.sandbox import Sandbox

LOG_LIMIT = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A command that ended by itself or at its time limit."""

    exit_code: int
    timed_out: bool
    duration_s: float
    stdout: bytes
    stderr: bytes

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def output(self) -> str:
        return (self.stdout + self.stderr).decode(errors="replace")


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    logs: Path,
    timeout: float,
    stdin: str | None = None,
    split_stderr: bool = False,
    limit: int = LOG_LIMIT,
    sandbox: Sandbox | None = None,
) -> Finished:
    """Run `argv` to its end. The folder `logs` gets its output and status, even if this process dies."""
    logs.mkdir(parents=True, exist_ok=True)
    for name in ("status.json", "stderr"):
        (logs / name).unlink(missing_ok=True)
    if stdin is not None:
        (logs / "stdin").write_bytes(stdin.encode(errors="replace"))
    token = secrets.token_urlsafe(12)
    orders = {
        "argv": sandbox.wrap(argv, cwd) if sandbox else list(argv),
        "cwd": str(cwd),
        "env": {**env, "PWD": str(cwd)},
        "stdin": os.devnull if stdin is None else str(logs / "stdin"),
        "logs": [str(logs / name) for name in (["stdout", "stderr"] if split_stderr else ["stdout"])],
        "status": str(logs / "status.json"),
        "timeout": timeout,
        "limit": limit,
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
        complaint = watcher.stderr.read().decode(errors="replace").strip()
    finally:
        # After Ctrl-C too: closing its input tells the supervisor to end the command.
        with contextlib.suppress(BrokenPipeError):
            watcher.stdin.close()
        if watcher.wait() < 0:
            supervisor.kill_marked(token)
        watcher.stderr.close()
    if finished := read_finished(logs):
        return finished
    cause = complaint.splitlines()[-1] if complaint else "it was stopped from outside"
    raise AutogptError(f"{Path(argv[0]).name} did not run to its end: {cause}")


def read_finished(logs: Path) -> Finished | None:
    """What `run` left in `logs`, or None if the command was cut off."""
    try:
        status = json.loads((logs / "status.json").read_text())
    except FileNotFoundError:
        return None
    stderr = logs / "stderr"
    return Finished(
        **status, stdout=(logs / "stdout").read_bytes(), stderr=stderr.read_bytes() if stderr.exists() else b""
    )


def capped(data: bytes) -> bytes:
    """The start and end of a log that was put together from several."""
    if len(data) <= LOG_LIMIT:
        return data
    half = LOG_LIMIT // 2 - 100
    return data[:half] + b"\n[... %d bytes left out ...]\n" % (len(data) - 2 * half) + data[-half:]
