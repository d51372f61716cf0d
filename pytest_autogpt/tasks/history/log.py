"""One streamed ``git log``, read newest first, with a look ahead for the commits of a merged branch."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from pytest_autogpt.core.git import Git

LONGEST_BRANCH = 100
LONGEST_MESSAGE = 100_000
"""A commit with more characters in its message is no task."""

# Each of these overrides a setting that a user's git config could otherwise change.
_LOG = (
    *("log", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-merges=first-parent"),
    *("--no-show-signature", "--no-notes", "--no-color", "--no-relative", "--encoding=UTF-8"),
    *(f"-O{os.devnull}", "--format=%x00%H %at %ct %P%n%an <%ae>%n%B"),
)
_BETWEEN_COMMITS = b"\0\0"
_CHANGE = re.compile(r":(\d\d)\d+ (\d\d)\d+ (\w+) (\w+) \w+\0([^\0]+)")
_FILE_MODES = ("10", "12")


class Change(NamedTuple):
    """One file that a commit changed."""

    path: str
    old: str
    """The blob id before the commit, or "" for an added file."""
    new: str

    @property
    def blobs(self) -> list[str]:
        return [blob for blob in (self.old, self.new) if blob]


class Commit:
    """One commit of the log. Its changes are parsed only on demand, because most commits are skipped."""

    __slots__ = ("_raw_changes", "author", "authored", "committed", "id", "message", "owner", "parents", "position")

    def __init__(self, record: bytes) -> None:
        text, _, self._raw_changes = record.lstrip(b"\0").partition(b"\0")
        header, self.author, self.message = text.decode(errors="replace").split("\n", 2)
        self.message = self.message[: LONGEST_MESSAGE + 1]
        self.id, self.authored, self.committed, *self.parents = header.split()
        self.position = 0
        self.owner = 0
        """The position of the oldest commit on the first-parent line that holds this one."""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()

    def changes(self) -> Iterator[Change]:
        return parse_changes(self._raw_changes)


def parse_changes(raw: bytes) -> Iterator[Change]:
    """Read what git prints for ``--raw -z``."""
    for change in _CHANGE.finditer(os.fsdecode(raw)):
        old_mode, new_mode, old, new, path = change.groups()
        yield Change(path, old if old_mode in _FILE_MODES else "", new if new_mode in _FILE_MODES else "")


@contextlib.contextmanager
def read_history(git: Git, tip: str) -> Iterator["History"]:
    with ThreadPoolExecutor(1) as sorter, git.records(_BETWEEN_COMMITS, *_LOG, tip, "--") as records:
        order = sorter.submit(git.text, "rev-list", "--date-order", tip, "--")
        yield History(_in_order(map(Commit, records), order), tip)


def _in_order(commits: Iterator[Commit], order: Future[str]) -> Iterator[Commit]:
    """git prints nothing in order until it has walked the whole history. So the commits are read meanwhile."""
    waiting = {}
    for commit in commits:
        waiting[commit.id] = commit
        if order.done():
            break
    for position, name in enumerate(order.result().split()):
        while name not in waiting:
            commit = next(commits)
            waiting[commit.id] = commit
        commit = waiting.pop(name)
        commit.position = position
        yield commit


class History:
    """The stream of commits, in which each comes after all of its children."""

    def __init__(self, commits: Iterator[Commit], tip: str) -> None:
        self._stream = commits
        self._queue: deque[Commit] = deque()
        self._ahead: dict[str, Commit] = {}
        self._next_on_line = tip
        self._owners: dict[str, int] = {}

    def __iter__(self) -> Iterator[Commit]:
        while self._queue or self._read_one():
            yield self._ahead.pop(self._queue.popleft().id)

    def branch_of(self, merge: Commit) -> list[Commit] | None:
        """Return the commits that `merge` brought in, newest first, or None if there are too many for one change."""
        if merge.owner == merge.position:
            return self._owned_by(merge)
        return self._beyond_first_parent(merge)

    def _owned_by(self, merge: Commit) -> list[Commit] | None:
        """Return the branch of a merge on the first-parent line. This needs no walk down to where the branch began."""
        branch: dict[str, Commit] = {}
        ahead = merge.parents[1:]
        while ahead:
            commit = self._find(ahead.pop())
            if commit and commit.owner == merge.position and commit.id not in branch:
                if len(branch) == LONGEST_BRANCH:
                    return None
                branch[commit.id] = commit
                ahead += commit.parents
        return sorted(branch.values(), key=lambda commit: commit.position)

    def _beyond_first_parent(self, merge: Commit) -> list[Commit] | None:
        mainline = {merge.parents[0]}
        other = set(merge.parents[1:]) - mainline
        branch = []
        for commit in self._upcoming():
            if commit.id in mainline:
                mainline.update(commit.parents)
                other.difference_update(commit.parents)
            elif commit.id in other:
                other.remove(commit.id)
                other.update(set(commit.parents) - mainline)
                branch.append(commit)
            if not other or len(branch) > LONGEST_BRANCH:
                break
        return branch if len(branch) <= LONGEST_BRANCH else None

    def _upcoming(self) -> Iterator[Commit]:
        yield from self._queue
        while self._read_one():
            yield self._queue[-1]

    def _find(self, name: str) -> Commit | None:
        while name not in self._ahead and self._read_one():
            pass
        return self._ahead.get(name)

    def _read_one(self) -> bool:
        commit = next(self._stream, None)
        if commit is None:
            return False
        commit.owner = self._owners.pop(commit.id, 0)
        if commit.id == self._next_on_line:
            commit.owner = commit.position
            self._next_on_line = next(iter(commit.parents), "")
        for parent in commit.parents:
            if self._owners.get(parent, -1) < commit.owner:
                self._owners[parent] = commit.owner
        self._queue.append(commit)
        self._ahead[commit.id] = commit
        return True
