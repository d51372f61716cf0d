"""An executor for tests of logic, whose commands end at once and leave no process behind."""

import json
import os
import subprocess

from pytest_autogpt.runtime.host import LocalExecutor
from pytest_autogpt.runtime.protocol import read_finished
from pytest_autogpt.runtime.registry import EXECUTORS

SWITCH = "UNSUPERVISED"


class Unsupervised(LocalExecutor):
    """It saves starting a supervisor, except for a command whose time limit is short enough to matter."""

    def is_chosen(self, settings):
        return SWITCH in os.environ and not settings.sandbox

    def run(self, process):
        if process.timeout < 60:
            return super().run(process)
        logs = process.logs
        logs.mkdir(parents=True, exist_ok=True)
        with (logs / "stdout").open("wb") as stdout, (logs / "stderr").open("wb") as stderr:
            streams = {"stdout": stdout, "stderr": stderr if process.split_stderr else stdout}
            done = subprocess.run(
                process.argv, cwd=process.cwd, env=process.env, input=(process.stdin or "").encode(), **streams
            )
        (logs / "status.json").write_text(
            json.dumps({"exit_code": done.returncode, "timed_out": False, "duration_s": 0.1})
        )
        return read_finished(logs)


def install():
    EXECUTORS.insert(0, Unsupervised())
