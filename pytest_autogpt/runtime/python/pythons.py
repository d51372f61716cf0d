"""Choosing a Python that suits a commit, among those at hand or that uv can get."""

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pytest_autogpt.core.errors import OfflineError, SetupError
from pytest_autogpt.core.trees import Tree, text_of
from pytest_autogpt.runtime.python.uv import Uv

OLDEST = 7
WAIT_FOR_WHEELS = timedelta(days=60)


def _newest_on(day: date) -> int:
    """Return the newest minor version of Python 3 on `day`. Python 3.N comes out in October of 2011 + N."""
    minor = day.year - 2011
    if day.month < 10:
        minor -= 1
    return max(OLDEST, minor)


def preferred_minors(tree: Tree, day: date, message: str) -> list[int]:
    """Return the minor versions of Python 3 that this commit allows, the likeliest to run it first."""
    packaging = "\n".join(text_of(tree, name) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    declared = re.findall(r"Programming Language :: Python :: 3\.(\d+)", packaging)
    newest_declared = max(map(int, declared), default=99)
    of_its_day = min(_newest_on(day - WAIT_FOR_WHEELS), newest_declared)
    # A fix for one version of Python fails only there.
    upcoming = _newest_on(day) + 1
    named_newer = {minor for minor in _minors_named_in(message) if of_its_day < minor <= upcoming}

    def rank(minor: int) -> tuple[bool, int, int]:
        return minor not in named_newer, abs(minor - of_its_day), minor

    return sorted(_allowed_minors(packaging), key=rank)


def _allowed_minors(packaging: str) -> list[int]:
    allowed = _required_python(packaging)
    minors = []
    for minor in range(OLDEST, _newest_on(date.today()) + 1):
        if any(allowed.filter([f"3.{minor}.0", f"3.{minor}.99"])):
            minors.append(minor)
    return minors


def _required_python(packaging: str) -> SpecifierSet:
    required = re.search(r"""(?:requires-python|python_requires)\s*=\s*["']?([<>=!~][^"'\n]*)""", packaging)
    if not required:
        return SpecifierSet()
    try:
        return SpecifierSet(required[1])
    except InvalidSpecifier:
        return SpecifierSet()


def _minors_named_in(message: str) -> set[int]:
    minors = re.findall(r"\b(?:python ?3\.|py3\.?|3\.(?=1\d\b))(\d\d?)\b", message, re.IGNORECASE)
    return {int(minor) for minor in minors}


class Pythons:
    """Finds or downloads interpreters, and remembers the results, because each search starts every interpreter."""

    def __init__(self) -> None:
        self._installed: dict[str, Path] | None = None
        self._can_download = True
        self._unobtainable: set[str] = set()

    def find(self, version: str, uv: Uv) -> Path | None:
        if self._installed is None:
            self._installed = _installed(uv)
        is_settled = version in self._installed or version in self._unobtainable
        if not is_settled and self._can_download:
            try:
                once = replace(uv, variables={"UV_HTTP_RETRIES": "0"})
                once.run("python", "install", "--no-bin", "--install-dir", uv.runtime.cache() / "pythons", version)
                self._installed = _installed(uv)
            except OfflineError:
                self._can_download = False
            except SetupError:
                self._unobtainable.add(version)
        return self._installed.get(version)


def _installed(uv: Uv) -> dict[str, Path]:
    # A version manager's shims fail for the versions that are not active, so look behind them.
    entries = uv.runtime.variables().get("PATH", "").split(os.pathsep)
    path = [entry for entry in entries if not entry.endswith("/shims")]
    search = replace(uv, variables={"PATH": os.pathsep.join([*_managed_folders(uv.runtime.cache()), *path])})
    rows = json.loads(search.run("python", "list", "--only-installed", "--output-format=json"))
    pythons = {}
    for row in reversed(rows):
        if row["implementation"] == "cpython" and row["variant"] == "default":
            version = "{major}.{minor}".format(**row["version_parts"])
            pythons[version] = Path(row["path"])
    return pythons


def _managed_folders(cache: Path) -> Iterator[str]:
    yield f"{sys.base_prefix}/bin"
    homes = [
        Path(sys.base_prefix).parent,
        cache / "pythons",
        Path(os.environ.get("PYENV_ROOT", "~/.pyenv"), "versions"),
        Path("~/.asdf/installs/python"),
        Path("~/.local/share/mise/installs/python"),
    ]
    for home in homes:
        for pattern in ("3.*/bin", "cpython-3.*/bin"):
            yield from map(str, sorted(home.expanduser().glob(pattern)))
