"""vitest."""

import re
from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.execution.executor import Finished
from pytest_autogpt.execution.logs import without_colour
from pytest_autogpt.runners.node import NodeRunner
from pytest_autogpt.runners.results import Results

_UNHANDLED = re.compile(r"\u23af (Unhandled Rejection|Uncaught Exception|Unhandled Error) \u23af+\s+(.*)")


class Vitest(NodeRunner):
    name = "vitest"
    subcommand = "run"

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        return ["--reporter=json", "--reporter=default", f"--outputFile={report}"]

    def results(self, done: Finished, report: str) -> Results:
        results = self.read(report)
        # Its JSON says nothing of these, though they fail the run.
        if done.exit_code and (found := _UNHANDLED.search(without_colour(done.output))):
            results.stray_error = f"{found[1]}: {found[2]}"
        return results
