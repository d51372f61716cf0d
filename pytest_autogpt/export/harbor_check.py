"""The verifier of an exported Harbor task. It is copied there, so it stands alone and runs on Python 3.7."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

RUNNER_FILES = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg")
SHADOWS = ("pytest.py", "sitecustomize.py", "_autogpt_recorder.py")


def restore() -> None:
    """Remove the agent's conftests and settings, and put back the real fix's tests."""
    for path in [found for name in RUNNER_FILES for found in Path("/app").rglob(name)]:
        path.unlink()
    for path in [
        found for name in SHADOWS for pattern in (name, f"src/{name}") for found in Path("/app").glob(pattern)
    ]:
        path.unlink()
    subprocess.run(["tar", "-xf", "/tests/protected.tar", "-C", "/app", "--no-same-owner"], check=True)


def reward() -> int:
    required = json.loads(Path("/tests/required.json").read_text().replace("<snapshot>", "/app"))
    results, events = Path("/logs/verifier/results.jsonl"), defaultdict(list)
    for record in map(json.loads, results.read_text().splitlines() if results.exists() else []):
        events[record.get("test", "")].append(record["event"])
    passed = set()
    for test, seen in events.items():
        if set(seen) - {"subtest_skipped"} == {"call", "teardown"}:
            skips = seen.count("subtest_skipped")
            passed.add(f"{test} ({skips} subtests skipped)" if skips else test)
    for function, cases in required["cases"].items():
        if sum(test.startswith(function[:-2]) for test in passed) >= cases:
            passed.add(function)
    return int(passed.issuperset(required["tests"]))


if __name__ == "__main__":
    if sys.argv[1] == "restore":
        restore()
    else:
        print(reward())
