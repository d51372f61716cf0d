"""Reading the places where projects declare dependencies. Each reader returns requirement lines."""

import ast
import configparser
import contextlib
import json
import posixpath
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from pytest_autogpt.core.trees import Files, dig, text_of, toml_of

_DEEPEST_INCLUDE = 10
_COMMENT_OR_HASH = re.compile(r"(^|\s)#.*|\s--hash[= ]\S+")
_INCLUDE = re.compile(r"(?:-r|--requirement)[= ]?\s*(\S+)")
_CONSTRAINTS = re.compile(r"(?:-c|--constraint)[= ]?\s*(\S+)")
_CHECKOUT = re.compile(r"(?:-e\s*)?(git\+\S+)#egg=([\w.-]+)")
_HATCH_GROUPS = {"hatch-test": "test", "default": "dev"}

_TOX_REFERENCE = re.compile(r"\{\[([^\]]+)\](\w+)\}")
_TOX_ROOT = re.compile(r"\{tox_?(inidir|root)\}/?")
_TOX_FACTOR = re.compile(r"[\w!,.-]+:\s")
_TOX_FACTOR_OF_TESTS = re.compile(r"^((tests?|py)(,[\w,-]+)?|py3?\{[\w,]+\}|![a-z]+):\s+")


@dataclass
class Tox:
    """What a project's tox settings install for its tests."""

    deps: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


def requirement_lines(tree: Files, lines: list[str], folder: str = "", depth: int = 0) -> Iterator[str]:
    """Yield `lines` in pip's format, with the files that they include read in."""
    for written in lines:
        line = _COMMENT_OR_HASH.sub("", written).strip()
        if included := _INCLUDE.fullmatch(line):
            if depth < _DEEPEST_INCLUDE:
                path = posixpath.normpath(posixpath.join(folder, included[1]))
                yield from requirements_file(tree, path, depth + 1)
        elif constraints := _CONSTRAINTS.fullmatch(line):
            path = posixpath.normpath(posixpath.join(folder, constraints[1]))
            yield f"-c {path}"
        elif checkout := _CHECKOUT.fullmatch(line):
            url, name = checkout.groups()
            yield f"{name} @ {url}"
        elif line:
            yield line


def requirements_file(tree: Files, path: str, depth: int = 0) -> list[str]:
    lines = re.sub(r"\\\r?\n", " ", text_of(tree, path)).splitlines()
    return list(requirement_lines(tree, lines, posixpath.dirname(path), depth))


def groups(tree: Files) -> dict[str, list[str]]:
    """Return the named groups of development dependencies, from the standard table and tools' own."""
    project = toml_of(tree, "pyproject.toml")
    by_name: dict[str, list[str]] = defaultdict(list)

    standard = project.get("dependency-groups", {})
    for name in standard:
        by_name[name] += _expand_group(standard, name, ())

    by_name["dev"] += dig(project, "tool", "uv", "dev-dependencies") or []

    pdm_groups = dig(project, "tool", "pdm", "dev-dependencies") or {}
    for name, entries in pdm_groups.items():
        by_name[name] += entries

    by_name["dev"] += _poetry_lines(dig(project, "tool", "poetry", "dev-dependencies"))
    poetry_groups = dig(project, "tool", "poetry", "group") or {}
    for name, group in poetry_groups.items():
        by_name[name] += _poetry_lines(dig(group, "dependencies"))

    hatch = dig(project, "tool", "hatch", "envs") or toml_of(tree, "hatch.toml").get("envs", {})
    for name, env in hatch.items():
        lines = by_name[_HATCH_GROUPS.get(name, name)]
        lines += env.get("dependencies", [])
        lines += env.get("extra-dependencies", [])
        lines += [f".[{feature}]" for feature in env.get("features", [])]

    by_name["dev"] += _poetry_lines(toml_of(tree, "Pipfile").get("dev-packages"))
    by_name["test"] += _setup_keyword(tree, "tests_require")
    return {name: lines for name, lines in by_name.items() if lines}


