"""Finding what an agent changed, from the files alone: it may have committed, or broken ``.git``."""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from pytest_autogpt.core.keys import differing_keys
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, SUBMODULE, SYMLINK, File, SpooledFile, Tree, with_folders

LARGEST_NEW_FILE = 50_000_000

Stamp = tuple[int, int, int, int]
"""A file's mode, size, inode and time, which change when it is written."""

_CACHES = GitIgnoreSpec.from_lines(
    [
        "__pycache__",
        "*.py[co]",
        "*.egg-info",
        ".eggs",
        ".*_cache",
        ".hypothesis",
        ".tox",
        ".nox",
        ".coverage",
        ".coverage.*",
        "node_modules",
        ".DS_Store",
    ]
)
_BUILD_FOLDERS = {"build", "dist", "htmlcov", "target"}
_CACHE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
_PRODUCT_SUFFIXES = {".so", ".dylib", ".o", ".a", ".class", ".log", ".tmp", ".orig", ".bak", ".swp"}


@dataclass(frozen=True, kw_only=True)
class FileManifest:
    """A record of a snapshot's files at the moment when the agent began."""

    digests: dict[str, str]
    generated: frozenset[str]
    """The files and folders that set-up made."""
    altered: dict[str, File]
    """The files that differ from the task's own, because an overlay or set-up changed them."""
    unpatched: dict[str, Stamp] = field(default_factory=dict)
    """The files that set-up made, in submodules or elsewhere, but for caches and builds. No patch can hold them."""


def take_manifest(root: Path, tree: Tree, expected: Collection[str]) -> FileManifest:
    """Record the files under `root`.

    `tree` holds the task's own files, and `expected` lists the paths that the overlay and the real fix have.
    """
    known = with_folders([*tree, *expected])
    digests = {}
    generated = set()
    altered = {}
    for path in _walk(root, lambda folder: folder in known):
        if path not in known:
            generated.add(path)
        elif file := read_file(root / path):
            digests[path] = file.digest
            if file != tree.get(path):
                altered[path] = file
    return FileManifest(
        digests=digests,
        generated=frozenset(generated),
        altered=altered,
        unpatched=_unpatched(root, tree, generated),
    )


def changes_since(
    before: FileManifest, root: Path, tree: Tree, expected: Collection[str], source_folders: Collection[str]
) -> tuple[dict[str, File | None], list[str]]:
    """Return the files that changed since the manifest `before`, and the paths that were too large to take.

    A deleted file is given as None. Caches and build products are left out.
    """
    known = with_folders([*before.digests, *tree, *expected])
    submodules = _submodules(tree)
    is_ignored = _ignore_rules(tree)

    def is_product(path: str, suffix: str = "") -> bool:
        name = path.rpartition("/")[2]
        if path in before.generated or path in _BUILD_FOLDERS or _CACHES.match_file(name):
            return True
        if not is_ignored(path + suffix):
            return False
        if path.partition("/")[0] in source_folders:
            # Loose ignore rules (`lib/`, `*.bin`) must not cost a fix its new files.
            return PurePosixPath(path).suffix in _PRODUCT_SUFFIXES
        return True

    def enter(folder: str) -> bool:
        if folder in known:
            return folder not in submodules
        return not is_product(folder, "/") and not _is_marked_as_cache(root / folder)

    changes: dict[str, File | None] = dict.fromkeys(before.digests)
    too_large = []
    for path in _walk(root, enter):
        if path not in known and is_product(path):
            continue
        size = (root / path).lstat().st_size
        if _is_too_large(size, path, tree):
            too_large.append(path)
            changes.pop(path, None)
        elif file := _read_lazily(root / path):
            changes[path] = file
            if file.digest == before.digests.get(path):
                del changes[path]
    return changes, too_large


def lost_edits(before: FileManifest, root: Path, tree: Tree) -> list[str]:
    """Return the paths that have been written or deleted in what set-up made."""
    return differing_keys(before.unpatched, _unpatched(root, tree, before.generated))


