"""A runtime for tests of logic, whose commands end at once and leave no process behind."""

import json
import os
import subprocess

from pytest_autogpt.runtime.host import HostRuntime
from pytest_autogpt.runtime.registry import RUNTIMES
from pytest_autogpt.runtime.supervised import STATUS_FILE, read_finished

SWITCH = "UNSUPERVISED"


class Unsupervised(HostRuntime):
    """It saves starting a supervisor, except for a command whose time limit is short enough to matter."""

    @staticmethod
    def is_chosen(config):
        return SWITCH in os.environ and config.bench.runtime == "host"

    def run(self, process):
        if process.timeout < 60 or process.is_always_sealed:
            return super().run(process)
        logs = process.logs
        logs.mkdir(parents=True, exist_ok=True)
        with (logs / "stdout").open("wb") as stdout, (logs / "stderr").open("wb") as stderr:
            done = subprocess.run(
                process.argv,
                cwd=process.cwd,
                env=self.variables_of(process),
                input=(process.stdin or "").encode(),
                stdout=stdout,
                stderr=stderr if process.split_stderr else stdout,
            )
        status = {"exit_code": done.returncode, "timed_out": False, "duration_s": 0.1}
        (logs / STATUS_FILE).write_text(json.dumps(status))
        return read_finished(logs)


def install():
    RUNTIMES.insert(0, Unsupervised)
