"""Which package a program comes from in one version of a project, and which release the project asks for."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pytest_autogpt.checks.pre_commit import hooks_of
from pytest_autogpt.checks.tools import HOOK_RUNNERS, INSTALLERS, PACKAGES, PLUMBING, STANDALONE, TEST_RUNNERS, Package
from pytest_autogpt.checks.tox import tox_environments
from pytest_autogpt.checks.workflows import steps_of
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.trees import Tree, dig, text_of
from pytest_autogpt.runtime.python import declarations
from pytest_autogpt.runtime.python.requirements import Requirements, declared_sets

LARGEST_SET = 25
"""A larger group is for all of development, and is not installed for one tool."""

_COMPANIONS = {"mypy": r"types-.*|.*-stubs", "flake8": r"flake8-.*|pep8-naming", "pylint": r"pylint-.*"}
_MALFORMED = (AttributeError, TypeError, KeyError, ValueError)
"""An old commit may declare its dependencies in a shape that is not valid. The date then decides."""


class Versions:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def package_of(self, call: Call) -> Package | None:
        """Return the package that must be installed for a call, if we can tell."""
        name = canonicalize_name(call.program)
        if "/" in call.forms[-1][0] or name in {*PLUMBING, *TEST_RUNNERS, *INSTALLERS, self.project, "tox", "nox"}:
            return None
        if name in PACKAGES:
            return PACKAGES[name]
        if source := _values_of(call, "--from", "--spec"):
            return Package("pypi", name_in(source[0]))
        if self._sets_with(name) or call.words[0] in ("uvx", "pipx"):
            return Package("pypi", name)
        if self._npm_range(name):
            return Package("npm", name)
        return None

    def declares(self, call: Call, package: Package) -> bool:
        """Return whether what a call fetches is a common linter, the project, or a package that the project names."""
        if call.program in (*PACKAGES, *HOOK_RUNNERS):
            return True
        if package.index == "npm":
            return bool(self._npm_range(re.sub(r"(?<=.)@.*", "", package.name)))
        return name_in(package.name) == self.project or bool(self._sets_with(name_in(package.name)))

    def requirements(self, package: Package, call: Call) -> list[Requirements]:
        """Return what to install from PyPI: first with all that the project installs beside it, and then without."""
        name = package.name
        names = sorted({canonicalize_name(requirement.name) for group in self._sets for requirement in group})
        companions = [other for other in names if re.fullmatch(_COMPANIONS.get(name, ""), other)]
        least = [name + self._range(name, call), *(other + self._range(other) for other in companions)]
        least += [line for line in _values_of(call, "--with", "-w") if name_in(line) != name]
        choices = [least]
        groups = self._sets_with(name)
        if groups and name not in STANDALONE and len(groups[0]) <= LARGEST_SET:
            beside = [str(other) for other in groups[0] if not other.url and canonicalize_name(other.name) != name]
            choices.insert(0, [*least, *beside])
        locked = tuple(pin for pin in self._locked if canonicalize_name(Requirement(pin).name) != name)
        return [Requirements(project="", lines=tuple(lines), locked=locked, indexes=()) for lines in choices]

    def npm_requirement(self, package: Package, call: Call) -> str:
        pinned = re.match(r"==(\d+\.\d+\.\d+(-[\w.]+)?)", self._range(package.name, call))
        if pinned:
            return f"{package.name}@{pinned[1]}"
        if versions := self._npm_range(package.name):
            return f"{package.name}@{versions}"
        return package.name

    def _range(self, name: str, call: Call | None = None) -> str:
        """Return the first pin: the command's, the lock file's, a requirement's or a hook's. Else return any range."""
        ranges = []
        for word in call.words if call else ():
            if written := re.fullmatch(rf"(?:--\w+=)?{re.escape(name)}(?:\[.*\])?(?:@|==)(\d[\w.]*)", word):
                ranges.append(f"=={written[1]}")
        for requirement in (*map(Requirement, self._locked), *(line for group in self._sets for line in group)):
            if canonicalize_name(requirement.name) == name and requirement.specifier:
                ranges.append(str(requirement.specifier))
        ranges += [f"=={hook.version}" for hook in hooks_of(self._tree) if hook.package and hook.package.name == name]
        pins = [versions for versions in ranges if versions.startswith("==")]
        return next(iter(pins or ranges), "")

    def _npm_range(self, name: str) -> str:
        for file, keys in (
            ("package-lock.json", ("packages", f"node_modules/{name}", "version")),
            ("package.json", ("devDependencies", name)),
        ):
            with contextlib.suppress(ValueError):
                versions = dig(json.loads(text_of(self._tree, file)), *keys)
                if isinstance(versions, str) and re.fullmatch(r"[\w.^~<>=|* -]+", versions):
                    return versions
        return ""

    def _sets_with(self, name: str) -> list[list[Requirement]]:
        """Return the sets that have a package, the smallest first."""
        sets = [group for group in self._sets if any(canonicalize_name(line.name) == name for line in group)]
        return sorted(sets, key=len)

    @cached_property
    def project(self) -> str:
        try:
            return canonicalize_name(declarations.static_metadata(self._tree)[0])
        except _MALFORMED:
            return ""

    @cached_property
    def _locked(self) -> list[str]:
        try:
            return [str(Requirement(pin)) for pin in declarations.locked_versions(self._tree)]
        except _MALFORMED:
            return []

    @cached_property
    def _sets(self) -> list[list[Requirement]]:
        try:
            of_tox = [environment.requirements for environment in tox_environments(self._tree)]
            return declared_sets(self._tree, [*self._installed_by_ci(), *of_tox])
        except _MALFORMED:
            return []

    def _installed_by_ci(self) -> Iterator[list[str]]:
        for step in steps_of(self._tree):
            for call in calls_in(step.script):
                if call.program in ("pip", "pip3", "pipx", "uv") and "install" in call.arguments:
                    words = call.arguments[call.arguments.index("install") + 1 :]
                    # A word after an option may be its value, such as a requirements file.
                    yield [word for word in words if not re.search(r"^-|/|^[\d.]+$|\.(txt|in|whl|toml)$", word)]


def _values_of(call: Call, *options: str) -> list[str]:
    """Return the packages that a launcher's options name."""
    launcher = call.words[: len(call.words) - len(call.forms[-1])]
    values = [word for option, word in itertools.pairwise(launcher) if option in options]
    return [value for value in values if re.fullmatch(r"\w[^/]*", value)]


def name_in(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])
