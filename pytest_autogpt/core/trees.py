"""Working on trees of files in memory."""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import tomli

REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"

_CODE = re.compile(
    r"\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kt|scala|cs|c|cc|cpp|h|swift|exs?"
    r"|lua|sh)$"
)


@dataclass(frozen=True, slots=True)
class File:
    """A file as git stores it. A link's data is its target."""

    data: bytes
    mode: str = REGULAR

    @property
    def text(self) -> str:
        return self.data.decode("utf-8-sig", "replace")

    @property
    def digest(self) -> str:
        return self.mode + hashlib.sha1(self.data, usedforsecurity=False).hexdigest()


class SpooledFile(File):
    """A file whose data waits on disk, and is read each time that it is wanted. It equals a `File` like it."""

    __slots__ = ("_read", "_sha1")
    _read: Callable[[], bytes]
    _sha1: str

    def __new__(cls, data: bytes, mode: str) -> File:  # type: ignore[misc]
        """`dataclasses.replace` calls this, and gets a plain file."""
        return File(data, mode)

    @classmethod
    def of(cls, read: Callable[[], bytes], sha1: str, mode: str) -> Self:
        file = object.__new__(cls)
        for name, value in {"_read": read, "_sha1": sha1, "mode": mode}.items():
            object.__setattr__(file, name, value)
        return file

    @property
    def data(self) -> bytes:
        return self._read()

    @property
    def digest(self) -> str:
        return self.mode + self._sha1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash((self.data, self.mode))


Files = Mapping[str, File]
"""A tree that is only read, and whose files may be read only when they are asked for."""
Tree = dict[str, File]
"""A set of files, keyed by their paths from the repository's root."""


def folders_of(path: str) -> Iterator[str]:
    """Yield the folders that contain `path`, outermost first: ``a`` and ``a/b`` for ``a/b/c``."""
    end = path.find("/")
    while end != -1:
        yield path[:end]
        end = path.find("/", end + 1)


def with_folders(paths: Collection[str]) -> set[str]:
    return {*paths, *(folder for path in paths for folder in folders_of(path))}


def overlaid(base: Tree, top: Mapping[str, File | None]) -> Tree:
    """Return `base` with the files of `top` laid over it. A None in `top` deletes that path.

    A file or link of `base` that is in the way of a new folder is removed, and vice versa.
    """
    files = {path: file for path, file in top.items() if file}
    folders = {folder for path in files for folder in folders_of(path)}
    # Only a path that is new as a file can have been a folder.
    replaced = tuple(f"{path}/" for path in files if path not in base)
    return {
        path: file
        for path, file in base.items()
        if path not in top and path not in folders and not path.startswith(replaced)
    } | files


def follow(tree: Mapping[str, File], path: str) -> str | None:
    """Return the path that `path` leads to once links are followed, or None if they loop or leave the tree."""
    done: list[str] = []
    ahead = path.split("/")
    hops = 0
    while ahead:
        part = ahead.pop(0)
        if part == "..":
            if not done:
                return None
            done.pop()
        elif part not in ("", "."):
            file = tree.get(posixpath.join(*done, part))
            if file is None or file.mode != SYMLINK:
                done.append(part)
                continue
            hops += 1
            if file.data.startswith(b"/") or hops > 40:
                return None
            ahead = os.fsdecode(file.data).split("/") + ahead
    return "/".join(done)


def text_of(tree: Files, path: str) -> str:
    file = tree.get(follow(tree, path) or "")
    return file.text if file else ""


def toml_of(tree: Files, path: str) -> dict[str, Any]:
    """Parse a TOML file of `tree`. Return an empty table if it is missing or broken, as it can be in old commits."""
    try:
        return tomli.loads(text_of(tree, path))
    except tomli.TOMLDecodeError:
        return {}


def table_of(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def dig(table: object, *keys: str) -> Any:
    """Return the value at `keys` in nested mappings, or None if any level is missing."""
    for key in keys:
        table = table.get(key) if isinstance(table, Mapping) else None
    return table


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))
