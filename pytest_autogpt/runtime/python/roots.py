"""The folders that a project is imported from, and the names that it owns."""

import posixpath
import re
from collections.abc import Collection, Iterable

from pytest_autogpt.core.trees import folders_of

_PROJECT_FILE = re.compile(r"((?:[^/]+/){0,3})(?:pyproject\.toml|setup\.py)")
_NOT_PRODUCT = {"tests", "test", "testing", "examples", "example", "docs", "doc", "benchmarks", "node_modules"}


def import_roots(paths: Collection[str], source_files: Iterable[str]) -> list[str]:
    """Return the folders that the project is imported from, relative to the repository, whose top is ""."""
    packages = {posixpath.dirname(path) for path in paths if posixpath.basename(path) == "__init__.py"}
    python_folders = {folder for path in paths if path.endswith(".py") for folder in folders_of(path)}
    roots = []
    for path in source_files:
        folders = list(folders_of(path))
        src = [
            folder for folder in folders if posixpath.basename(folder) == "src" and folder in python_folders - packages
        ]
        roots += src[:1] or [posixpath.dirname(folder) for folder in folders if folder in packages][:1]
    projects = {"", *(found[1] for path in paths if (found := _PROJECT_FILE.fullmatch(path)))}
    for project in sorted(projects):
        if not _NOT_PRODUCT.intersection(project.split("/")) and project.rstrip("/") not in packages - {""}:
            src_layout = project + "src" in python_folders - packages
            roots.append(project + "src" if src_layout else project.rstrip("/"))
    return list(dict.fromkeys(roots))


def module_names(paths: Iterable[str], roots: Iterable[str]) -> set[str]:
    """Return every module and regular package under `roots`, each as a path without its suffix."""
    prefixes = [f"{root}/" if root else "" for root in roots]
    return {
        path.removeprefix(prefix).removesuffix(".py").removesuffix("/__init__")
        for path in paths
        if path.endswith(".py")
        for prefix in prefixes
        if path.startswith(prefix)
    }
