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

from pytest_autogpt.core.trees import Tree, dig, text_of, toml_of


@dataclass
class Tox:
    """What a project's tox settings install for its tests."""

    deps: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


def requirement_lines(tree: Tree, lines: list[str], folder: str = "", depth: int = 0) -> Iterator[str]:
    """Yield `lines` as requirement lines in pip's format, with the files that they include read in."""
    for raw in lines:
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[= ]?\s*(\S+)", line):
            if depth < 10:
                yield from requirements_file(tree, posixpath.normpath(posixpath.join(folder, included[1])), depth + 1)
        elif constraints := re.fullmatch(r"(?:-c|--constraint)[= ]?\s*(\S+)", line):
            yield f"-c {posixpath.normpath(posixpath.join(folder, constraints[1]))}"
        elif checkout := re.fullmatch(r"(?:-e\s*)?(git\+\S+)#egg=([\w.-]+)", line):
            yield f"{checkout[2]} @ {checkout[1]}"
        elif line:
            yield line


def requirements_file(tree: Tree, path: str, depth: int = 0) -> list[str]:
    lines = re.sub(r"\\\r?\n", " ", text_of(tree, path)).splitlines()
    return list(requirement_lines(tree, lines, posixpath.dirname(path), depth))


def groups(tree: Tree) -> dict[str, list[str]]:
    """Return the named groups of development dependencies, from the standard table and from each tool's own."""
    project = toml_of(tree, "pyproject.toml")
    standard = project.get("dependency-groups", {})
    found: dict[str, list[str]] = defaultdict(list)
    for name in standard:
        found[name] += _expand_group(standard, name, ())
    found["dev"] += dig(project, "tool", "uv", "dev-dependencies") or []
    for name, entries in (dig(project, "tool", "pdm", "dev-dependencies") or {}).items():
        found[name] += entries
    found["dev"] += _poetry_lines(dig(project, "tool", "poetry", "dev-dependencies"))
    for name, group in (dig(project, "tool", "poetry", "group") or {}).items():
        found[name] += _poetry_lines(dig(group, "dependencies"))
    hatch = dig(project, "tool", "hatch", "envs") or toml_of(tree, "hatch.toml").get("envs", {})
    for name, env in hatch.items():
        lines = [*env.get("dependencies", []), *env.get("extra-dependencies", [])]
        lines += [f".[{feature}]" for feature in env.get("features", [])]
        found[{"hatch-test": "test", "default": "dev"}.get(name, name)] += lines
    found["dev"] += _poetry_lines(toml_of(tree, "Pipfile").get("dev-packages"))
    found["test"] += _setup_keyword(tree, "tests_require")
    return {name: lines for name, lines in found.items() if lines}


def static_metadata(tree: Tree) -> tuple[str, list[str]]:
    """Return the name and ``Requires-Dist`` lines of a project that cannot be built."""
    project = toml_of(tree, "pyproject.toml")
    lines = [*(dig(project, "project", "dependencies") or []), *_setup_keyword(tree, "install_requires")]
    lines += _poetry_lines(dig(project, "tool", "poetry", "dependencies"))
    lines += _poetry_lines(toml_of(tree, "Pipfile").get("packages"))
    for extra, entries in (dig(project, "project", "optional-dependencies") or {}).items():
        for requirement, _, marker in (entry.partition(";") for entry in entries):
            lines.append(f"{requirement} ; {f'({marker}) and ' if marker else ''}extra == '{extra}'")
    names = [dig(project, "project", "name"), dig(project, "tool", "poetry", "name"), *_setup_keyword(tree, "name")]
    return next(filter(None, names), ""), lines


def members(tree: Tree) -> dict[str, list[str]]:
    """Return the packages that uv takes from the repository itself, each with its ``Requires-Dist`` lines."""
    wanted = _uv_sources(tree, ("workspace", "path"))
    files = (path for path in tree if wanted and path.endswith("/pyproject.toml"))
    found = (static_metadata({"pyproject.toml": tree[path]}) for path in files)
    return {canonicalize_name(name): lines for name, lines in found if canonicalize_name(name) in wanted}


def from_elsewhere(tree: Tree) -> set[str]:
    """Return the packages that uv takes from git or a URL, which an index may not have."""
    return _uv_sources(tree, ("git", "url"))


def _uv_sources(tree: Tree, kinds: tuple[str, ...]) -> set[str]:
    sources = dig(toml_of(tree, "pyproject.toml"), "tool", "uv", "sources") or {}
    return {canonicalize_name(name) for name, source in sources.items() if any(dig(source, kind) for kind in kinds)}


