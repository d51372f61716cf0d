"""A task's files, as they are sent to a worker."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_autogpt.core.git import blob_ids, files_of
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Sources, Task


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A task's files by mode and object id, so that a worker can ask for just the contents that it lacks."""

    before: dict[str, tuple[str, str]]
    changes: dict[str, tuple[str, str] | None]

    def content_key(self, task: Task) -> str:
        """Return the key of the task's verification, which no commit id or message is part of."""
        return digest([self, task.test_files, task.source_files])


class SourceReader:
    """Turns listings into files. It keeps those of the last task, most of which the next one has too."""

    def __init__(self, read_blobs: Callable[[list[str]], dict[str, bytes]]) -> None:
        self._read_blobs = read_blobs
        self._blobs: dict[str, bytes] = {}

    def read(self, listing: Listing) -> Sources:
        written = {path: entry for path, entry in listing.changes.items() if entry}
        wanted = blob_ids([*listing.before.values(), *written.values()])
        blobs = {name: self._blobs[name] for name in wanted if name in self._blobs}
        if missing := [name for name in wanted if name not in blobs]:
            blobs |= self._read_blobs(missing)
        self._blobs = blobs
        changes = dict.fromkeys(listing.changes) | files_of(written, blobs)
        return Sources(before=files_of(listing.before, blobs), changes=changes)
