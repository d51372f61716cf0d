"""Running a command on this machine under a supervisor, the program in ``supervisor.py``."""

import atexit
import contextlib
import json
import os
import secrets
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime import supervisor
from pytest_autogpt.runtime.protocol import Finished, Process

STATUS_FILE = "status.json"
SEAL_FILE = "seal.txt"
"""The file among a sealed command's logs that has a line for its mechanism, each host that it tried, and a fault."""
INTERRUPTED_FILE = "interrupted"
"""The file among a command's logs that is made just before its time limit's interrupt."""


def run(process: Process) -> Finished:
    watcher = _idle_supervisor() or _Supervisor()
    has_ended = False
    complaint = ""
    try:
        watcher.start(process)
        has_ended = watcher.wait()
    finally:
        if has_ended:
            _IDLE.append(watcher)
        else:
            complaint = watcher.close()
    if finished := read_finished(process.logs):
        return finished
    cause = complaint.splitlines()[-1] if complaint else "it was stopped from outside"
    raise AutogptError(f"{Path(process.argv[0]).name} did not run to its end: {cause}")


@contextlib.contextmanager
def in_background(process: Process) -> Iterator[None]:
    with contextlib.closing(_Supervisor()) as watcher:
        watcher.start(process)
        yield


def read_finished(logs: Path) -> Finished | None:
    """Return what a command left in `logs`, or None if it was cut off."""
    try:
        status = json.loads((logs / STATUS_FILE).read_text())
    except FileNotFoundError:
        return None
    stderr = b""
    if (logs / "stderr").exists():
        stderr = (logs / "stderr").read_bytes()
    noted = defaultdict(list)
    if (logs / SEAL_FILE).exists():
        for line in (logs / SEAL_FILE).read_text().splitlines():
            kind, _, value = line.partition(" ")
            noted[kind].append(value)
    return Finished(
        **status,
        stdout=(logs / "stdout").read_bytes(),
        stderr=stderr,
        seal="".join(noted["seal"]),
        reached=tuple(noted["reached"]),
        refused=tuple(noted["refused"]),
        fault="".join(noted["fault"]),
    )


def written_in_time(file: Path, logs: Path) -> bytes:
    """Return what a command that timed out had written to `file` before its interrupt. `logs` are the command's."""
    marker = logs / INTERRUPTED_FILE
    try:
        sizes = json.loads(marker.read_text())
    except (OSError, ValueError):
        # An unsealed command has tampered with its logs, or the disk is full.
        return b""
    if str(file) in sizes:
        return file.read_bytes()[: sizes[str(file)]]
    if file.stat().st_mtime_ns < marker.stat().st_mtime_ns:
        return file.read_bytes()
    return b""


class _Supervisor:
    """A running supervisor. Starting one takes longer than many commands do, so it is kept for the next."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._token = secrets.token_urlsafe(12)

    def start(self, process: Process) -> None:
        logs = process.logs
        logs.mkdir(parents=True, exist_ok=True)
        for name in (STATUS_FILE, INTERRUPTED_FILE, "stderr"):
            (logs / name).unlink(missing_ok=True)
        stdin = Path(os.devnull)
        if process.stdin is not None:
            stdin = logs / "stdin"
            stdin.write_bytes(process.stdin.encode(errors="replace"))
        streams = [logs / "stdout"]
        if process.split_stderr:
            streams.append(logs / "stderr")
        orders = {
            "argv": list(process.argv),
            "cwd": str(process.cwd),
            "env": {**process.env, "PWD": str(process.cwd)},
            "stdin": str(stdin),
            "logs": [str(stream) for stream in streams],
            "status": str(logs / STATUS_FILE),
            "interrupted": str(logs / INTERRUPTED_FILE),
            "watched": [str(folder) for folder in (logs, process.reports) if folder],
            "timeout": process.timeout,
            "limit": process.limit,
            "ends_at_limit": process.ends_at_limit,
            "grace": process.grace,
            "remover": list(process.remover),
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
        _, complaint = self.process.communicate()
        if self.process.returncode < 0:
            supervisor.kill_marked(self._token)
        return complaint.decode(errors="replace").strip()


_IDLE: list[_Supervisor] = []


def _idle_supervisor() -> _Supervisor | None:
    while True:
        try:
            watcher = _IDLE.pop()
        except IndexError:
            return None
        if watcher.process.poll() is None:
            return watcher
        watcher.close()


@atexit.register
def close_idle_supervisors() -> None:
    while watcher := _idle_supervisor():
        watcher.close()
