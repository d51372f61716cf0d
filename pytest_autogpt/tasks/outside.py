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
    has_lfs = any(path.endswith(".gitattributes") for path in after) and (_common_folder(git) / "lfs").is_dir()
    if not has_lfs and all(mode != SUBMODULE for mode, _ in (*listing.before.values(), *after.values())):
        return listing
    contents = dict(listing.contents)
    old, new = (_expanded(git, entries, contents) for entries in (listing.before, after))
    changes: dict[str, tuple[str, str] | None] = dict.fromkeys(old.keys() - new.keys())
    return Listing(before=old, changes=changes | {p: e for p, e in new.items() if old.get(p) != e}, contents=contents)


def how_to_fetch(tree: Tree) -> str:
    """Return the commands that would bring what a snapshot lacks, or "" if it lacks nothing."""
    for path, file in tree.items():
        if file.mode == SUBMODULE:
            return (
                f"Your clone lacks the submodule {path} at {file.text[:10]}. Run `git submodule update --init "
                f"--recursive`, and if need be `git -C {shlex.quote(path)} fetch origin {file.text}`."
            )
    for path in (path for path, file in tree.items() if _POINTER.fullmatch(file.data[: _LONGEST_POINTER + 1])):
        return (
            f"The snapshot lacks the Git LFS content of {path}. Run `git lfs fetch --all`. "
            f"Only the smallest {LARGEST_FILE // 10**6} MB of such files are taken."
        )
    return ""


def _expanded(git: Git, entries: Mapping[str, tuple[str, str]], contents: dict[str, bytes]) -> Entries:
    """Return a repository's entries with all that they point to, and add what is not among its blobs to `contents`."""
    found = dict(entries) | _large_files(git, entries, contents)
    for path, (_, commit) in [(path, entry) for path, entry in entries.items() if entry[0] == SUBMODULE]:
        if inner := next((each for each in _submodules(git, path) if each.resolve(commit)), None):
            own = snapshot_entries(inner, commit)
            contents |= inner.blobs(name for name in blob_ids(own.values()) if name not in contents)
            del found[path]
            found |= {f"{path}/{name}": entry for name, entry in _expanded(inner, own, contents).items()}
    return found


def _submodules(git: Git, path: str) -> Iterator[Git]:
    """Yield the repositories that may hold a submodule. It may have been moved or removed since the commit."""
    if (git.path / path / ".git").exists():
        yield Git(git.path / path)
    for folder, below, files in os.walk(_common_folder(git) / "modules"):
        if "HEAD" in files:
            below.clear()
            yield Git(Path(folder), is_bare=True)


def _large_files(git: Git, entries: Mapping[str, tuple[str, str]], contents: dict[str, bytes]) -> Entries:
    store = _common_folder(git) / "lfs/objects"
    sizes = git.sizes(blob_ids(entries.values())) if store.is_dir() else {}
    small = git.blobs(name for name, size in sizes.items() if size <= _LONGEST_POINTER)
    pointers = {
        path: found[1].decode()
        for path, (_, name) in entries.items()
        if (found := _POINTER.fullmatch(small.get(name, b"")))
    }
    files = {path: file for path, key in pointers.items() if (file := store / key[:2] / key[2:4] / key).is_file()}
    taken, room = {}, LARGEST_FILE
    for path, file in sorted(files.items(), key=lambda each: (each[1].stat().st_size, each[0])):
        if (room := room - file.stat().st_size) >= 0:
            contents[file.name] = contents.get(file.name) or file.read_bytes()
            taken[path] = entries[path][0], file.name
    return taken


def _common_folder(git: Git) -> Path:
    return Path(git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
