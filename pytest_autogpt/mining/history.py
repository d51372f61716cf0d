"""One streamed ``git log``, read newest first, with a look ahead for the commits of a merged branch."""

import heapq
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pytest_autogpt.git import Git

LONGEST_BRANCH = 100

# Each of these overrides a setting that a user's git config could otherwise change.
_LOG = (
    *("log", "--date-order", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-merges=first-parent"),
    *("--no-show-signature", "--no-notes", "--no-color", "--no-relative", "--encoding=UTF-8"),
    *(f"-O{os.devnull}", "--format=%H %at %ct %P%n%an <%ae>%n%B"),
)


class Change(NamedTuple):
    path: str
    old: str
    """The blob id before, or "" for an added file."""
    new: str


@dataclass(slots=True)
class Commit:
    id: str
    parents: list[str]
    author: str
    authored: int
    committed: int
    message: str
    changes: list[Change]
    position: int

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()


class History:
    """Commits come after all of their children."""

    def __init__(self, git: Git, tip: str, since: str | None) -> None:
        self._stream = _parse(git.fields(*_LOG, *([f"--since={since}"] if since else []), tip, "--"))
        self._queue: deque[Commit] = deque()
        self._ahead: dict[str, Commit] = {}

    def __iter__(self) -> Iterator[Commit]:
        while self._queue or self._read_one():
            yield self._ahead.pop(self._queue.popleft().id)

    def branch_of(self, merge: Commit) -> list[Commit] | None:
        """The commits that `merge` brought in, newest first; None if there are too many for one change."""
        on_mainline = {merge.parents[0]: True} | dict.fromkeys(merge.parents[1:], False)
        queue = [(found.position, found.id) for found in map(self._find, on_mainline) if found]
        heapq.heapify(queue)
        branch = []
        while not all(on_mainline[name] for _, name in queue):
            commit = self._ahead[heapq.heappop(queue)[1]]
            if not on_mainline[commit.id]:
                branch.append(commit)
                if len(branch) > LONGEST_BRANCH:
                    return None
            for parent in commit.parents:
                if parent not in on_mainline and (found := self._find(parent)):
                    heapq.heappush(queue, (found.position, parent))
                on_mainline[parent] = on_mainline.get(parent, False) or on_mainline[commit.id]
        return branch

    def _find(self, name: str) -> Commit | None:
        while name not in self._ahead and self._read_one():
            pass
        return self._ahead.get(name)

    def _read_one(self) -> bool:
        commit = next(self._stream, None)
        if commit:
            self._queue.append(commit)
            self._ahead[commit.id] = commit
        return commit is not None


def _parse(fields: Iterator[bytes]) -> Iterator[Commit]:
    commit, position = None, 0
    for field in fields:
        field = field.lstrip(b"\n")
        if field.startswith(b":"):
            assert commit
            old_mode, new_mode, old, new, _ = field[1:].decode().split()
            path = os.fsdecode(next(fields))
            commit.changes.append(Change(path, _blob(old_mode, old), _blob(new_mode, new)))
        elif field:
            if commit:
                yield commit
            header, author, message = field.decode(errors="replace").split("\n", 2)
            name, authored, committed, *parents = header.split()
            position += 1
            commit = Commit(name, parents, author, int(authored), int(committed), message, [], position)
    if commit:
        yield commit


def _blob(mode: str, name: str) -> str:
    return name if mode.startswith(("10", "12")) else ""
