"""``cargo test``."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners import settings
from pytest_autogpt.runners.base import TestRunner, starts_program
from pytest_autogpt.runners.results import Results

_MANIFEST: settings.Keys = (("test",), ("dev-dependencies",), ("package", "autotests"), ("patch",), ("profile", "test"))
_OUTCOMES: dict[str, Literal["passed", "failed", "skipped"]] = {
    "ok": "passed",
    "failed": "failed",
    "ignored": "skipped",
}
_START_OF_A_BINARY = re.compile(r"^\s+(?:Running (?:unittests )?|Doc-tests )(\S+).*$", re.MULTILINE)
_DOCTEST_LINE = re.compile(r" \(line \d+\)")
_DOCTEST_FILE = re.compile(r"(\S+\.rs) - ")
_CARGO_TEST = re.compile(r"cargo\s+(\+\S+\s+)?test\b")
_PACKAGE_OPTION = re.compile(r"\s(-p|--package|--workspace|--all\b(?!-))")
_QUIET_OPTION = re.compile(r"\s(-q|--quiet)(?=\s|$)")
_AROUND_A_TARGETS_NAME = re.compile(r"(^|.*/)tests/|(/main)?\.rs$")


class Cargo(TestRunner):
    name = "cargo"
    test_files = r"tests/([^/]+|[^/]+/main)\.rs"
    code_files = r"\.rs$"
    own_files = r"\.cargo(/.*)?|rust-toolchain(\.toml)?"
    shared_files: Mapping[str, settings.Merger] = {"Cargo.toml": partial(settings.merge_toml, _MANIFEST)}
    downloads = True
    reports_on_stdout = True

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, r"cargo\s+(\+\S+\s+)?((-q|--quiet)\s+)?test")

    def read(self, report: str) -> Results:
        """Parse libtest's JSON, which comes between the lines in which cargo names each test binary."""
        results = Results()
        parts = _START_OF_A_BINARY.split(report)
        binaries = parts[1::2]
        outputs = parts[2::2]
        for binary, output in zip(binaries, outputs, strict=True):
            for event in json_lines(output):
                if event.get("type") != "test":
                    continue
                # A doctest is named by its line, which any edit above it moves.
                name = _DOCTEST_LINE.sub("", event["name"])
                if outcome := _OUTCOMES.get(event["event"]):
                    results.add(f"{binary}::{name}", outcome, event.get("stdout", "").strip())
        return results

    def command(self, test_cmd: str) -> str:
        """With ``--quiet`` it would not name the test binaries, and without ``--workspace`` not find a member's."""
        command = _QUIET_OPTION.sub("", test_cmd)
        if _PACKAGE_OPTION.search(test_cmd):
            return command
        return _CARGO_TEST.sub(r"\g<0> --workspace", command)

    def file_of(self, test: str) -> str:
        binary, _, name = test.partition("::")
        if doctest := _DOCTEST_FILE.match(name):
            return doctest[1]
        return binary

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        names = {_AROUND_A_TARGETS_NAME.sub("", path) for path in files}
        return ["--no-fail-fast", "--color=never", *(f"--test={name}" for name in sorted(names))]

    def paths(self, files: Sequence[str]) -> list[str]:
        """The options have selected the files, so only libtest's own arguments follow."""
        return ["--", "-Zunstable-options", "--format=json"]

    def prepare(self, snapshot: Snapshot, tree: Tree, report: Path) -> dict[str, str]:
        # libtest gives its JSON for any value. The compiler takes this one for a crate's name, and stays stable.
        return {"RUSTC_BOOTSTRAP": "only_for_libtest"}

    def detect(self, root: Path) -> tuple[str, str] | None:
        if not (root / "Cargo.toml").exists():
            return None
        return "cargo test {tests}", "cargo fetch"