def tox_ini(tree: Tree) -> configparser.RawConfigParser:
    embedded = dig(toml_of(tree, "pyproject.toml"), "tool", "tox", "legacy_tox_ini")
    return _ini(text_of(tree, "tox.ini") or embedded or text_of(tree, "setup.cfg"))


def tox(tree: Tree) -> Tox:
    table = dig(toml_of(tree, "pyproject.toml"), "tool", "tox") or toml_of(tree, "tox.toml")
    base = {key: value for key, value in table.get("env_run_base", {}).items() if isinstance(value, list)}
    ini = tox_ini(tree)

    def other(reference: re.Match[str]) -> str:
        return ini.get(reference[1], reference[2], fallback="")

    def values(key: str) -> list[str]:
        lines = [
            *base.get(key, []),
            *re.sub(r"\{\[([^\]]+)\](\w+)\}", other, ini.get("testenv", key, fallback="")).splitlines(),
        ]
        plain = (re.sub(r"\{tox_?(inidir|root)\}/?", "", line).strip() for line in lines if isinstance(line, str))
        # `docs: sphinx` is for one environment only; `tests: pytest` is for the one that we want.
        ours = (re.sub(r"^((tests?|py)(,[\w,-]+)?|py3?\{[\w,]+\}|![a-z]+):\s+", "", line) for line in plain)
        return [line for line in ours if line and "{" not in line and not re.match(r"[\w!,.-]+:\s", line)]

    return Tox(
        deps=list(requirement_lines(tree, values("deps"))),
        extras=[name.strip() for line in values("extras") for name in line.split(",")],
        groups=[name.strip() for line in values("dependency_groups") for name in line.split(",")],
    )


def locked_versions(tree: Tree) -> list[str]:
    versions = defaultdict(set)
    for name in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"):
        lock = toml_of(tree, name)
        for package in [*lock.get("package", []), *lock.get("packages", [])]:
            if "version" in package and not {"editable", "virtual", "git"} & set(package.get("source", {})):
                versions[package["name"]].add(f"=={package['version']}")
    with contextlib.suppress(ValueError):
        pipfile = json.loads(text_of(tree, "Pipfile.lock"))
        for name, package in (pipfile.get("default", {}) | pipfile.get("develop", {})).items():
            versions[name].update(filter(None, [package.get("version")]))
    # Several versions of one package are for several Pythons. The date picks the right one.
    return [name + min(found) for name, found in versions.items() if len(found) == 1]


def indexes(tree: Tree) -> list[str]:
    """Return the project's own package indexes, as lines of a requirements file."""
    project = toml_of(tree, "pyproject.toml")
    rows = [*(dig(project, "tool", "uv", "index") or []), *toml_of(tree, "uv.toml").get("index", [])]
    rows += dig(project, "tool", "poetry", "source") or []
    return [
        f"{'--index-url' if row.get('default') else '--extra-index-url'} {row['url']}"
        for row in rows
        if "url" in row and not row.get("explicit") and row.get("priority") != "explicit"
    ]


def _expand_group(table: dict[str, Any], name: str, above: tuple[str, ...]) -> Iterator[str]:
    for entry in table.get(name, []) if name not in above else []:
        if isinstance(entry, str):
            yield entry
        else:
            yield from _expand_group(table, entry.get("include-group", ""), (*above, name))


def _poetry_lines(table: dict[str, Any] | None) -> list[str]:
    """Return the packages of a Poetry or Pipfile table, without version ranges.

    Their ranges are not in pip's syntax, so the lock file or the date picks the version.
    """
    return [
        f"{name}[{','.join(dig(spec, 'extras') or [])}]"
        for name, spec in (table or {}).items()
        if name != "python" and not any(dig(spec, key) for key in ("optional", "path", "git", "url"))
    ]


def _ini(text: str) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    with contextlib.suppress(configparser.Error):
        parser.read_string(text)
    return parser


def _setup_keyword(tree: Tree, key: str) -> list[str]:
    """Return the values of one argument of ``setup()``, from setup.cfg or a literal in setup.py."""
    cfg = _ini(text_of(tree, "setup.cfg"))
    found = [line for section in ("options", "metadata") for line in cfg.get(section, key, fallback="").splitlines()]
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text_of(tree, "setup.py"))))
    except (SyntaxError, ValueError):
        nodes = []
    constants = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == key:
            with contextlib.suppress(ValueError, TypeError):
                value = ast.literal_eval(constants.get(ast.unparse(node.value), node.value))
                found += [value] if isinstance(value, str) else map(str, value)
    return list(filter(None, found))
