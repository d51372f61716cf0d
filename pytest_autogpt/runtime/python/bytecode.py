"""Keeping the bytecode of a project's files, and of its tests as pytest rewrites them, from one test run to the next.

It is taken only from runs of the project's own code, and put only into snapshots where no agent will run. A
project that has a hand in how modules are compiled gets none.
"""

import contextlib
import hashlib
import marshal
import os
import struct
from collections.abc import Callable
from pathlib import Path

from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.trees import SYMLINK, Tree
from pytest_autogpt.runtime.python.uv import cache_root

_CHECKED_BY_TIME = b"\0\0\0\0"
_CHANGES_COMPILING = (
    *(b"source_to_code", b"SourceFileLoader", b"meta_path", b"path_hooks", b"codecs.register", b"cache_from_source"),
    *(b"install_import_hook", b"beartype.claw"),
)


def bytecode_root() -> Path:
    """Return the cache. It holds real fixes, so a sandbox must hide it."""
    folder = cache_root() / "bytecode"
    # Only a folder that is there can be hidden.
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


class Bytecode:
    """The cached bytecode for one snapshot of `tree`, in `code`. `environment` is a key for its Python and packages."""

    def __init__(self, tree: Tree, code: Path, environment: object) -> None:
        self._tree, self._code, self._root = tree, str(code), os.fsencode(code)
        # Bytecode names its file. That name is replaced, which needs one of the same length.
        self._folder = bytecode_root() / digest([environment, len(self._root)])
        self._sources = [path for path, file in tree.items() if path.endswith(".py") and file.mode != SYMLINK]
        # The bytecode of a file may then depend on other files, such as those of the real fix.
        if any(sign in data for data in (tree[path].data for path in self._sources) for sign in _CHANGES_COMPILING):
            self._sources = []
        self._given: dict[str, set[str]] = {}

    def put_in(self, is_wanted: Callable[[str], bool]) -> None:
        """Write the cached bytecode of each wanted file that set-up has left as it was."""
        cached = set(os.listdir(self._folder)) if self._folder.is_dir() else set()
        for path in filter(is_wanted, self._sources) if cached else ():
            with contextlib.suppress(OSError, EOFError, ValueError):
                if (key := self._key(path)) in cached and (header := self._header(path)):
                    root, compiled = marshal.loads((self._folder / key).read_bytes())
                    os.makedirs(folder := self._cache_of(path), exist_ok=True)
                    for name, data in compiled.items():
                        with open(f"{folder}/{name}", "xb") as file:
                            file.write(data[:4] + header + data[16:].replace(root, self._root))
                    self._given[path] = set(compiled)

    def take_new(self) -> None:
        """Cache what the run has compiled."""
        listings: dict[str, list[str]] = {}
        for path in self._sources:
            folder, stem = self._cache_of(path), os.path.basename(path).removesuffix("py")
            if folder not in listings:
                listings[folder] = os.listdir(folder) if os.path.isdir(folder) else []
            names = {name for name in listings[folder] if name.startswith(stem) and name.endswith(".pyc")}
            with contextlib.suppress(OSError):
                if names - self._given.get(path, set()) and (header := self._header(path)):
                    found = {name: Path(folder, name).read_bytes() for name in names}
                    compiled = {name: data for name, data in found.items() if data[4:16] == header}
                    write_whole(self._folder / self._key(path), marshal.dumps((self._root, compiled)))

    def _key(self, path: str) -> str:
        return hashlib.sha1(os.fsencode(path) + self._tree[path].digest.encode(), usedforsecurity=False).hexdigest()

    def _cache_of(self, path: str) -> str:
        return os.path.join(self._code, os.path.dirname(path), "__pycache__")

    def _header(self, path: str) -> bytes:
        """Return what a current .pyc says of its source, or nothing if the source is not the tree's."""
        with open(f"{self._code}/{path}", "rb") as file:
            found, is_same = os.fstat(file.fileno()), file.read() == self._tree[path].data
        return _CHECKED_BY_TIME + struct.pack("<II", int(found.st_mtime), found.st_size) if is_same else b""
