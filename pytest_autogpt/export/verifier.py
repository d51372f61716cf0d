"""Grades an exported task from what the recorder wrote.

It is copied into the export, so it stands alone and runs on Python 3.7.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

RUNNER_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg")
SHADOWS = ("pytest.py", "sitecustomize.py", "_autogpt_recorder.py")


def restore() -> None:
    """Remove the agent's conftests and settings, and put back the real fix's tests, for Harbor."""
    paths: list[Path] = []
    for name in RUNNER_FILES:
        paths += Path("/app").rglob(name)
    for name in SHADOWS:
        paths += Path("/app").glob(name)
        paths += Path("/app/src").glob(name)
    for path in paths:
        path.unlink()
    subprocess.run(["tar", "-xf", "/tests/protected.tar", "-C", "/app", "--no-same-owner"], check=True)


def outcomes(required_file: Path, results_file: Path) -> dict[str, bool]:
    """Return whether each required test passed, by the name that the export gives it."""
    required = json.loads(required_file.read_text())
    passed = _passed_tests(results_file)
    for function, cases in required["cases"].items():
        start_of_case = function[: -len("*]")]
        if sum(test.startswith(start_of_case) for test in passed) >= cases:
            passed.add(function)
    return {name: test in passed for name, test in required["tests"].items()}


def _passed_tests(results_file: Path) -> set[str]:
    if not results_file.exists():
        return set()
    events = defaultdict(list)
    for line in results_file.read_text().splitlines():
        record = json.loads(line)
        events[record.get("test", "")].append(record["event"])
    passed = set()
    for test, seen in events.items():
        if set(seen) - {"subtest_skipped"} != {"call", "teardown"}:
            continue
        skips = seen.count("subtest_skipped")
        if skips:
            passed.add(f"{test} ({skips} subtests skipped)")
        else:
            passed.add(test)
    return passed


def main(command: str, *paths: str) -> None:
    if command == "restore":
        restore()
        return
    results = outcomes(Path(paths[0]), Path(paths[1]))
    if command == "reward":
        print(int(all(results.values())))
        return
    for name, has_passed in results.items():
        if has_passed:
            print("PASSED", name)
        else:
            print("FAILED", name)


if __name__ == "__main__":
    main(*sys.argv[1:])
