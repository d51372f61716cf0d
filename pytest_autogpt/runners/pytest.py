"""The pytest runner, which reports through the plugin in ``recorder.py``."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners import settings
from pytest_autogpt.runners.base import Detail, starts_program
from pytest_autogpt.runners.python import OBSERVER_MODULE, RECORDER_MODULE, PythonRunner, install_observer

RECORDER_FILE = Path(__file__).with_name("recorder.py")

_TRACER_MODULE = "_autogpt_tracer"
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_PYPROJECT: settings.Keys = (
    ("tool", "pytest"),
    ("tool", "coverage"),
    ("project", "entry-points", "pytest11"),
    ("tool", "poetry", "plugins", "pytest11"),
    ("tool", "flit", "entrypoints", "pytest11"),
    ("tool", "setuptools", "dynamic", "entry-points"),
)
_INI_SECTION = re.compile(r"\[\s*(pytest|tool:pytest|coverage:\w+|options\.entry_points)\s*\]")
_START_UP_HOOK = re.compile(r"pytest11|\.pth\b|(site|user)customize")
_PYTEST_SETTINGS = re.compile(r"^\s*\[(tool[.:])?pytest(\.ini_options)?\]|^\s*pytest\.ini_options", re.MULTILINE)


def _merge_ini(theirs: str, real: str) -> str:
    def split(text: str) -> tuple[list[str], list[str]]:
        sections = re.split(r"^(?=\[)", "\n".join(text.splitlines()) + "\n", flags=re.MULTILINE)
        ours = [s for s in sections if _INI_SECTION.match(s) and (s[1:8] != "options" or "pytest11" in s)]
        return [section.strip() + "\n\n" for section in ours], [s for s in sections if s not in ours]

    (their_settings, rest), (real_settings, _) = split(theirs), split(real)
    if their_settings == real_settings:
        return theirs
    taken = {section.partition("\n")[0] for section in real_settings}
    return "".join([*(section for section in rest if section.partition("\n")[0] not in taken), *real_settings])


def _merge_setup_py(theirs: str, real: str) -> str:
    """Return `theirs`, unless it registers other plugins or start-up hooks than `real` does.

    Code cannot be merged, so in that case this raises ValueError and the file is put back whole.
    """

    def hooks(text: str) -> list[str]:
        return [text[found.start() : found.start() + 200].partition("]")[0] for found in _START_UP_HOOK.finditer(text)]

    if hooks(theirs) != hooks(real):
        raise ValueError("other hooks")
    return theirs


class Pytest(PythonRunner):
    """The runner for test commands that start pytest."""

    name = "pytest"
    own_files = (
        r"conftest(\..*|/.*)?|\.?pytest\.(ini|toml)|\.coveragerc|[^/]*\.pth|[^/]*\.(dist|egg)-info/.*|[^/]*\.egg/.*"
    )
    shared_files: Mapping[str, settings.Merger] = {
        "pyproject.toml": partial(settings.merge_toml, _PYPROJECT),
        "setup.cfg": _merge_ini,
        "tox.ini": _merge_ini,
        "setup.py": _merge_setup_py,
    }

    def recognises(self, test_cmd: str) -> bool:
        return starts_program(test_cmd, r"py\.?test")

    def prepare(self, snapshot: Snapshot, tree: Tree, report: Path) -> dict[str, str]:
        """Install the recorder through variables, so that it loads however the command reaches pytest."""
        shutil.copyfile(RECORDER_FILE, report.with_name(f"{RECORDER_MODULE}.py"))
        # pytest looks upwards for settings and conftests. This ends its search just above the snapshot.
        (snapshot.path.parent / "pytest.ini").write_text("[pytest]\n")
        options = ["-p", RECORDER_MODULE, *([] if self._has_settings(tree) else [f"--rootdir={snapshot.path}"])]
        before = {name: snapshot.env.get(name) for name in ("PYTHONPATH", "PYTEST_ADDOPTS")}
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(report.parent), before["PYTHONPATH"]])),
            "PYTEST_ADDOPTS": f"{shlex.join(options)} {before['PYTEST_ADDOPTS'] or ''}",
            "AUTOGPT_RECORDER": json.dumps({"results": str(report), "snapshot": str(snapshot.path), "restore": before}),
        }

    def adapt(self, detail: Detail, snapshot: Snapshot, report: Path, variables: Mapping[str, str]) -> dict[str, str]:
        if detail == "failures":
            return {}
        if detail == "reads":
            options = f"-p {OBSERVER_MODULE} {variables['PYTEST_ADDOPTS']}"
            return install_observer(snapshot, report) | {"PYTEST_ADDOPTS": options}
        if detail == "outcomes":
            # pytest's own tracebacks parse every file on the way, anew for each failure.
            return {"PYTEST_ADDOPTS": f"{variables['PYTEST_ADDOPTS']} --tb=native"}
        shutil.copyfile(RECORDER_FILE.with_name("tracer.py"), report.with_name(f"{_TRACER_MODULE}.py"))
        options = f"-p {_TRACER_MODULE} {variables['PYTEST_ADDOPTS']}"
        return {"AUTOGPT_TRACER": str(snapshot.path), "PYTEST_ADDOPTS": options}

    def detect(self, root: Path) -> tuple[str, str] | None:
        return (Bench.test_cmd, Bench.setup_cmd) if any((root / name).exists() for name in _PROJECT_FILES) else None

    def _has_settings(self, tree: Tree) -> bool:
        """Return whether pytest will find its root folder inside `tree`."""
        at_top = {path: found[1] for path in tree if (found := re.fullmatch(r"(?:tests?/)?([^/]+)", path))}
        return any(
            re.fullmatch(r"\.?pytest\.(ini|toml)", name)
            or (name in self.shared_files and _PYTEST_SETTINGS.search(tree[path].text))
            for path, name in at_top.items()
        )
