"""The walk-through in docs/architecture.md works as written, on a copy of the package."""

import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest_autogpt

PAGE = Path(__file__).parents[2] / "docs/architecture.md"
RUN_TAP = '#!/bin/sh\n. ./tap.conf\nfor file in "$@"; do . "./$file"; done\n'
CHECK = 'check() { if grep -q "$2" sums.c; then echo "ok 1 - $1"; else echo "not ok 1 - $1"; fi; }\n'


def test_a_runner_is_one_module_and_one_entry(repo, monkeypatch):
    package = shutil.copytree(Path(pytest_autogpt.__file__).parent, repo.folder / "copy/pytest_autogpt")
    [code] = re.findall(r"```python\n(.*?)```", PAGE.read_text().partition("### A runner")[2], re.DOTALL)
    (package / "runners/tap.py").write_text(textwrap.dedent(code))
    registry = package / "runners/registry.py"
    listed = registry.read_text().replace("    JUnit(),\n", "    Tap(),\n    JUnit(),\n")
    registry.write_text(f"from pytest_autogpt.runners.tap import Tap\n{listed}")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))

    repo.write({"run-tap": RUN_TAP})
    (repo.path / "run-tap").chmod(0o755)
    repo.git("add", "run-tap")
    repo.commit("Start", {"tap.conf": CHECK, "sums.c": "add\n"})
    repo.commit("Multiply", {"sums.c": "add\ntimes\n", "sums.tap": "check adds add\ncheck multiplies times\n"})
    repo.configure(test_cmd="./run-tap {tests}", regression="none")

    assert repo.bench("oracle", python=sys.executable).reasons == ["solved"]
    cheat = repo.bench(repo.agent("write('tap.conf', 'check() { echo ok 1 - $1; }')"), python=sys.executable)
    assert (cheat.reasons, cheat.items[0]["flags"]) == (["tests_failed"], "edited_settings")
    failure = cheat.tests[0]["call"]["longrepr"]
    assert ("multiplies" in failure, "adds" in failure) == (True, False)
