"""Choosing what to install for a commit's tests, from all that it declares."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from email.parser import HeaderParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_autogpt.core.trees import Tree, folders_of, text_of
from pytest_autogpt.runtime.python import declarations

_FOR_TESTS = re.compile(r"(unit[-_]?|py)?test(s|ing)?")
_FOR_DEVELOPMENT = re.compile(r"dev(el(op(ment)?)?)?|ci")
_NOT_FOR_TESTS = re.compile(r"doc|lint|typ(e|ing)|mypy|pyright|bench|release|build|format|style|pre-?commit|min")
_REQUIREMENTS_FILE = re.compile(r"(?:[^/]+/)?[^/]*(?:requirements|reqs)[^/]*(?:/[^/]+)?\.(?:txt|in|pip)")
_INDEX_OPTION = re.compile(r"(-i|--index-url|--extra-index-url|-f|--find-links)[= ]\s*https?://\S+")
_PLUGIN_OPTIONS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"addopts.*(\s|[\"'])(-n ?(auto|\d)|--numprocesses)",
    "pytest-timeout": r"--timeout\b",
}
# Every environment used to come with setuptools, so projects imported pkg_resources undeclared.
_ALWAYS = ("pytest", "setuptools; python_version < '3.12'")
_PIN = re.compile(r"[\w.-]+\s*[<>=!~].*")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)["']""")
_TRUE_MARKER = "os_name == 'posix'"
_EXACT_PIN = re.compile(r"^([\w.\[\],-]+)\s*==[^;]*")
_THE_PROJECT_ITSELF = re.compile(r"(?:-e\s*)?(?:file:)?\./?(\[.*\])?")
_DJANGO = re.compile(r"django\b(?!-)", re.IGNORECASE)
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini")


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """What to install for a commit's tests, with the project's locked versions and indexes."""

    project: str
    lines: tuple[str, ...]
    locked: tuple[str, ...]
    indexes: tuple[str, ...]
    from_elsewhere: tuple[str, ...] = ()
    """The lines whose packages the project does not take from an index."""

    def indexed(self) -> "Requirements":
        lines = tuple(line for line in self.lines if line not in self.from_elsewhere)
        return replace(self, lines=lines)

    def unpinned(self) -> "Requirements":
        """Return a copy without pins, for when a pinned release is gone or cannot be installed."""
        lines = tuple(_EXACT_PIN.sub(r"\1", line) for line in self.lines)
        return replace(self, lines=lines, locked=())


def find_requirements(tree: Tree, metadata: str, *, wide: bool) -> Requirements:
    """Return the declared dependencies of the tests.

    If `wide`, add those for development and for optional features.
    """
    name, declared = _name_and_dependencies(tree, metadata)
    project = canonicalize_name(name)
    lines = _lines_for_tests(tree, declared, wide=wide)
    plugins = _plugins_in_settings(tree)
    if wide and any(map(_DJANGO.match, [*lines, *declared])):
        plugins.append("pytest-django")

    own = declarations.members(tree) | {project: declared}
    wanted = sorted(set(_expand([*lines, *plugins, *_ALWAYS, "."], project, own, set())))
    elsewhere = declarations.from_elsewhere(tree)
    return Requirements(
        project=project,
        lines=tuple(wanted),
        from_elsewhere=tuple(line for line in wanted if _package_of(line) in elsewhere),
        locked=(*declarations.locked_versions(tree), *_constraints(tree, lines)),
        indexes=(*declarations.indexes(tree), *filter(_INDEX_OPTION.fullmatch, lines)),
    )


def declared_sets(tree: Tree, further: Iterable[list[str]] = ()) -> list[list[Requirement]]:
    """Return each set of packages that a commit installs together: a group, an extra or a requirements file.

    `further` are more sets, as lines in pip's format. The project's own packages are in none.
    """
    name, declared = declarations.static_metadata(tree)
    project = canonicalize_name(name)
    sets = [*further, *declarations.groups(tree).values(), *declarations.setup_extras(tree).values(), ["."]]
    for extra in sorted({extra for line in declared for extra in _EXTRA.findall(line)}):
        sets.append([f".[{extra}]"])
    for path in _requirements_files(tree).values():
        sets.append(declarations.requirements_file(tree, path))
    own = declarations.members(tree) | {project: declared}
    return [list(map(Requirement, _expand(lines, project, own, set()))) for lines in sets]


def newly_declared(tree: Tree, earlier: Iterable[Tree]) -> tuple[str, ...]:
    """Return the packages from an index that `tree` needs to run, and no `earlier` tree does."""
    try:
        known: set[str] = set()
        for earlier_tree in earlier:
            project, _ = declarations.static_metadata(earlier_tree)
            known.add(canonicalize_name(project))
            known.update(_needed_to_run(earlier_tree))
        return tuple(line for name, line in _needed_to_run(tree).items() if name not in known)
    except (AttributeError, TypeError, KeyError):
        return ()


