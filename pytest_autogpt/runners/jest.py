"""Jest."""

from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.runners.node import NodeRunner


class Jest(NodeRunner):
    name = "jest"

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        options = ["--json", f"--outputFile={report}", "--ci", "--bail=0"]
        if files:
            options.append("--runTestsByPath")
        return options