def static_metadata(tree: Files) -> tuple[str, list[str]]:
    """Return the name and ``Requires-Dist`` lines of a project that cannot be built."""
    project = toml_of(tree, "pyproject.toml")
    lines = list(dig(project, "project", "dependencies") or [])
    lines += _setup_keyword(tree, "install_requires")
    lines += _poetry_lines(dig(project, "tool", "poetry", "dependencies"))
    lines += _poetry_lines(toml_of(tree, "Pipfile").get("packages"))
    extras = dig(project, "project", "optional-dependencies") or {}
    for extra, entries in extras.items():
        lines += [_only_for_extra(entry, extra) for entry in entries]
    names = [
        dig(project, "project", "name"),
        dig(project, "tool", "poetry", "name"),
        *_setup_keyword(tree, "name"),
    ]
    return next(filter(None, names), ""), lines


def setup_extras(tree: Files) -> dict[str, list[str]]:
    """Return the extras of setup.cfg, and those that setup.py gives as a literal."""
    extras = {}
    setup_cfg = _ini(text_of(tree, "setup.cfg"))
    if setup_cfg.has_section("options.extras_require"):
        for name, lines in setup_cfg.items("options.extras_require"):
            extras[name] = lines.splitlines()
    for table in _literal_arguments(text_of(tree, "setup.py"), "extras_require"):
        if isinstance(table, dict):
            for name, value in table.items():
                extras[str(name)] = _as_lines(value)
    return extras


def members(tree: Files) -> dict[str, list[str]]:
    """Return the packages that uv takes from the repository, each with its ``Requires-Dist`` lines."""
    wanted = _uv_sources(tree, ("workspace", "path"))
    if not wanted:
        return {}
    lines_by_name: dict[str, list[str]] = {}
    for path, file in tree.items():
        if path.endswith("/pyproject.toml"):
            name, lines = static_metadata({"pyproject.toml": file})
            if canonicalize_name(name) in wanted:
                lines_by_name[canonicalize_name(name)] = lines
    return lines_by_name


def from_elsewhere(tree: Files) -> set[str]:
    """Return the packages that uv takes from git or a URL, which an index may not have."""
    return _uv_sources(tree, ("git", "url"))


def tox_ini(tree: Files) -> configparser.RawConfigParser:
    embedded = dig(toml_of(tree, "pyproject.toml"), "tool", "tox", "legacy_tox_ini")
    return _ini(text_of(tree, "tox.ini") or embedded or text_of(tree, "setup.cfg"))


def tox_table(tree: Files) -> dict[str, Any]:
    """Return the settings that tox has in TOML form."""
    return dig(toml_of(tree, "pyproject.toml"), "tool", "tox") or toml_of(tree, "tox.toml")


def tox(tree: Files) -> Tox:
    table = tox_table(tree).get("env_run_base", {})
    ini = tox_ini(tree)

    def referred_to(reference: re.Match[str]) -> str:
        section, key = reference.groups()
        return ini.get(section, key, fallback="")

    def values(key: str) -> list[str]:
        lines = []
        if isinstance(table.get(key), list):
            lines += [line for line in table[key] if isinstance(line, str)]
        text = ini.get("testenv", key, fallback="")
        lines += _TOX_REFERENCE.sub(referred_to, text).splitlines()
        return list(_tox_lines_for_tests(lines))

    def names(key: str) -> list[str]:
        return [name.strip() for line in values(key) for name in line.split(",")]

    return Tox(
        deps=list(requirement_lines(tree, values("deps"))),
        extras=names("extras"),
        groups=names("dependency_groups"),
    )


def locked_versions(tree: Files) -> list[str]:
    pins_by_name = defaultdict(set)
    for path in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"):
        lock = toml_of(tree, path)
        for package in [*lock.get("package", []), *lock.get("packages", [])]:
            if "version" not in package:
                continue
            if {"editable", "virtual", "git"}.isdisjoint(package.get("source", {})):
                pins_by_name[package["name"]].add(f"=={package['version']}")
    with contextlib.suppress(ValueError):
        pipfile = json.loads(text_of(tree, "Pipfile.lock"))
        packages = pipfile.get("default", {}) | pipfile.get("develop", {})
        for name, package in packages.items():
            if pin := package.get("version"):
                pins_by_name[name].add(pin)
    # Several versions of one package are for several Pythons. The date picks the right one.
    return [name + min(pins) for name, pins in pins_by_name.items() if len(pins) == 1]


