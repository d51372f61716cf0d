"""Reading the settings that tell pytest which files to collect."""

import configparser
import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pytest_autogpt.core.trees import Tree, dig, folders_of, text_of, toml_of

SETTINGS_FILES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
"""Of the files in one folder, pytest takes the first that has settings for it."""

_WILDCARDS = re.compile(r"\[[^]]*]|[\W_]")
_FUNCTION = re.compile(r"^[ \t]*(?:async )?def (\w+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class PytestSettings:
    """The settings of one folder. Their methods take paths from the repository's root."""

    folder: str = ""
    python_files: tuple[str, ...] = ()
    """The patterns that the project has set. pytest's default ones are not among them."""
    python_functions: tuple[str, ...] = ()
    testpaths: tuple[str, ...] = ()
    norecursedirs: tuple[str, ...] = ()

    def names(self, path: str) -> bool:
        """Return whether `python_files` takes this file for a module of tests."""
        patterns = self._patterns_for(path)
        if any("/" in pattern or _says_something_of_the_name(pattern) for pattern in patterns):
            return True
        return bool(patterns) and self.is_searched(path)

    def singles_out(self, path: str) -> bool:
        """Return whether a pattern such as ``check_*.py``, unlike ``*.py``, takes this file."""
        return any(map(_says_something_of_the_name, self._patterns_for(path)))

    def is_searched(self, path: str) -> bool:
        """Return whether pytest comes to this file when it is given no arguments."""
        return not self.testpaths or self._testpath_of(path) is not None

    def folder_taken_whole(self, path: str) -> str:
        """Return the folder of `path` in which every module counts as tests, or "" for none.

        That is ``checks`` for the pattern ``checks/*.py``, and for ``*.py`` with that testpath.
        """
        folders = [""]
        for pattern in self._patterns_for(path):
            if _says_something_of_the_name(pattern):
                continue
            folders.append(self._testpath_of(path) or "")
            folder_pattern = posixpath.dirname(pattern).rstrip("*/")
            for folder in folders_of(path):
                if _matches(folder_pattern, folder):
                    folders.append(folder)
                    break
        innermost = max(folders, key=len)
        if len(innermost) <= len(self.folder):
            return ""
        return innermost

    def finds_a_test_in(self, code: str) -> bool:
        """Return whether a module defines a function or method that is named like a test."""
        # unittest's methods are collected whatever the setting says.
        prefixes = ("test", *self.python_functions)
        for name in _FUNCTION.findall(code):
            if name.startswith(prefixes):
                return True
            if any(fnmatchcase(name, pattern) for pattern in self.python_functions):
                return True
        return False

    def _patterns_for(self, path: str) -> list[str]:
        if not path.endswith(".py"):
            return []
        for folder in folders_of(path):
            is_below = len(folder) > len(self.folder)
            if is_below and any(_matches(pattern, folder) for pattern in self.norecursedirs):
                return []
        return [pattern for pattern in self.python_files if _matches(pattern, path)]

    def _testpath_of(self, path: str) -> str | None:
        for testpath in self.testpaths:
            pattern = posixpath.normpath(posixpath.join(self.folder, testpath))
            if pattern == ".":
                return ""
            for place in (*folders_of(path), path):
                if fnmatchcase(place, pattern):
                    return place
        return None


def settings_by_folder(files: Tree) -> dict[str, PytestSettings]:
    """Return the settings among `files`. There are none unless some file sets `python_files`."""
    if not any(b"python_files" in file.data for file in files.values()):
        return {}
    settings = {}
    for path in sorted(files, key=lambda path: SETTINGS_FILES.index(posixpath.basename(path))):
        folder = posixpath.dirname(path)
        if folder in settings:
            continue
        table = _pytest_table(files, path)
        if isinstance(table, Mapping):
            settings[folder] = PytestSettings(
                folder=folder,
                python_files=_words(table.get("python_files")),
                python_functions=_words(table.get("python_functions")),
                testpaths=_words(table.get("testpaths")),
                norecursedirs=_words(table.get("norecursedirs")),
            )
    return settings


def _pytest_table(files: Tree, path: str) -> object:
    """Return pytest's part of a file, or None if pytest would pass the file over."""
    name = posixpath.basename(path)
    if name == "pyproject.toml":
        table = dig(toml_of(files, path), "tool", "pytest")
        return dig(table, "ini_options") or table
    if name == "setup.cfg":
        return _ini_section(text_of(files, path), "tool:pytest")
    if name == "tox.ini":
        return _ini_section(text_of(files, path), "pytest")
    # A file that is named for pytest counts even if it is empty.
    if name.endswith(".toml"):
        return toml_of(files, path).get("pytest", {})
    return _ini_section(text_of(files, path), "pytest") or {}


def _ini_section(text: str, name: str) -> dict[str, str] | None:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
        return dict(parser.items(name))
    except configparser.Error:
        return None


def _words(value: object) -> tuple[str, ...]:
    """Return the items of a setting. One that is broken, as it can be in an old commit, has none."""
    if isinstance(value, list):
        return tuple(word for word in value if isinstance(word, str))
    if not isinstance(value, str):
        return ()
    try:
        return tuple(shlex.split(value, comments=True))
    except ValueError:
        return ()


def _matches(pattern: str, path: str) -> bool:
    """Match as pytest does: the name alone, or the end of the path if the pattern has a slash."""
    if "/" in pattern:
        return fnmatchcase(f"/{path}", f"*/{pattern}")
    return fnmatchcase(posixpath.basename(path), pattern)


def _says_something_of_the_name(pattern: str) -> bool:
    stem = posixpath.basename(pattern).partition(".")[0].removesuffix("*py")
    return bool(_WILDCARDS.sub("", stem))
