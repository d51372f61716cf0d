"""The folders that a project is imported from, and the names that it owns."""

import posixpath
import re
from collections.abc import Collection, Iterable

from pytest_autogpt.core.trees import folders_of

_PROJECT_FILE = re.compile(r"((?:[^/]+/){0,3})(?:pyproject\.toml|setup\.py)")
_NOT_PRODUCT = {
    "tests",
    "test",
    "testing",
    "examples",
    "example",
    "docs",
    "doc",
    "benchmarks",
    "node_modules",
}


def import_roots(paths: Collection[str], source_files: Iterable[str]) -> list[str]:
    """Return the folders that the project is imported from. The repository's top is ""."""
    packages = set()
    python_folders: set[str] = set()
    projects = {""}
    for path in paths:
        if posixpath.basename(path) == "__init__.py":
            packages.add(posixpath.dirname(path))
        if path.endswith(".py"):
            python_folders.update(folders_of(path))
        if project_file := _PROJECT_FILE.fullmatch(path):
            projects.add(project_file[1])
    plain_folders = python_folders - packages

    roots = []
    for path in source_files:
        root = _root_above(path, packages, plain_folders)
        if root is not None:
            roots.append(root)
    for prefix in sorted(projects):
        folder = prefix.rstrip("/")
        is_package = bool(folder) and folder in packages
        if is_package or _NOT_PRODUCT.intersection(folder.split("/")):
            continue
        if f"{prefix}src" in plain_folders:
            roots.append(f"{prefix}src")
        else:
            roots.append(folder)
    return list(dict.fromkeys(roots))


def module_names(paths: Iterable[str], roots: Iterable[str]) -> set[str]:
    """Return every module and regular package under `roots`, each as a path without its suffix."""
    prefixes = [posixpath.join(root, "") for root in roots]
    names = set()
    for path in paths:
        if not path.endswith(".py"):
            continue
        for prefix in prefixes:
            if path.startswith(prefix):
                names.add(path.removeprefix(prefix).removesuffix(".py").removesuffix("/__init__"))
    return names


def _root_above(path: str, packages: set[str], plain_folders: set[str]) -> str | None:
    """Return a source file's ``src`` folder, or else the folder that holds its outermost package."""
    for folder in folders_of(path):
        if posixpath.basename(folder) == "src" and folder in plain_folders:
            return folder
    for folder in folders_of(path):
        if folder in packages:
            return posixpath.dirname(folder)
    return None
