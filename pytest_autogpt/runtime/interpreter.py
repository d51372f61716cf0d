"""Finding out what a Python environment holds, by running its interpreter."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.trees import dig
from pytest_autogpt.runtime.toolchains import needed_by_program

# Runs on every Python from 3.7.
PROBE = """\
import sys
paths = sys.path[1:] if sys.path[0] == "" else sys.path[:]
import json, os
stdlib = os.path.dirname(os.__file__)
print(json.dumps({
    "binary": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "prefix": sys.prefix,
    "is_virtual": os.path.exists(os.path.join(sys.prefix, "pyvenv.cfg")),
    "version": "%d.%d.%d" % sys.version_info[:3],
    "lib_name": os.path.basename(stdlib),
    "paths": [os.path.realpath(p) for p in paths if os.path.isdir(p) and p != stdlib and "lib-dynload" not in p],
}))
"""


@dataclass(frozen=True, kw_only=True)
class Interpreter:
    """A Python environment, as its interpreter describes it."""

    binary: str
    prefix: str
    is_virtual: bool
    version: str
    lib_name: str
    paths: list[str]
    """The folders that it imports from, apart from the standard library."""
    needs: list[str]
    """What of this machine a sealed command must read to run it."""
    outline: str = ""
    """If `paths` are in an image, the folder of this machine that has their names and their metadata."""

    def on_disk(self, path: Path) -> Path:
        """Return where this machine has what lies in one of `paths`."""
        if self.outline:
            return Path(self.outline, path.relative_to("/"))
        return path

    def fingerprint(self) -> str:
        """Return a digest that changes when a package is installed, upgraded or removed."""
        names = []
        for path in self.paths:
            names += [name for name in os.listdir(self.on_disk(Path(path))) if name.endswith(".dist-info")]
        return digest([self.version, sorted(names)])

    @cached_property
    def scripts(self) -> dict[str, str]:
        return console_scripts([str(self.on_disk(Path(path))) for path in self.paths])

    @cached_property
    def editable_projects(self) -> list[Path]:
        """The folders of this machine that its editable installs are in, which an import hook may lead to."""
        if self.outline:
            return []
        folders = []
        for path in self.paths:
            for record in Path(path).glob("*.dist-info/direct_url.json"):
                with contextlib.suppress(ValueError):
                    source = json.loads(record.read_bytes())
                    if dig(source, "dir_info", "editable"):
                        folders.append(Path(unquote(urlsplit(source["url"]).path)))
        return folders


def console_scripts(paths: list[str]) -> dict[str, str]:
    scripts = {}
    for distribution in reversed(list(distributions(path=paths))):
        for entry in distribution.entry_points.select(group="console_scripts"):
            scripts[entry.name] = entry.value
    return scripts


@cache
def probe(python: Path, pythonpath: str = "") -> Interpreter:
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    if pythonpath:
        env["PYTHONPATH"] = pythonpath
    if not python.exists():
        raise SetupError(f"{python} is gone. Repair that environment.")
    done = subprocess.run([python, "-c", PROBE], cwd="/", env=env, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"{python} does not start. Repair that environment.", done.stderr)
    facts = json.loads(done.stdout.splitlines()[-1])
    needs = [facts["prefix"], *map(str, needed_by_program(Path(facts["binary"])))]
    if facts["is_virtual"]:
        # It is a link, and the links on the way to the binary must be there too.
        needs.append(f"{facts['prefix']}/bin/python")
    return Interpreter(**facts, needs=needs)


def own_python() -> tuple[Path, ...]:
    """Return what a confined command must read to run on this interpreter, with this package."""
    return Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]


def current_interpreter(repository: Path) -> Interpreter:
    """Return the environment that the user runs the project's tests in."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    pythonpath = os.pathsep.join(os.path.abspath(entry) for entry in entries if entry)
    return probe(_users_python(repository), pythonpath)


def _users_python(repository: Path) -> Path:
    if _is_installed_as_tool():
        # We have an environment of our own, with none of the project's dependencies.
        venvs = [os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"), repository / ".venv"]
        for venv in venvs:
            if venv and Path(venv, "bin/python").exists():
                return Path(venv, "bin/python")
    return Path(sys.executable)


def _is_installed_as_tool() -> bool:
    markers = ("uv-receipt.toml", "pipx_metadata.json")
    return any(Path(sys.prefix, marker).exists() for marker in markers)
