"""Finding the released copies of a project among what is installed. A later release holds a task's answer."""

import contextlib
import json
import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path

import tomli

from pytest_autogpt.core.files import remove_path
from pytest_autogpt.core.trees import Tree, dig, with_folders

_NOT_THE_PROJECTS = re.compile(
    r"(^|/)(node_modules|vendor|third_party|fixtures?|__fixtures__|testdata|examples?|tests?)/"
)
_LIBRARIES = ("lib", "local/lib", "versions/*/lib", "envs/*/lib", "installs/*/*/lib", "cpython-*/lib")
_IS_PRIVATE = re.compile(r'"private"\s*:\s*true')
_NAME = re.compile(r"[\w@][\w@./~!-]*")


class Packages:
    """The names under which a project's packages are published."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @cached_property
    def npm(self) -> set[str]:
        """A private one has no release, and may well be named after a dependency that it tries out."""
        return _names(_npm_name(text) for text in self._texts("package.json") if not _IS_PRIVATE.search(text))

    @cached_property
    def crates(self) -> set[str]:
        names = []
        for text in self._texts("Cargo.toml"):
            with contextlib.suppress(tomli.TOMLDecodeError):
                names.append(dig(tomli.loads(text), "package", "name"))
        return _names(names)

    @cached_property
    def go_modules(self) -> set[str]:
        """As the module cache spells them, and without their major version."""
        modules = [name for text in self._texts("go.mod") for name in re.findall(r'(?m)^module\s+"?([^\s"]+)', text)]
        return _names(re.sub(r"/v\d+$", "", as_go_spells(module)) for module in modules)

    @cached_property
    def artifacts(self) -> set[tuple[str, str]]:
        """Each Maven module's group and name."""
        artifacts = set()
        for text in self._texts("pom.xml"):
            with contextlib.suppress(ET.ParseError):
                project = ET.fromstring(text)
                group = project.findtext("{*}groupId") or project.findtext("{*}parent/{*}groupId") or ""
                name = project.findtext("{*}artifactId") or ""
                if _names([group]) and _names([name]):
                    artifacts.add((group, name))
        return artifacts

    @cached_property
    def gradle_projects(self) -> set[str]:
        texts = [*self._texts("settings.gradle"), *self._texts("settings.gradle.kts")]
        return _names(name for text in texts for name in re.findall(r"""rootProject\.name\s*=\s*["']([^"']+)""", text))

    def _texts(self, name: str) -> Iterator[str]:
        for path, file in self._tree.items():
            if path.rpartition("/")[2] == name and is_the_projects(path):
                yield file.text


def is_the_projects(path: str) -> bool:
    """Return whether a file may be part of a package that the project publishes."""
    return not _NOT_THE_PROJECTS.search(path)


def as_go_spells(module: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", module)


def remove_python_copies(site: Path, modules: Collection[str], built_under: Path) -> None:
    """Uninstall each distribution that has one of `modules`, unless it was built from the snapshot itself."""
    if site.resolve() != site:
        return
    files = _files_of(modules)
    for distribution in list(distributions(path=[str(site)])):
        installed = [path.as_posix() for path in distribution.files or ()]
        if files.isdisjoint(installed) or _source_of(distribution).startswith(built_under.as_uri()):
            continue
        for path in installed:
            file = Path(os.path.normpath(site / path))
            # The record may be the work of a patch's build.
            if file.is_relative_to(site) and file.parent.resolve() == file.parent:
                remove_path(file)
                _remove_if_empty(file.parent, site)


def remove_copies(code: Path, tree: Tree, modules: Collection[str]) -> None:
    """Remove the project's releases from what was installed in a snapshot, under whatever name or folder."""
    names = Packages(tree).npm
    files = _files_of(modules)
    own = with_folders(tree)
    for folder, below, here in os.walk(code):
        place = Path(folder)
        path = place.relative_to(code)
        if place == code:
            below[:] = [name for name in below if name != ".git"]
        elif path.as_posix() in own:
            continue
        elif "node_modules" in path.parts:
            if "package.json" in here and _npm_name((place / "package.json").read_text(errors="replace")) in names:
                remove_path(place)
        elif any(name.endswith(".dist-info") for name in below):
            for package in _packages_with(files, place):
                remove_path(package)


@dataclass(frozen=True, kw_only=True)
class Releases:
    """What a release of the project is known by: the Python modules that the real fix changes, and its npm names."""

    modules: Collection[str]
    npm_packages: Collection[str]

    def installed_in(self, libraries: Iterable[Path]) -> Iterator[Path]:
        """Yield the copies in these folders of packages, which `libraries_of` finds."""
        files = _files_of(self.modules)
        for library in libraries:
            if library.name == "node_modules":
                yield from (library / name for name in self.npm_packages)
            else:
                yield from _packages_with(files, library)


def libraries_of(installation: Path) -> list[Path]:
    """Return the places of Python's and Node's packages in an installation, or in its ``lib`` folders."""
    libraries = []
    for lib in (installation, *(path for glob in _LIBRARIES for path in installation.glob(glob))):
        libraries += [*lib.glob("python3*/*-packages"), lib / "node_modules"]
    return libraries


def _packages_with(files: Collection[str], site: Path) -> set[Path]:
    return {site / path.partition("/")[0] for path in files if (site / path).is_file()}


def _files_of(modules: Iterable[str]) -> set[str]:
    return {f"{module}{ending}" for module in modules for ending in (".py", "/__init__.py")}


def _source_of(distribution: Distribution) -> str:
    with contextlib.suppress(ValueError):
        return str(dig(json.loads(distribution.read_text("direct_url.json") or "{}"), "url") or "")
    return ""


def _remove_if_empty(folder: Path, site: Path) -> None:
    """A folder that holds only bytecode counts as empty."""
    while folder != site and folder.is_dir() and set(os.listdir(folder)) <= {"__pycache__"}:
        remove_path(folder)
        folder = folder.parent


def _npm_name(text: str) -> object:
    with contextlib.suppress(ValueError):
        name = dig(json.loads(text), "name")
        return name if isinstance(name, str) else None
    return None


def _names(candidates: Iterable[object]) -> set[str]:
    """Return those that are names. They become parts of paths."""
    return {name for name in candidates if isinstance(name, str) and _NAME.fullmatch(name) and ".." not in name}
