"""What a check objects to, and which of it is new."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from pytest_autogpt.checks.edits import Edit
from pytest_autogpt.core.diffs import Hunk, hunks
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import one_line


class BrokenCheckError(AutogptError):
    """A check gave no answer, so it says nothing of the patch."""


class SlowFaultError(BrokenCheckError):
    """A check hung, or its judge was down. It is not worth waiting for that on every task."""


class OldFailureError(BrokenCheckError):
    """A check cannot pass on this task's code, so it could not tell a good patch from a bad one."""


@dataclass(frozen=True)
class Finding:
    path: str
    line: int
    message: str

    @property
    def identity(self) -> str:
        """The part of a finding that stays the same when its code moves to another line or file.

        One that has no line is about its whole file.
        """
        message = re.sub(r"\b\d+\b", "0", " ".join(self.message.split()))
        if self.line:
            return message
        return f"{self.path}: {message}"

    def __str__(self) -> str:
        place = ":".join(map(str, filter(None, [self.path, self.line])))
        return one_line(": ".join(filter(None, [place, self.message])), 500)


def new_findings(
    after: Sequence[Finding],
    before: Sequence[Finding],
    edit: Edit,
    identity: Callable[[Finding], str] = attrgetter("identity"),
) -> list[Finding]:
    """Return the findings that `before` has too few of.

    Where some are alike, those on added lines are the new ones.
    """

    def is_on_an_added_line(finding: Finding) -> bool:
        return edit.is_added(finding.path, finding.line)

    surplus = Counter(map(identity, after)) - Counter(map(identity, before))
    new = []
    for finding in sorted(after, key=is_on_an_added_line, reverse=True):
        key = identity(finding)
        if surplus[key] > 0:
            surplus[key] -= 1
            new.append(finding)
    return sorted(new, key=attrgetter("path", "line"))


@dataclass(frozen=True)
class Rewrite:
    """Some lines of a file, from the line `first` on, and what a formatter makes of them."""

    path: str
    first: int
    old: Sequence[str]
    new: Sequence[str]


def changed_lines(path: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Finding]:
    """Yield a finding for each line of `old` that `new` changes, or puts something before."""
    yield from findings_of([Rewrite(path, 1, old, new)])


def findings_of(rewrites: Sequence[Rewrite]) -> Iterator[Finding]:
    """Compare all the rewrites in one go, since each comparison starts git."""
    if not rewrites:
        return
    old: list[bytes] = []
    new: list[bytes] = []
    origins: list[tuple[Rewrite, int]] = []
    for number, rewrite in enumerate(rewrites):
        old += _labelled(rewrite.old, number)
        new += _labelled(rewrite.new, number)
        origins += [(rewrite, offset) for offset in range(len(rewrite.old) + 1)]

    for hunk in hunks(old, new):
        for position in _changed_positions(hunk, old, new):
            rewrite, offset = origins[min(position, len(origins) - 1)]
            subject = "blank lines"
            if offset < len(rewrite.old) and rewrite.old[offset].strip():
                subject = f"`{rewrite.old[offset].strip()}`"
            yield Finding(rewrite.path, rewrite.first + offset, f"the check would rewrite {subject}")


def _labelled(lines: Sequence[str], number: int) -> list[bytes]:
    """Return lines that can match only those of the same rewrite, and one more to mark the end."""
    labelled = [f"{number} {line}".encode(errors="surrogatepass") for line in lines]
    return [*labelled, b"%d" % number]


def _changed_positions(hunk: Hunk, old: Sequence[bytes], new: Sequence[bytes]) -> list[int]:
    """Return the old lines that a hunk changes, or else the one before which it inserts."""
    # To save time, git takes a common line for changed if those around it are. Whether it does
    # depends on the rest of the text, so such a line could pass for a new finding.
    unmatched = Counter(new[hunk.new.start : hunk.new.stop])
    positions = []
    for position in hunk.old:
        if unmatched[old[position]] > 0:
            unmatched[old[position]] -= 1
        else:
            positions.append(position)
    return positions or [hunk.old.start]
