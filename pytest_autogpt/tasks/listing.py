"""A task's files, as they are sent to a worker."""

import hashlib
import itertools
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.git import Git, StoredFiles, blob_ids, files_of
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Sources, Task
from pytest_autogpt.core.trees import SpooledFile, Tree

LARGEST_FILE = 200_000_000
"""A file is read whole, and written for every test run."""
MOST_IN_MEMORY = 48_000_000
"""How many bytes of a task's files a worker holds. The largest files wait on disk."""
LARGEST_BATCH = 8_000_000

_NEVER_COPIED = re.compile(rf"(^|/)({re.escape(FOLDER)}|\.git|\.\.)(/|$)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A task's files by mode and object id, so that a worker can ask for just the contents that it lacks."""

    before: dict[str, tuple[str, str]]
    changes: dict[str, tuple[str, str] | None]
    contents: dict[str, bytes] = field(default_factory=dict)
    """The files that are in no commit, by the id that stands for each."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The size of each object that is to wait on disk."""
    too_large: str = ""
    """A file that is over the limit, for which the task is refused."""

    def content_key(self, task: Task) -> str:
        """Return the key of the task's verification, which no commit id or message is part of."""
        return digest([{"before": self.before, "changes": self.changes}, task.test_files, task.source_files])

    def files_before(self, git: Git) -> StoredFiles:
        made = {path: entry for path, entry in self.before.items() if entry[1] in self.contents}
        return StoredFiles(git, self.before, files_of(made, self.contents))


def snapshot_entries(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    """Return the mode and object id of each of a commit's files that a snapshot may have."""
    return {path: entry for path, entry in git.entries(commit).items() if not _NEVER_COPIED.search(path)}


def to_spool(sizes: Mapping[str, int]) -> dict[str, int]:
    """Return those of a task's objects that do not fit in memory."""
    if sum(sizes.values()) <= MOST_IN_MEMORY:
        return {}
    spooled = {}
    total = 0
    for name in sorted(sizes, key=sizes.__getitem__):
        total += sizes[name]
        if total > MOST_IN_MEMORY / 3:
            spooled[name] = sizes[name]
    return spooled


class SourceReader:
    """Turns listings into files. It keeps those of the last task, most of which the next one has too."""

    def __init__(self, read_blobs: Callable[[list[str]], dict[str, bytes]]) -> None:
        self._read_blobs = read_blobs
        self._blobs: dict[str, bytes] = {}
        self._spooled: dict[str, tuple[Callable[[], bytes], str]] = {}
        """For each object on disk, a way to read it, and its SHA-1."""

    def read(self, listing: Listing) -> Sources:
        written = {path: entry for path, entry in listing.changes.items() if entry}
        names = blob_ids([*listing.before.values(), *written.values()])
        wanted = [name for name in names if name not in listing.sizes]
        self._blobs = {name: self._blobs[name] for name in wanted if name in self._blobs}
        self._blobs |= listing.contents
        if missing := [name for name in wanted if name not in self._blobs]:
            self._blobs |= self._read_blobs(missing)
        self._spool(listing.sizes)
        before = self._files(listing.before, listing.sizes)
        changes = dict.fromkeys(listing.changes) | self._files(written, listing.sizes)
        return Sources(before=before, changes=changes)

    def _files(self, entries: Mapping[str, tuple[str, str]], on_disk: Mapping[str, int]) -> Tree:
        small = {path: entry for path, entry in entries.items() if entry[1] not in on_disk}
        in_memory = files_of(small, self._blobs)
        return {
            path: in_memory.get(path) or SpooledFile.of(*self._spooled[name], mode)
            for path, (mode, name) in entries.items()
        }

    @cached_property
    def _spool_file(self) -> IO[bytes]:
        """It holds real fixes, so it has no name by which an agent could come upon it."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _read_spooled(self, offset: int, size: int) -> bytes:
        return os.pread(self._spool_file.fileno(), size, offset)

    def _spool(self, sizes: Mapping[str, int]) -> None:
        missing = [name for name in sizes if name not in self._spooled]
        totals = itertools.accumulate(sizes[name] for name in missing)
        batch_numbers = {name: total // LARGEST_BATCH for name, total in zip(missing, totals, strict=True)}
        for _, batch in itertools.groupby(missing, batch_numbers.__getitem__):
            for name, data in self._read_blobs(list(batch)).items():
                read = partial(self._read_spooled, self._spool_file.tell(), len(data))
                self._spool_file.write(data)
                self._spool_file.flush()
                sha1 = hashlib.sha1(data, usedforsecurity=False).hexdigest()
                self._spooled[name] = (read, sha1)
