"""The content that a commit only points to: submodules and Git LFS files. Both come from the user's clone."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_autogpt.core.git import Git, blob_ids
from pytest_autogpt.core.trees import SUBMODULE, Tree
from pytest_autogpt.tasks.listing import LARGEST_FILE, Listing, snapshot_entries

Entries = dict[str, tuple[str, str]]

_POINTER = re.compile(rb"version https://git-lfs\.\S+\s+oid sha256:([0-9a-f]+)\s+size \d+\s*")
_LONGEST_POINTER = 200


def with_contents_from_the_clone(git: Git, listing: Listing) -> Listing:
    """Return `listing` with the files of its submodules, and LFS content for pointers, where the clone has them."""
    after = {path: entry for path, entry in (listing.before | listing.changes).items() if entry}
    has_attributes = any(path.endswith(".gitattributes") for path in after)
    has_lfs = has_attributes and (_common_folder(git) / "lfs").is_dir()
    if not (has_lfs or _has_submodule(listing.before) or _has_submodule(after)):
        return listing
    contents = dict(listing.contents)
    old = _expanded(git, listing.before, contents)
    new = _expanded(git, after, contents)
    changes: dict[str, tuple[str, str] | None] = dict.fromkeys(old.keys() - new.keys())
    changes |= {path: entry for path, entry in new.items() if old.get(path) != entry}
    return Listing(before=old, changes=changes, contents=contents)


def how_to_fetch(tree: Tree) -> str:
    """Return the commands that would bring what a snapshot lacks, or "" if it lacks nothing."""
    for path, file in tree.items():
        if file.mode == SUBMODULE:
            return (
                f"Your clone lacks the submodule {path} at {file.text[:10]}. Run `git submodule update --init "
                f"--recursive`, and if need be `git -C {shlex.quote(path)} fetch origin {file.text}`."
            )
    for path, file in tree.items():
        if _POINTER.fullmatch(file.data[: _LONGEST_POINTER + 1]):
            return (
                f"The snapshot lacks the Git LFS content of {path}. Run `git lfs fetch --all`. "
                f"Only the smallest {LARGEST_FILE // 10**6} MB of such files are taken."
            )
    return ""


def _has_submodule(entries: Entries) -> bool:
    return any(mode == SUBMODULE for mode, _ in entries.values())


def _expanded(git: Git, entries: Mapping[str, tuple[str, str]], contents: dict[str, bytes]) -> Entries:
    """Return a repository's entries with all that they point to, and add what is not among its blobs to `contents`."""
    expanded = dict(entries) | _large_files(git, entries, contents)
    for path, (mode, commit) in entries.items():
        if mode != SUBMODULE:
            continue
        submodule = next((clone for clone in _submodules(git, path) if clone.resolve(commit)), None)
        if not submodule:
            continue
        own = snapshot_entries(submodule, commit)
        contents |= submodule.blobs(name for name in blob_ids(own.values()) if name not in contents)
        del expanded[path]
        for name, entry in _expanded(submodule, own, contents).items():
            expanded[f"{path}/{name}"] = entry
    return expanded


def _submodules(git: Git, path: str) -> Iterator[Git]:
    """Yield the repositories that may hold a submodule. It may have been moved or removed since the commit."""
    if (git.path / path / ".git").exists():
        yield Git(git.path / path)
    for folder, below, files in os.walk(_common_folder(git) / "modules"):
        if "HEAD" in files:
            below.clear()
            yield Git(Path(folder), is_bare=True)


def _large_files(git: Git, entries: Mapping[str, tuple[str, str]], contents: dict[str, bytes]) -> Entries:
    """Return entries for the smallest LFS files that fit in the limit, and add their data to `contents`."""
    files = _lfs_objects(git, entries)
    sizes = {path: file.stat().st_size for path, file in files.items()}
    taken = {}
    room = LARGEST_FILE
    for path in sorted(files, key=lambda path: (sizes[path], path)):
        room -= sizes[path]
        if room < 0:
            break
        file = files[path]
        mode = entries[path][0]
        contents[file.name] = contents.get(file.name) or file.read_bytes()
        taken[path] = (mode, file.name)
    return taken


def _lfs_objects(git: Git, entries: Mapping[str, tuple[str, str]]) -> dict[str, Path]:
    """Return where the clone keeps the content of each entry that is an LFS pointer, if it has it."""
    store = _common_folder(git) / "lfs/objects"
    if not store.is_dir():
        return {}
    sizes = git.sizes(blob_ids(entries.values()))
    small = git.blobs(name for name, size in sizes.items() if size <= _LONGEST_POINTER)
    files = {}
    for path, (_, name) in entries.items():
        if pointer := _POINTER.fullmatch(small.get(name, b"")):
            key = pointer[1].decode()
            file = store / key[:2] / key[2:4] / key
            if file.is_file():
                files[path] = file
    return files


def _common_folder(git: Git) -> Path:
    return Path(git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