def stamps_under(root: Path) -> dict[str, Stamp]:
    """Return the stamp of each file under `root`, but for git's own and for bytecode."""
    stamps = {}
    for path in _walk(root, lambda folder: PurePosixPath(folder).name != "__pycache__"):
        stamp = _stamp_of(root / path)
        if stamp and not stat.S_ISDIR(stamp[0]):
            stamps[path] = stamp
    return stamps


def read_file(path: Path) -> File | None:
    """Read a file or link. Return None if it is missing, or git cannot store it: a folder, pipe, socket or device."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return File(os.fsencode(os.readlink(path)), SYMLINK)
    if not stat.S_ISREG(mode):
        return None
    if not mode & stat.S_IRUSR:
        path.chmod(mode | stat.S_IRUSR)
    if mode & stat.S_IXUSR:
        return File(path.read_bytes(), EXECUTABLE)
    return File(path.read_bytes(), REGULAR)


def _unpatched(root: Path, tree: Tree, generated: Collection[str]) -> dict[str, Stamp]:
    def is_work(path: str) -> bool:
        name = PurePosixPath(path).name
        return not (name in _BUILD_FOLDERS or _CACHES.match_file(name) or _is_marked_as_cache(root / path))

    stamps = {}
    for top in filter(is_work, {*generated, *_submodules(tree)}):
        if (root / top).is_symlink():
            continue
        for path in (top, *_walk(root, is_work, f"{top}/")):
            stamp = _stamp_of(root / path)
            if stamp and stat.S_ISREG(stamp[0]):
                stamps[path] = stamp
    return stamps


def _is_marked_as_cache(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _CACHE_MARKERS)


def _is_too_large(size: int, path: str, tree: Tree) -> bool:
    if size <= LARGEST_NEW_FILE:
        return False
    if path not in tree:
        return True
    growth = size - len(tree[path].data)
    return growth > LARGEST_NEW_FILE


def _read_lazily(path: Path) -> File | None:
    """Return a file that is read each time that it is wanted, so that many of them take no more memory than one."""
    file = read_file(path)
    if file is None or file.mode == SYMLINK:
        return file
    return SpooledFile.of(path.read_bytes, file.digest.removeprefix(file.mode), file.mode)


def _stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns


def _submodules(tree: Tree) -> set[str]:
    return {path for path, file in tree.items() if file.mode == SUBMODULE}


def _walk(root: Path, enter: Callable[[str], bool], prefix: str = "") -> Iterator[str]:
    """Yield the paths of files and links, and of the folders that `enter` refused."""
    prefixes = [prefix]
    while prefixes:
        prefix = prefixes.pop()
        for entry in _entries(root / prefix):
            path = prefix + entry.name
            if entry.is_dir(follow_symlinks=False) and enter(path):
                prefixes.append(path + "/")
            else:
                yield path


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Yield those of a folder's entries that git could store."""
    if not os.path.isdir(folder):
        return
    if not os.access(folder, os.R_OK | os.X_OK):
        folder.chmod(0o700)
    for entry in list(os.scandir(folder)):
        if entry.name.lower() == ".git":
            continue
        if entry.is_symlink() and entry.name.lower() == ".gitmodules":
            continue
        if not os.path.lexists(entry.path):
            continue  # Its path is too long to be used.
        yield entry


def _ignore_rules(tree: Tree) -> Callable[[str], bool]:
    """Return a test for whether the project's own .gitignore files ignore a path.

    The agent's edits to them, and the user's global rules, do not count.
    """
    specs = {}
    for path, file in tree.items():
        if path.rpartition("/")[2] == ".gitignore":
            patterns = [line for line in file.text.splitlines() if _is_pattern(line)]
            specs[path.removesuffix(".gitignore")] = GitIgnoreSpec.from_lines(patterns)

    def is_ignored(path: str) -> bool:
        for folder, spec in specs.items():
            if path.startswith(folder) and spec.match_file(path.removeprefix(folder)):
                return True
        return False

    return is_ignored


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True
