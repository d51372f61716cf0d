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
        parts = re.split(r"^\s+(?:Running (?:unittests )?|Doc-tests )(\S+).*$", report, flags=re.MULTILINE)
        for binary, output in zip(parts[1::2], parts[2::2], strict=True):
            for event in (each for each in json_lines(output) if each.get("type") == "test"):
                # A doctest is named by its line, which any edit above it moves.
                test = f"{binary}::" + re.sub(r" \(line \d+\)", "", event["name"])
                if outcome := _OUTCOMES.get(event["event"]):
                    results.add(test, outcome, event.get("stdout", "").strip())
        return results

    def command(self, test_cmd: str) -> str:
        """With ``--quiet`` it would not name the test binaries, and without ``--workspace`` not find a member's."""
        is_chosen = re.search(r"\s(-p|--package|--workspace|--all\b(?!-))", test_cmd)
        loud = re.sub(r"\s(-q|--quiet)(?=\s|$)", "", test_cmd)
        return loud if is_chosen else re.sub(r"cargo\s+(\+\S+\s+)?test\b", r"\g<0> --workspace", loud)

    def file_of(self, test: str) -> str:
        binary, _, name = test.partition("::")
        return doctest[1] if (doctest := re.match(r"(\S+\.rs) - ", name)) else binary

    def options(self, files: Sequence[str], report: Path) -> list[str]:
        names = {re.sub(r"(^|.*/)tests/|(/main)?\.rs$", "", path) for path in files}
        return ["--no-fail-fast", "--color=never", *(f"--test={name}" for name in sorted(names))]

    def paths(self, files: Sequence[str]) -> list[str]:
        """The options have selected the files, so only libtest's own arguments follow."""
        return ["--", "-Zunstable-options", "--format=json"]

    def prepare(self, snapshot: Snapshot, tree: Tree, report: Path) -> dict[str, str]:
        # libtest gives its JSON for any value. The compiler takes this one for a crate's name, and stays stable.
        return {"RUSTC_BOOTSTRAP": "only_for_libtest"}

    def detect(self, root: Path) -> tuple[str, str] | None:
        return ("cargo test {tests}", "cargo fetch") if (root / "Cargo.toml").exists() else None
