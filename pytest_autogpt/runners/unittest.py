"""unittest, which reports through ``unittest_recorder.py``."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.base import Detail
from pytest_autogpt.runners.pytest import Pytest
from pytest_autogpt.runners.python import PythonRunner, install_observer

_RUNS_UNITTEST = re.compile(r"\s-m\s*unittest\s")


class Unittest(PythonRunner):
    """pytest can run these tests too, so a first config names this runner only through its subclasses."""

    name = "unittest"
    own_files = Pytest.own_files
    needs_tests_argument = True

    def recognises(self, test_cmd: str) -> bool:
        return bool(_RUNS_UNITTEST.search(test_cmd))

    def prepare(self, snapshot: Snapshot, tree: Tree, report: Path) -> dict[str, str]:
        shutil.copyfile(Path(__file__).with_name("unittest_recorder.py"), report.with_name("sitecustomize.py"))
        python_path = [str(report.parent)]
        if snapshots_path := snapshot.env.get("PYTHONPATH"):
            python_path.append(snapshots_path)
        return {
            "PYTHONPATH": os.pathsep.join(python_path),
            "AUTOGPT_UNITTEST": json.dumps({"results": str(report), "snapshot": str(snapshot.path)}),
        }

    def adapt(self, detail: Detail, snapshot: Snapshot, report: Path, variables: Mapping[str, str]) -> dict[str, str]:
        if detail == "reads":
            return install_observer(snapshot, report)
        return {}

    def paths(self, files: Sequence[str]) -> list[str]:
        return [path.removeprefix("src/").removesuffix(".py").replace("/", ".") for path in files]
