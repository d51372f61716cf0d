"""``install_cmd``: dependencies that are installed once for each set of manifests, and shared by snapshots.

The command sees only the manifests and lock files, so nothing that it makes can hold a task's answer.
"""

import contextlib
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.core.trees import File, Tree

Places = Mapping[str, Path]
"""The folders that an install may add to, by name: the code, and Python's packages."""

_LOCK_FILE = r"[^/]*\.lockb?|[^/]*-lock\.(json|yaml)|npm-shrinkwrap\.json|go\.sum"
_MANIFEST = re.compile(
    rf"(^|/)({_LOCK_FILE}|package\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|\.yarn/.*"
    r"|patches/[^/]*\.patch|Gemfile|[^/]*\.gemspec|composer\.json|go\.(mod|work)|Cargo\.toml|mix\.exs|pom\.xml"
    r"|pyproject\.toml|Pipfile|[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in))$"
)
_NOT_INSTALLED = {"scripts", "description", "keywords", "exports", "files", "main", "module", "types", "contributors"}
"""The keys of package.json that an install does without. Its scripts would build the source, which is not there."""


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path)) and "node_modules/" not in path


def manifests_of(tree: Tree) -> Tree:
    manifests = {}
    for path, file in tree.items():
        if not is_manifest(path):
            continue
        if path.endswith("package.json"):
            manifests[path] = _with_only_install_keys(file)
        else:
            manifests[path] = file
    return manifests


def _with_only_install_keys(package_json: File) -> File:
    try:
        entries = json.loads(package_json.text).items()
    except (ValueError, AttributeError):
        return package_json
    kept = {key: value for key, value in entries if key not in _NOT_INSTALLED}
    return File(json.dumps(kept).encode())


def is_locked(manifests: Tree) -> bool:
    return any(re.fullmatch(_LOCK_FILE, path) for path in manifests)


class Install:
    """What one run of the command made."""

    def __init__(self, key: object, manifests: Tree, cache: Path) -> None:
        self._manifests = manifests
        self._folder = cache / "installs" / digest([key, tree_digest(manifests)])

    def copy_to(
        self, places: Places, make: Callable[[], contextlib.AbstractContextManager[Places]], *, may_link: bool
    ) -> None:
        """Put the result in a snapshot's `places`. If it is not cached, `make` runs the command and yields its places.

        With `may_link` the files are hard links, which is far quicker. A test that writes through one spoils the cache,
        which is then made anew. Whatever an agent wrote must get copies.
        """
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self._folder}.lock"):
            self._make_unless_intact(make)
            for name, place in places.items():
                if may_link and self._folder.stat().st_dev == place.stat().st_dev:
                    _copy(self._folder / name, place, os.link)
                else:
                    _copy(self._folder / name, place, shutil.copy2)

    def _make_unless_intact(self, make: Callable[[], contextlib.AbstractContextManager[Places]]) -> None:
        seal = self._folder.with_suffix(".seal")
        if seal.exists() and seal.read_text() == self._state():
            return
        seal.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        with make() as made:
            self._keep(made)
        seal.write_text(self._state())

    def _keep(self, places: Places) -> None:
        for name, place in places.items():
            (self._folder / name).mkdir(parents=True)
            # Copied, since a package manager's files may be links into a store of its own.
            _copy(place, self._folder / name, shutil.copy2, skip={*self._manifests, ".git"})

    def _state(self) -> str:
        stamps = []
        for path, status in _files(self._folder):
            stamps.append((path, status.st_size, status.st_mtime_ns, status.st_mode))
        return digest(stamps)


def _files(folder: Path | str) -> Iterator[tuple[str, os.stat_result]]:
    if not os.path.isdir(folder):
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        status = entry.stat(follow_symlinks=False)
        if stat.S_ISDIR(status.st_mode):
            yield from _files(entry.path)
        else:
            yield entry.path, status


def _copy(
    source: Path | str,
    target: Path | str,
    copy: Callable[[str, str], object],
    skip: Collection[str] = (),
    prefix: str = "",
) -> None:
    """Copy a folder into another. What the target has stays, and no link there is followed."""
    existing = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(target)}
    for entry in os.scandir(source):
        if prefix + entry.name in skip:
            continue
        is_folder = entry.is_dir(follow_symlinks=False)
        if entry.name in existing:
            both_are_folders = is_folder and existing[entry.name]
            if not both_are_folders:
                continue
        destination = os.path.join(target, entry.name)
        if is_folder:
            os.makedirs(destination, exist_ok=True)
            _copy(entry.path, destination, copy, skip, f"{prefix}{entry.name}/")
        elif entry.is_symlink():
            os.symlink(os.readlink(entry.path), destination)
        else:
            copy(entry.path, destination)
