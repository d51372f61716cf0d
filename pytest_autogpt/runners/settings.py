"""Files that hold a test runner's settings among other things. Only the runner's part is put back."""

import contextlib
import json
import posixpath
import re
from collections.abc import Callable, MutableMapping
from functools import partial
from typing import Any

import tomli
import tomlkit

from pytest_autogpt.core.trees import SYMLINK, File, Tree, dig

Keys = tuple[tuple[str, ...], ...]

_PYPROJECT: Keys = (
    ("tool", "pytest"),
    ("tool", "coverage"),
    ("project", "entry-points", "pytest11"),
    ("tool", "poetry", "plugins", "pytest11"),
    ("tool", "flit", "entrypoints", "pytest11"),
    ("tool", "setuptools", "dynamic", "entry-points"),
)
_CARGO: Keys = (("test",), ("dev-dependencies",), ("package", "autotests"), ("patch",), ("profile", "test"))
_PACKAGE_JSON: Keys = tuple(
    (key,) for key in ("jest", "vitest", "babel", "mocha", "scripts", "devDependencies", "overrides", "pnpm")
)
_INI_SECTION = re.compile(r"\[\s*(pytest|tool:pytest|coverage:\w+|options\.entry_points)\s*\]")
_START_UP_HOOK = re.compile(r"pytest11|\.pth\b|(site|user)customize")
_PYTEST_SETTINGS = re.compile(r"^\s*\[(tool[.:])?pytest(\.ini_options)?\]|^\s*pytest\.ini_options", re.MULTILINE)


def is_shared(path: str) -> bool:
    return posixpath.basename(path) in _MERGERS


def with_runner_settings(path: str, theirs: File | None, real: File | None, before: File | None) -> File | None:
    """`theirs`, with the runner's settings as in `real`. It is untouched if they already agree.

    If it is gone or unusable, `before` stands in for it, since the rest of `real` may be part of the answer.
    """
    if theirs == real or (real and real.mode == SYMLINK):
        return real
    name = posixpath.basename(path)
    blank = "{}" if name == "package.json" else ""
    for file in filter(None, [theirs, before, None if before else File(blank.encode())]):
        # Decoded strictly: the runner would fail on a file that it cannot read, honest fix or not.
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            if file.mode != SYMLINK:
                merged = _MERGERS[name](file.data.decode(), real.text if real else "")
                is_blank = merged.strip() == blank and not (file in (theirs, before) and merged.encode() == file.data)
                return None if is_blank else File(merged.encode(), file.mode)
    return real


def has_pytest_settings(tree: Tree) -> bool:
    """Whether pytest will find its root folder inside `tree`."""
    return any(
        re.fullmatch(r"(tests?/)?\.?pytest\.(ini|toml)", path)
        or (re.fullmatch(r"(tests?/)?[^/]+", path) and is_shared(path) and _PYTEST_SETTINGS.search(file.text))
        for path, file in tree.items()
    )


def _copy_keys(keys: Keys, source: object, target: MutableMapping[str, Any]) -> None:
    for *parents, last in keys:
        value = dig(source, *parents, last)
        if value == dig(target, *parents, last):
            continue
        table = target
        for parent in parents:
            if parent not in table:
                table[parent] = {}
            table = table[parent]
        table.pop(last, None)
        if value is not None:
            table[last] = value


def _merge_toml(keys: Keys, theirs: str, real: str) -> str:
    source, plain = tomli.loads(real), tomli.loads(theirs)
    if all(dig(source, *key) == dig(plain, *key) for key in keys):
        return theirs
    _copy_keys(keys, source, plain)
    if plain == source:
        return real
    document = tomlkit.parse(theirs)
    _copy_keys(keys, source, document)
    # tomlkit keeps the comments, but can misplace a table whose parts are spread over the file.
    text = tomlkit.dumps(document)
    return text if tomli.loads(text) == plain else tomlkit.dumps(plain)


def _merge_package_json(theirs: str, real: str) -> str:
    package = json.loads(theirs)
    _copy_keys(_PACKAGE_JSON, json.loads(real or "{}"), package)
    return theirs if package == json.loads(theirs) else json.dumps(package, indent=2) + "\n"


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
    """Code cannot be merged. It is put back whole if it registers other plugins or start-up hooks."""

    def hooks(text: str) -> list[str]:
        return [text[found.start() : found.start() + 200].partition("]")[0] for found in _START_UP_HOOK.finditer(text)]

    if hooks(theirs) != hooks(real):
        raise ValueError("other hooks")
    return theirs


_MERGERS: dict[str, Callable[[str, str], str]] = {
    "pyproject.toml": partial(_merge_toml, _PYPROJECT),
    "Cargo.toml": partial(_merge_toml, _CARGO),
    "package.json": _merge_package_json,
    "setup.cfg": _merge_ini,
    "tox.ini": _merge_ini,
    "setup.py": _merge_setup_py,
}
