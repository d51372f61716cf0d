"""``services_cmd``: what the tests need beside them, such as a database. Each worker starts its own."""

import contextlib
import re
import time
import weakref
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Executor, Process, read_finished
from pytest_autogpt.runtime.variables import clean_variables, without_credentials

START_TIMEOUT_S, STOP_TIMEOUT_S = 600, 30

# The shell stays, so that the command's own `trap ... EXIT` runs when the worker ends.
_SCRIPT = """\
trap 'exit 143' TERM
eval "$1"
echo $? > "$2"
while :; do sleep 3600 & wait $!; done
"""


class Services:
    """The command is run when its variables are first asked for. What it starts lives until `stop`."""

    def __init__(self, command: str, repository: Path, executor: Executor, key_variable: str) -> None:
        self._command, self._repository, self._executor, self._key = command, repository, executor, key_variable
        self.folders: tuple[Path, ...] = ()
        """The services' temporary folder, where tests may have to reach a socket."""
        self._result: dict[str, str] | AutogptError | None = None if command.strip() else {}
        self._running = contextlib.ExitStack()
        self.stop = weakref.finalize(self, self._running.close)

    def variables(self) -> dict[str, str]:
        if self._result is None:
            try:
                self._result = self._start()
            except AutogptError as error:
                self._result = error
                self.stop()
        if isinstance(self._result, AutogptError):
            raise self._result
        return self._result

    def _start(self) -> dict[str, str]:
        workspace = self._running.enter_context(Workspace.create())
        file, status, logs = (workspace.root / name for name in ("variables", "status", "logs"))
        file.touch()
        self.folders = (workspace.tmp,)
        process = Process(
            argv=["/bin/sh", "-c", _SCRIPT, "services_cmd", self._command, str(status)],
            cwd=self._repository if self._repository.is_dir() else workspace.code,
            env=without_credentials(clean_variables(), self._key)
            | {"AUTOGPT_ENV": str(file), "TMPDIR": str(workspace.tmp)},
            logs=logs,
            timeout=1e9,
            grace=STOP_TIMEOUT_S,
        )
        self._running.enter_context(self._executor.in_background(process))
        deadline = time.monotonic() + START_TIMEOUT_S
        while not (code := status.read_text().strip() if status.exists() else "") and not read_finished(logs):
            if time.monotonic() > deadline:
                raise AutogptError(
                    f"services_cmd has not returned after {START_TIMEOUT_S} seconds. Start services in the background."
                )
            time.sleep(0.02)
        if code != "0":
            time.sleep(0.1)  # For the supervisor to copy its last words.
            cause = decisive_line((logs / "stdout").read_text(errors="replace"))
            what = f"failed: {cause}" if code else f"ended its shell, and with that its services ({cause})"
            raise AutogptError(
                f"services_cmd {what}. Mend it in .autogpt/config.toml; it must return 0, without `exit`."
            )
        return dict(re.findall(r"^(?:export )?(\w+)=(.*)$", file.read_text("utf-8", "replace"), re.MULTILINE))
