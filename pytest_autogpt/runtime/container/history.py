"""What a copy of the project is known by: every version of its files, and the names of its packages."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pathspec
from packaging.utils import canonicalize_name

from pytest_autogpt.core.git import Git, StoredFiles
from pytest_autogpt.core.trees import File
from pytest_autogpt.runtime.container.inventory import (
    ID_LENGTH,
    LARGEST_SOURCE,
    blob_id,
    is_source,
    is_vendored,
    package_name,
)
from pytest_autogpt.runtime.copies import Packages, is_the_projects
from pytest_autogpt.runtime.python.declarations import static_metadata
from pytest_autogpt.runtime.python.roots import import_roots, module_names

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True, kw_only=True)
class History:
    paths: dict[str, set[str]]
    """The paths that each version of a file has had, by its id. What the project has vendored is left out."""
    modules: set[str]
    """Its Python modules, each as a path without its suffix."""
    python_packages: set[str]
    npm_packages: set[str]
    npm_workspaces: set[str]
    """The names in all its package.json files. A private one may also be the name of a stranger's package."""
    ignored: pathspec.GitIgnoreSpec
    """What its top .gitignore ignores."""


def hash_algorithm(git: Git) -> str:
    return git.text("rev-parse", "--show-object-format")


def read_history(git: Git) -> History:
    paths: dict[str, set[str]] = defaultdict(set)
    options = (
        "--all",
        "--format=",
        "--raw",
        "-z",
        "--root",
        "--no-abbrev",
        "--no-renames",
        "--diff-merges=first-parent",
    )
    words = git.paths("log", "--no-show-signature", *options)
    for change, path in zip(words[::2], words[1::2], strict=True):
        paths[change.split()[3][:ID_LENGTH]].add(path)
    # An image may have been built from changes that are not committed, or with other line endings.
    algorithm = hash_algorithm(git)
    for path in filter(is_source, git.paths("ls-files", "-z", "--cached", "--recurse-submodules")):
        file = Path(git.path, path)
        if file.is_file() and file.stat().st_size < LARGEST_SOURCE:
            paths[blob_id(file.read_bytes(), algorithm)].add(path)
    for meaningless in ("0" * ID_LENGTH, blob_id(b"", algorithm)):
        paths.pop(meaningless, None)
    own_paths = {blob: {path for path in known if not is_vendored(path)} for blob, known in paths.items()}

    entries = {path: entry for path, entry in git.entries("HEAD").items() if is_the_projects(path)}
    wanted = (*_BUILD_FILES, "package.json")
    manifests = git.files({path: entry for path, entry in entries.items() if posixpath.basename(path) in wanted})
    names = set()
    for folder in set(map(posixpath.dirname, manifests)):
        beside = {name: posixpath.join(folder, name) for name in _BUILD_FILES}
        names.add(static_metadata({name: manifests[path] for name, path in beside.items() if path in manifests})[0])
    ignore_file = StoredFiles(git, entries).get(".gitignore", File(b""))
    return History(
        paths=own_paths,
        modules=module_names(entries, import_roots(entries, entries)),
        python_packages={canonicalize_name(str(name)) for name in names if name},
        npm_packages=Packages(manifests).npm,
        npm_workspaces={package_name(file.data) for file in manifests.values()} - {""},
        ignored=pathspec.GitIgnoreSpec.from_lines(ignore_file.text.splitlines()),
    )