def indexes(tree: Files) -> list[str]:
    """Return the project's own package indexes, as lines of a requirements file."""
    project = toml_of(tree, "pyproject.toml")
    rows = list(dig(project, "tool", "uv", "index") or [])
    rows += toml_of(tree, "uv.toml").get("index", [])
    rows += dig(project, "tool", "poetry", "source") or []
    lines = []
    for row in rows:
        if "url" not in row or row.get("explicit") or row.get("priority") == "explicit":
            continue
        if row.get("default"):
            lines.append(f"--index-url {row['url']}")
        else:
            lines.append(f"--extra-index-url {row['url']}")
    return lines


def _only_for_extra(line: str, extra: str) -> str:
    requirement, _, marker = line.partition(";")
    if marker:
        return f"{requirement} ; ({marker}) and extra == '{extra}'"
    return f"{requirement} ; extra == '{extra}'"


def _uv_sources(tree: Files, kinds: tuple[str, ...]) -> set[str]:
    sources = dig(toml_of(tree, "pyproject.toml"), "tool", "uv", "sources") or {}
    names: set[str] = set()
    for name, source in sources.items():
        if any(dig(source, kind) for kind in kinds):
            names.add(canonicalize_name(name))
    return names


def _tox_lines_for_tests(lines: list[str]) -> Iterator[str]:
    for written in lines:
        line = _TOX_ROOT.sub("", written).strip()
        # `docs: sphinx` is for one environment only; `tests: pytest` is for the one that we want.
        line = _TOX_FACTOR_OF_TESTS.sub("", line)
        if line and "{" not in line and not _TOX_FACTOR.match(line):
            yield line


def _expand_group(table: dict[str, Any], name: str, above: tuple[str, ...]) -> Iterator[str]:
    if name in above:
        return
    for entry in table.get(name, []):
        if isinstance(entry, str):
            yield entry
        else:
            yield from _expand_group(table, entry.get("include-group", ""), (*above, name))


def _poetry_lines(table: dict[str, Any] | None) -> list[str]:
    """Return the packages of a Poetry or Pipfile table, without version ranges.

    Their ranges are not in pip's syntax, so the lock file or the date picks the version.
    """
    if not table:
        return []
    lines = []
    for name, spec in table.items():
        if name == "python" or any(dig(spec, key) for key in ("optional", "path", "git", "url")):
            continue
        extras = ",".join(dig(spec, "extras") or [])
        lines.append(f"{name}[{extras}]")
    return lines


def _ini(text: str) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    with contextlib.suppress(configparser.Error):
        parser.read_string(text)
    return parser


def _setup_keyword(tree: Files, key: str) -> list[str]:
    """Return the values of one argument of ``setup()``, from setup.cfg or a literal in setup.py."""
    setup_cfg = _ini(text_of(tree, "setup.cfg"))
    values: list[str] = []
    for section in ("options", "metadata"):
        values += setup_cfg.get(section, key, fallback="").splitlines()
    for value in _literal_arguments(text_of(tree, "setup.py"), key):
        values += _as_lines(value)
    return list(filter(None, values))


def _as_lines(value: object) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple | set):
        return list(map(str, value))
    return []


def _literal_arguments(code: str, key: str) -> list[object]:
    """Return what the calls in `code` give as `key`, be it a literal or a constant."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError):
        return []
    assignments = [node for node in nodes if isinstance(node, ast.Assign)]
    constants = {ast.unparse(node.targets[0]): node.value for node in assignments}

    def value_of(node: ast.expr) -> object:
        node = constants.get(ast.unparse(node), node)
        if isinstance(node, ast.Dict):
            return {
                ast.unparse(name): value_of(value) for name, value in zip(node.keys, node.values, strict=True) if name
            }
        if isinstance(node, ast.BinOp):
            return [*_as_lines(value_of(node.left)), *_as_lines(value_of(node.right))]
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            return None

    try:
        return [value_of(node.value) for node in nodes if isinstance(node, ast.keyword) and node.arg == key]
    except RecursionError:
        # A constant that is made from an earlier value of its own.
        return []
