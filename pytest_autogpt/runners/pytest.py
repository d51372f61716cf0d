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
_BEFORE_A_SECTION = re.compile(r"^(?=\[)", re.MULTILINE)
_PYTEST_SETTINGS = re.compile(r"^\s*\[(tool[.:])?pytest(\.ini_options)?\]|^\s*pytest\.ini_options", re.MULTILINE)


def _merge_ini(theirs: str, real: str) -> str:
    their_settings, their_rest = _split_ini(theirs)
    real_settings, _ = _split_ini(real)
    if their_settings == real_settings:
        return theirs
    real_headings = set(map(_heading, real_settings))
    kept = [section for section in their_rest if _heading(section) not in real_headings]
    return "".join([*kept, *real_settings])


def _split_ini(text: str) -> tuple[list[str], list[str]]:
    """Return the sections that hold the runner's settings, and the other sections."""
    runner_sections = []
    other_sections = []
    normalised = "\n".join(text.splitlines()) + "\n"
    for section in _BEFORE_A_SECTION.split(normalised):
        if _is_runner_section(section):
            runner_sections.append(section.strip() + "\n\n")
        else:
            other_sections.append(section)
    return runner_sections, other_sections


def _is_runner_section(section: str) -> bool:
    if not _INI_SECTION.match(section):
        return False
    if section.startswith("[options"):
        return "pytest11" in section
    return True


def _heading(section: str) -> str:
    return section.partition("\n")[0]


def _merge_setup_py(theirs: str, real: str) -> str:
    """Return `theirs`, unless it registers other plugins or start-up hooks than `real` does.

    Code cannot be merged, so in that case this raises ValueError and the file is put back whole.
    """
    if _start_up_hooks(theirs) != _start_up_hooks(real):
        raise ValueError("other hooks")
    return theirs


def _start_up_hooks(code: str) -> list[str]:
    """Return the text of each hook that `code` registers, up to the end of its list."""
    hooks = []
    for match in _START_UP_HOOK.finditer(code):
        text = code[match.start() : match.start() + 200]
        hooks.append(text.partition("]")[0])
    return hooks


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
        options = ["-p", RECORDER_MODULE]
        if not self._has_settings(tree):
            options.append(f"--rootdir={snapshot.path}")
        before = {name: snapshot.env.get(name) for name in ("PYTHONPATH", "PYTEST_ADDOPTS")}
        orders = {"results": str(report), "snapshot": str(snapshot.path), "restore": before}
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(report.parent), before["PYTHONPATH"]])),
            "PYTEST_ADDOPTS": f"{shlex.join(options)} {before['PYTEST_ADDOPTS'] or ''}",
            "AUTOGPT_RECORDER": json.dumps(orders),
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
        if any((root / name).exists() for name in _PROJECT_FILES):
            return Bench.test_cmd, Bench.setup_cmd
        return None

    def _has_settings(self, tree: Tree) -> bool:
        """Return whether pytest will find its root folder inside `tree`."""
        for path, file in tree.items():
            folder, _, name = path.rpartition("/")
            if folder not in ("", "test", "tests"):
                continue
            if name in ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"):
                return True
            if name in self.shared_files and _PYTEST_SETTINGS.search(file.text):
                return True
        return False
