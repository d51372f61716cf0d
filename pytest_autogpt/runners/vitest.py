"""vitest."""

from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.runners.node import NodeRunner


class Vitest(NodeRunner):
    name = "vitest"
    subcommand = "run"

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        return ["--reporter=json", "--reporter=default", f"--outputFile={report}"]