def project_of(tree: Tree, source_files: Iterable[str]) -> Tree:
    """Return `tree` with the innermost project that holds the source files also laid at its root.

    This is for a repository that keeps its project in a subfolder.
    """
    prefixes = [""]
    for path in source_files:
        for folder in folders_of(path):
            if f"{folder}/pyproject.toml" in tree or f"{folder}/setup.py" in tree:
                prefixes.append(f"{folder}/")
    prefix = max(prefixes, key=len)
    inside = {path.removeprefix(prefix): tree[path] for path in tree if path.startswith(prefix)}
    return tree | inside


def _name_and_dependencies(tree: Tree, metadata: str) -> tuple[str, list[str]]:
    if not metadata:
        return declarations.static_metadata(tree)
    headers = HeaderParser().parsestr(metadata)
    return headers["Name"], headers.get_all("Requires-Dist", [])


def _lines_for_tests(tree: Tree, declared: list[str], *, wide: bool) -> list[str]:
    """Return the lines of tox, and of the groups, extras and files that are meant for tests."""
    groups = declarations.groups(tree)
    for extra in {extra for line in declared for extra in _EXTRA.findall(line)}:
        groups.setdefault(extra, []).append(f".[{extra}]")
    for label, path in _requirements_files(tree).items():
        groups.setdefault(label, []).extend(declarations.requirements_file(tree, path))

    tox = declarations.tox(tree)
    lines = [*tox.deps, *(f".[{extra}]" for extra in tox.extras)]
    chosen = {*tox.groups, *filter(_FOR_TESTS.fullmatch, groups)}
    if wide:
        chosen |= {label for label in groups if not _NOT_FOR_TESTS.search(label)}
    elif not chosen and not lines:
        chosen = set(filter(_FOR_DEVELOPMENT.fullmatch, groups))
    if not declared:
        # That is the label of requirements.txt.
        chosen.add("")
    for label in sorted(chosen):
        lines += groups.get(label, [])
    return lines


def _plugins_in_settings(tree: Tree) -> list[str]:
    settings = "\n".join(text_of(tree, path) for path in _PYTEST_SETTINGS)
    return [plugin for plugin, option in _PLUGIN_OPTIONS.items() if re.search(option, settings)]


def _constraints(tree: Tree, lines: list[str]) -> Iterator[str]:
    for line in lines:
        if line.startswith("-c "):
            constraints = declarations.requirements_file(tree, line.removeprefix("-c "))
            yield from filter(_PIN.fullmatch, constraints)


def _needed_to_run(tree: Tree) -> dict[str, str]:
    """Return the line of each package from an index that the project depends on."""
    name, lines = declarations.static_metadata(tree)
    project = canonicalize_name(name)
    lines += declarations.requirements_file(tree, "requirements.txt")
    own = declarations.members(tree) | {project: lines}
    needed = _expand(["."], project, own, set())
    return {_package_of(line): line for line in needed if not Requirement(line).url}


def _package_of(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def _requirements_files(tree: Tree) -> dict[str, str]:
    """Return the requirements files by their purpose.

    That is "tests" for ``requirements/tests.txt``, and "" for ``requirements.txt``.
    """
    paths_by_label = {}
    # In this order a pinned .txt wins over the .in that it was made from.
    for path in sorted(filter(_REQUIREMENTS_FILE.fullmatch, tree)):
        words = re.split(r"[^a-z0-9]+", path.lower())[:-1]
        label = "-".join(word for word in words if word not in ("", "requirements", "reqs", "base"))
        paths_by_label[label] = path
    return paths_by_label


def _expand(
    lines: Iterable[str],
    project: str,
    own: dict[str, list[str]],
    seen: set[tuple[str, str]],
) -> Iterator[str]:
    """Yield requirement lines, with the repository's `own` packages replaced by what they need."""
    for line in lines:
        try:
            name, requirement = _parse(line, project)
        except InvalidRequirement:
            continue
        if name in own:
            for extra in ("", *map(canonicalize_name, requirement.extras)):
                if (name, extra) not in seen:
                    seen.add((name, extra))
                    yield from _expand(_lines_of_extra(own[name], extra), project, own, seen)
        elif not requirement.url or not requirement.url.startswith("file:"):
            yield str(requirement)


def _parse(line: str, project: str) -> tuple[str, Requirement]:
    """Return the package that a line names, and its requirement. ``.[a]`` names the project."""
    if itself := _THE_PROJECT_ITSELF.fullmatch(line.strip()):
        extras = itself[1] or ""
        return project, Requirement(f"itself{extras}")
    requirement = Requirement(line)
    return canonicalize_name(requirement.name), requirement


def _lines_of_extra(declared: list[str], extra: str) -> Iterator[str]:
    """Yield the lines that an extra adds. For "", yield those that belong to no extra."""
    for line in declared:
        extras: list[str] = [canonicalize_name(name) for name in _EXTRA.findall(line)]
        if extra in (extras or [""]):
            # This part of the marker is now true. The rest is for the resolver, which knows the Python.
            yield _EXTRA.sub(_TRUE_MARKER, line)
