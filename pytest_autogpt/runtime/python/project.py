"""Building the project, for what a bare checkout lacks: metadata, generated files and extension modules.

A wheel is built because every backend of every age can make one. The code itself is never installed.
"""

import hashlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.core.errors import OfflineError, SetupError
from pytest_autogpt.core.files import is_real_file, write_whole
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.trees import File, Tree, text_of
from pytest_autogpt.core.workspace import cache_root
from pytest_autogpt.runtime.python.thin import ThinEnvironment
from pytest_autogpt.runtime.python.uv import Uv

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "hatch_build.py", "pdm_build.py", "build.py")
_VERSION_VARIABLES = (
    "PBR_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)


def is_buildable(tree: Tree) -> bool:
    if "setup.py" in tree:
        return True
    pyproject = text_of(tree, "pyproject.toml")
    return bool(re.search(r"^\[(project|build-system|tool\.poetry)\]", pyproject, re.MULTILINE))


@dataclass(frozen=True, kw_only=True)
class ProjectBuilder:
    """Builds the project at one commit, and adds to a snapshot the files that only a build makes."""

    commit: str
    find_version: Callable[[], str]
    """A function that finds the version. It is called only for a build, because it is slow in a long history."""
    roots: Sequence[str]
    dates: Sequence[str]
    """The dates at which to resolve the build's own dependencies. The first that works is used."""

    def products(self, tree: Tree, code: Path, python: Path, uv: Uv, *, is_trusted: bool = True) -> Tree:
        """Return the files of the project's wheel that `tree` lacks. `tree` must be checked out at `code`.

        Only what a trusted tree builds is kept for other snapshots.
        """
        inputs = [hashlib.sha256(text_of(tree, name).encode()).hexdigest() for name in _BUILD_FILES]
        cached = cache_root() / "builds" / f"{digest([self.commit, self.find_version(), inputs])}.json"
        if cached.exists():
            return from_json(cached.read_text(), Tree)
        products = {}
        with zipfile.ZipFile(self._build(code, python, uv)) as wheel:
            for name in wheel.namelist():
                if _is_wanted(name) and not self._is_in_tree(name, tree):
                    products[name] = File(_without_description(name, wheel.read(name)))
        # Anything but metadata may be made from the source: it would be stale, or hold the answer.
        if is_trusted and all(re.search(r"\.dist-info/|version[^/]*$", name) for name in products):
            write_whole(cached, to_json(products).encode())
        return products

    def install(self, products: Tree, code: Path, thin: ThinEnvironment) -> None:
        for name, file in products.items():
            package = name.partition("/")[0]
            home = self._root_holding(package, code) or thin.site
            target = home / name
            if not target.exists() and target.resolve().is_relative_to(home):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(file.data)
        thin.add_project_scripts()

    def _is_in_tree(self, name: str, tree: Tree) -> bool:
        return any(str(Path(root, name)) in tree for root in self.roots)

    def _root_holding(self, package: str, code: Path) -> Path | None:
        for root in self.roots:
            if (code / root / package).is_dir():
                return code / root
        return None

    def _build(self, code: Path, python: Path, uv: Uv) -> Path:
        version_variables = dict.fromkeys(_VERSION_VARIABLES, self.find_version())
        errors = []
        for as_of in self.dates:
            # In a copy, so that the agent does not find a second, stale source tree under build/.
            scratch = Path(tempfile.mkdtemp(dir=uv.scratch))
            copy = scratch / "project"
            out = scratch / "wheel"
            versioned = replace(uv, scratch=scratch, variables={**uv.variables, **version_variables})
            shutil.copytree(code, copy, symlinks=True)
            Git(copy, isolated=True).run("tag", f"v{self.find_version()}")
            try:
                options = ["--wheel", "--no-sources", f"--python={python}", f"--out-dir={out}"]
                if as_of:
                    options.append(f"--exclude-newer={as_of}")
                # A project's own uv settings may insist on the uv of their day.
                (copy / "uv.toml").unlink(missing_ok=True)
                (copy / "uv.toml").write_text("")
                versioned.run("build", *options, copy)
                for wheel in filter(is_real_file, out.glob("*.whl")):
                    return wheel
                raise SetupError("the build made no wheel")
            except OfflineError:
                raise
            except SetupError as error:
                errors.append(error)
        raise errors[0]


def _is_wanted(name: str) -> bool:
    unsafe = name.startswith("/") or ".." in name.split("/")
    return not unsafe and not re.search(r"/$|\.pth$|\.pyc$|^[^/]*\.data/|\.dist-info/RECORD$", name)


def _without_description(name: str, data: bytes) -> bytes:
    """Remove the long description from METADATA. It often ends with the changelog, which describes the fix."""
    if not name.endswith(".dist-info/METADATA"):
        return data
    headers = data.partition(b"\n\n")[0]
    return headers + b"\n"
