"""A task's files, as they are sent to a worker."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.git import Git, StoredFiles, blob_ids, files_of
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Sources, Task

LARGEST_FILE = 200_000_000
"""A task's files are held in memory, and written for every test run."""

_NEVER_COPIED = re.compile(rf"(^|/)({re.escape(FOLDER)}|\.git|\.\.)(/|$)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A task's files by mode and object id, so that a worker can ask for just the contents that it lacks."""

    before: dict[str, tuple[str, str]]
    changes: dict[str, tuple[str, str] | None]
    contents: dict[str, bytes] = field(default_factory=dict)
    """The files that are in no commit, by the id that stands for each."""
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


class SourceReader:
    """Turns listings into files. It keeps those of the last task, most of which the next one has too."""

    def __init__(self, read_blobs: Callable[[list[str]], dict[str, bytes]]) -> None:
        self._read_blobs = read_blobs
        self._blobs: dict[str, bytes] = {}

    def read(self, listing: Listing) -> Sources:
        written = {path: entry for path, entry in listing.changes.items() if entry}
        wanted = blob_ids([*listing.before.values(), *written.values()])
        blobs = {name: self._blobs[name] for name in wanted if name in self._blobs} | listing.contents
        if missing := [name for name in wanted if name not in blobs]:
            blobs |= self._read_blobs(missing)
        self._blobs = blobs
        changes = dict.fromkeys(listing.changes) | files_of(written, blobs)
        return Sources(before=files_of(listing.before, blobs), changes=changes)
