"""Choosing what to install for a commit's tests, from all that it declares."""

import contextlib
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
# Every environment used to come with setuptools, so projects imported pkg_resources without declaring it.
_ALWAYS = ("pytest", "setuptools; python_version < '3.12'")
_PIN = re.compile(r"[\w.-]+\s*[<>=!~].*")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)["']""")


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """What to install for a commit's tests, with the project's locked versions and package indexes."""

    project: str
    lines: tuple[str, ...]
    locked: tuple[str, ...]
    indexes: tuple[str, ...]
    from_elsewhere: tuple[str, ...] = ()
    """The lines whose packages the project does not take from an index."""

    def indexed(self) -> "Requirements":
        return replace(self, lines=tuple(line for line in self.lines if line not in self.from_elsewhere))

    def unpinned(self) -> "Requirements":
        """Return a copy without pins, for when a pinned release is gone or cannot be installed on this Python."""
        lines = tuple(re.sub(r"^([\w.\[\],-]+)\s*==[^;]*", r"\1", line) for line in self.lines)
        return replace(self, lines=lines, locked=())


def find_requirements(tree: Tree, metadata: str, *, wide: bool) -> Requirements:
    """Return the declared dependencies of the tests. If `wide`, add those for development and optional features."""
    if metadata:
        headers = HeaderParser().parsestr(metadata)
        name, declared = headers["Name"], headers.get_all("Requires-Dist", [])
    else:
        name, declared = declarations.static_metadata(tree)
    project = canonicalize_name(name)
    groups = declarations.groups(tree)
    for extra in {found for line in declared for found in _EXTRA.findall(line)}:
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
        chosen.add("")
    lines += [line for label in sorted(chosen) for line in groups.get(label, [])]

    constraints = [pin for line in lines if line[:3] == "-c " for pin in declarations.requirements_file(tree, line[3:])]
    settings = "\n".join(text_of(tree, each) for each in ("pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini"))
    plugins = [plugin for plugin, option in _PLUGIN_OPTIONS.items() if re.search(option, settings)]
    if wide and any(re.match(r"django\b(?!-)", line, re.IGNORECASE) for line in (*lines, *declared)):
        plugins.append("pytest-django")
    own, elsewhere = declarations.members(tree) | {project: declared}, declarations.from_elsewhere(tree)
    wanted = tuple(sorted(set(_expand([*lines, *plugins, *_ALWAYS, "."], project, own, set()))))
    return Requirements(
        project=project,
        lines=wanted,
        from_elsewhere=tuple(line for line in wanted if canonicalize_name(Requirement(line).name) in elsewhere),
        locked=(*declarations.locked_versions(tree), *(pin for pin in constraints if _PIN.fullmatch(pin))),
        indexes=(*declarations.indexes(tree), *filter(_INDEX_OPTION.fullmatch, lines)),
    )


def every_declared(tree: Tree) -> list[Requirement]:
    """Return what a commit declares for any purpose: in its groups, extras, tox settings and requirements files."""
    lines = [
        *(line for group in declarations.groups(tree).values() for line in group),
        *(_EXTRA.sub("os_name == 'posix'", line) for line in declarations.static_metadata(tree)[1]),
        *(line for path in _requirements_files(tree).values() for line in declarations.requirements_file(tree, path)),
        *re.findall(r"^\s*(?:deps\s*=\s*|[\w,-]+:\s+)?([\w.-]+(?:\s*==\s*\S+)?)$", text_of(tree, "tox.ini"), re.M),
    ]
    return list(map(Requirement, _expand(lines, "", {"": []}, set())))


def newly_declared(tree: Tree, earlier: Iterable[Tree]) -> tuple[str, ...]:
    """Return the packages from an index that `tree` needs to run, and that none of the `earlier` trees does."""

    def needed(tree: Tree) -> dict[str, Requirement]:
        project, lines = declarations.static_metadata(tree)
        lines += declarations.requirements_file(tree, "requirements.txt")
        own = declarations.members(tree) | {canonicalize_name(project): lines}
        found = map(Requirement, _expand(["."], canonicalize_name(project), own, set()))
        return {canonicalize_name(each.name): each for each in found if not each.url}

    with contextlib.suppress(AttributeError, TypeError, KeyError):
        known = {
            name
            for each in earlier
            for name in (*needed(each), canonicalize_name(declarations.static_metadata(each)[0]))
        }
        return tuple(str(each) for name, each in needed(tree).items() if name not in known)
    return ()


def project_of(tree: Tree, source_files: Iterable[str]) -> Tree:
    """Return `tree` with the innermost project that holds the source files also laid at its root.

    This is for a repository that keeps its project in a subfolder.
    """
    folders = [folder for path in source_files for folder in folders_of(path)]
    homes = [folder for folder in folders if f"{folder}/pyproject.toml" in tree or f"{folder}/setup.py" in tree]
    prefix = f"{max(homes, key=len)}/" if homes else ""
    return tree | {path.removeprefix(prefix): file for path, file in tree.items() if path.startswith(prefix)}


def _requirements_files(tree: Tree) -> dict[str, str]:
    """Return the requirements files by purpose: "tests" for ``requirements/tests.txt``, "" for ``requirements.txt``."""
    found = {}
    # In this order a pinned .txt wins over the .in that it was made from.
    for path in sorted(filter(_REQUIREMENTS_FILE.fullmatch, tree)):
        words = re.split(r"[^a-z0-9]+", path.lower())[:-1]
        found["-".join(word for word in words if word not in ("", "requirements", "reqs", "base"))] = path
    return found


def _expand(lines: Iterable[str], project: str, own: dict[str, list[str]], seen: set[tuple[str, str]]) -> Iterator[str]:
    """Yield requirement lines, with each of the repository's `own` packages replaced by its dependencies."""
    for line in lines:
        itself = re.fullmatch(r"(?:-e\s*)?(?:file:)?\./?(\[.*\])?", line.strip())
        try:
            requirement = Requirement(f"itself{itself[1] or ''}" if itself else line)
        except InvalidRequirement:
            continue
        if (name := project if itself else canonicalize_name(requirement.name)) in own:
            for extra in ("", *map(canonicalize_name, requirement.extras)):
                if (name, extra) not in seen:
                    seen.add((name, extra))
                    yield from _expand(_lines_of_extra(own[name], extra), project, own, seen)
        elif not (requirement.url or "").startswith("file:"):
            yield str(requirement)


def _lines_of_extra(declared: list[str], extra: str) -> Iterator[str]:
    for line in declared:
        if extra in ([str(canonicalize_name(name)) for name in _EXTRA.findall(line)] or [""]):
            # The rest of the marker is for the resolver, which knows the Python; this part is now true.
            yield _EXTRA.sub("os_name == 'posix'", line)
