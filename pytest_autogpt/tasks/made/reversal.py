"""Reversing an old change to one file on that file's text of today.

It is a three-way merge that needs no context: each hunk is placed by where its own lines have gone since.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Splice

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_COMMENT = re.compile(rb"\s*(#|//|/?\*[\s*/]|$)")
_SINGLE_TO_DOUBLE = bytes.maketrans(b"'", b'"')


class Version(NamedTuple):
    """One version of a file."""

    blob: str
    data: bytes

    @property
    def lines(self) -> list[bytes]:
        return re.findall(rb"[^\n]*\n|[^\n]+", self.data)


def reversed_on(git: Git, path: str, old: Version, fixed: Version, today: Version) -> list[Splice] | None:
    """Return the splices that take the change from `old` to `fixed` out of `today`, or None if it does not come out.

    A hunk of nothing but comments or docstrings is left as it is, if it cannot be placed.
    """
    before, then, now = old.lines, fixed.lines, today.lines
    moved, offsets = _where_lines_went(git, fixed, today), [0, *itertools.accumulate(map(len, now))]
    plain = list(map(_plain, then)), list(map(_plain, now))
    splices, taken = [], set[int]()
    for added, removed in _hunks(git, fixed, old):
        place = _place(added, *plain, moved)
        if place is None or not taken.isdisjoint(place):
            if _is_prose(path, fixed, added) and _is_prose(path, old, removed):
                continue
            return None
        taken.update(place)
        text = b"".join(before[removed.start : removed.stop])
        shift = _indent(now[place.start]) - _indent(then[added.start]) if added and then[added.start].strip() else 0
        text = re.sub(rb"\r?\n", b"\r\n" if b"\r\n" in today.data else b"\n", _shifted(text, shift))
        text += b"\n" * bool(text and not text.endswith(b"\n") and place.stop < len(now))
        splices.append(Splice(path, offsets[place.start], offsets[place.stop], text.decode(errors="surrogateescape")))
    return splices


def _place(added: range, then: list[bytes], now: list[bytes], moved: dict[int, int]) -> range | None:
    """Return the lines of today that stand for the lines `added`. If that is empty, so is the range."""
    if not added:
        above, below = moved.get(added.start - 1), moved.get(added.start)
        start = above + 1 if above is not None else below
        return None if start is None else range(start, start)
    wanted = then[added.start : added.stop]
    if (start := moved.get(added.start)) is not None and now[start : start + len(wanted)] == wanted:
        return range(start, start + len(wanted))
    # The lines may have been moved, indented or wrapped anew. They must be telling, and stand just once.
    text, ends = b"".join(wanted), [0, *itertools.accumulate(map(len, now))]
    whole = b"".join(now)
    if len(text) < 15 or whole.count(text) != 1 or b"".join(then).count(text) != 1:
        return None
    at = whole.index(text)
    if at not in ends or at + len(text) not in ends:
        return None
    return range(max(n for n, end in enumerate(ends) if end == at), ends.index(at + len(text)))


def _hunks(git: Git, one: Version, other: Version) -> Iterator[tuple[range, range]]:
    """Yield the lines that differ, on each side, counted from 0."""
    options = ("-U0", "--inter-hunk-context=0", "--histogram", "--no-color", "--no-ext-diff", "--no-textconv")
    diff = git.run("diff", *options, one.blob, other.blob) if one.blob != other.blob else b""
    for found in _HUNK.finditer(diff):
        yield _span(found[1], found[2]), _span(found[3], found[4])


def _span(first: bytes, length: bytes | None) -> range:
    size = 1 if length is None else int(length)
    start = int(first) - bool(size)
    return range(start, start + size)


def _where_lines_went(git: Git, then: Version, now: Version) -> dict[int, int]:
    moved, line, shift = dict[int, int](), 0, 0
    for old, new in _hunks(git, then, now):
        moved |= {each: each + shift for each in range(line, old.start)}
        line, shift = old.stop, new.stop - old.stop
    return moved | {each: each + shift for each in range(line, len(then.lines))}


def _plain(line: bytes) -> bytes:
    """Return what a formatter leaves alone of a line."""
    return line.translate(_SINGLE_TO_DOUBLE, b" \t\r\n,;")


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" "))


def _shifted(text: bytes, spaces: int) -> bytes:
    return re.sub(rb"(?m)^ *(?=[^\r\n])", lambda found: b" " * max(0, len(found[0]) + spaces), text) if spaces else text


def _is_prose(path: str, version: Version, numbers: range) -> bool:
    lines = version.lines
    rest = [number for number in numbers if not _COMMENT.match(lines[number])]
    # Counting quotes is much quicker than parsing, and lines of code seldom stand inside any other long string.
    quotes = [0, *itertools.accumulate(line.count(b'"""') for line in lines)] if path.endswith(".py") else []
    return all(quotes and (quotes[n] % 2 or lines[n].lstrip().startswith(b'"""')) for n in rest)
