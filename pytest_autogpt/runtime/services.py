"""``services_cmd``: what the tests need beside them, such as a database. Each worker starts its own."""

import contextlib
import re
import time
import weakref
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Process, Runtime
from pytest_autogpt.runtime.supervised import read_finished

START_TIMEOUT_S = 600
STOP_TIMEOUT_S = 30

# The shell stays, so that the command's own `trap ... EXIT` runs when the worker ends.
_SCRIPT = """\
trap 'exit 143' TERM
eval "$1"
echo $? > "$2"
while :; do sleep 3600 & wait $!; done
"""
_ASSIGNMENT = re.compile(r"^(?:export )?(\w+)=(.*)$", re.MULTILINE)


class Services:
    def __init__(self, command: str, runtime: Runtime) -> None:
        self._command = command.strip()
        self._runtime = runtime
        self._variables: dict[str, str] | None = None
        self._error: AutogptError | None = None
        self._running = contextlib.ExitStack()
        self.stop = weakref.finalize(self, self._running.close)
        self.folders: tuple[Path, ...] = ()
        """The services' temporary folder, where tests may have to reach a socket."""

    def start(self) -> dict[str, str]:
        """Run the command, unless it has run, and return the variables that it set. Its services live until `stop`."""
        if not self._command:
            return {}
        if self._error:
            raise self._error
        if self._variables is None:
            try:
                self._variables = self._run_command()
            except AutogptError as error:
                self._error = error
                self.stop()
                raise
        return self._variables

    def _run_command(self) -> dict[str, str]:
        workspace = self._running.enter_context(Workspace.create())
        variables_file = workspace.root / "variables"
        status_file = workspace.root / "status"
        logs = workspace.root / "logs"
        variables_file.touch()
        status_file.touch()
        self.folders = (workspace.tmp,)
        folder = self._runtime.repository.root
        if not folder.is_dir():
            # A worker on another host has no clone.
            folder = workspace.code
        process = Process(
            purpose="service",
            argv=["/bin/sh", "-c", _SCRIPT, "services_cmd", self._command, str(status_file)],
            cwd=folder,
            env=self._runtime.variables() | {"AUTOGPT_ENV": str(variables_file), "TMPDIR": str(workspace.tmp)},
            logs=logs,
            timeout=1e9,
            grace=STOP_TIMEOUT_S,
        )
        self._running.enter_context(self._runtime.in_background(process))
        status = _wait_for_status(status_file, logs)
        if status != "0":
            raise _failure(status, logs)
        return dict(_ASSIGNMENT.findall(variables_file.read_text("utf-8", "replace")))


def _wait_for_status(status_file: Path, logs: Path) -> str:
    """Return the command's exit status, or "" if it ended its shell."""
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline:
        status = status_file.read_text().strip()
        if status or read_finished(logs):
            return status
        time.sleep(0.02)
    raise AutogptError(
        f"services_cmd has not returned after {START_TIMEOUT_S} seconds. Start services in the background."
    )


def _failure(status: str, logs: Path) -> AutogptError:
    time.sleep(0.1)  # For the supervisor to copy its last words.
    cause = decisive_line((logs / "stdout").read_text(errors="replace"))
    problem = f"failed: {cause}"
    if not status:
        problem = f"ended its shell, and with that its services ({cause})"
    return AutogptError(f"services_cmd {problem}. Fix it in .autogpt/config.toml; it must return 0, without `exit`.")
