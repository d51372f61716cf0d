"""``go test``."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.runners.base import TestRunner, starts_program
from pytest_autogpt.runners.results import OUTPUT_LIMIT, Results

_MODULE_NAME = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)


class Go(TestRunner):
    name = "go"
    test_files = r"[^/]*_test\.go"
    code_files = r"_test\.go$"
    own_files = r"go\.(mod|sum|work|work\.sum)|vendor/.*"
    downloads = True
    reports_on_stdout = True

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, r"go\s+test")

    def read(self, report: str) -> Results:
        results = Results()
        printed: dict[str, str] = defaultdict(str)
        for event in json_lines(report):
            if "Test" not in event:
                continue
            test = f"{event.get('Package')}::{event['Test']}"
            action = event.get("Action")
            if action == "output" and not event["Output"].lstrip().startswith(("===", "---")):
                printed[test] = (printed[test] + event["Output"])[:OUTPUT_LIMIT]
            elif action == "pass":
                results.passed.add(test)
            elif action == "fail":
                results.failed[test] = printed[test].strip()
            elif action == "skip":
                results.skipped[test] = printed[test].strip()
        return results

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        # vet stops the tests over style, and its rules are newer than most commits.
        return ["-json", "-count=1", "-vet=off"]

    def paths(self, files: Sequence[str]) -> list[str]:
        return sorted({f"./{posixpath.dirname(path)}" for path in files}) or ["./..."]

    def detect(self, root: Path) -> tuple[str, str] | None:
        if not (root / "go.mod").exists():
            return None
        # Commits from before Go modules have no go.mod, and get one under today's name.
        module = _MODULE_NAME.search((root / "go.mod").read_text(errors="replace"))
        name = shlex.quote(module[1]) if module else "project"
        setup_cmd = f"if [ -f go.mod ]; then go mod download; else go mod init {name} && go mod tidy; fi"
        return "go test {tests}", setup_cmd
