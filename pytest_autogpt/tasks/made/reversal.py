"""Reversing an old change to one file on that file's text of today.

It is a three-way merge that needs no context: each hunk is placed by where its own lines have gone since.
"""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Splice

SHORTEST_MOVED = 15
"""Lines with fewer characters than this are too common to be recognised once they have moved."""

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_COMMENT = re.compile(rb"\s*(#|//|/?\*[\s*/]|$)")
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_LEADING_SPACES = re.compile(rb"^ *(?=[^\r\n])", re.MULTILINE)
_SINGLE_TO_DOUBLE = bytes.maketrans(b"'", b'"')


@dataclass(frozen=True)
class Version:
    """One version of a file."""

    blob: str
    data: bytes

    @cached_property
    def lines(self) -> list[bytes]:
        return _LINE.findall(self.data)

    @cached_property
    def bare_lines(self) -> list[bytes]:
        """What a formatter leaves alone of each line."""
        return [line.translate(_SINGLE_TO_DOUBLE, b" \t\r\n,;") for line in self.lines]


def reversed_on(git: Git, path: str, old: Version, fixed: Version, today: Version) -> list[Splice] | None:
    """Return the splices that take the change from `old` to `fixed` out of `today`, or None if it does not come out.

    A hunk of nothing but comments or docstrings is left as it is, if it cannot be placed.
    """
    moved = _where_lines_went(git, fixed, today)
    offsets = _offsets(today.lines)
    splices = []
    taken: set[int] = set()
    for added, removed in _hunks(git, fixed, old):
        place = _place(added, fixed, today, moved)
        if place is None or not taken.isdisjoint(place):
            if _is_prose(path, fixed, added) and _is_prose(path, old, removed):
                continue
            return None
        taken.update(place)
        text = b"".join(old.lines[removed.start : removed.stop])
        if added and fixed.lines[added.start].strip():
            shift = _indent(today.lines[place.start]) - _indent(fixed.lines[added.start])
            text = _shifted(text, shift)
        text = _with_line_ends_of(today, text)
        if text and not text.endswith(b"\n") and place.stop < len(today.lines):
            text += b"\n"
        splices.append(Splice(path, offsets[place.start], offsets[place.stop], text.decode(errors="surrogateescape")))
    return splices


def _place(added: range, fixed: Version, today: Version, moved: dict[int, int]) -> range | None:
    """Return the lines of today that stand for the lines `added`. If that is empty, so is the range."""
    if not added:
        return _place_gap(added.start, moved)
    wanted = fixed.bare_lines[added.start : added.stop]
    if added.start in moved:
        start = moved[added.start]
        stop = start + len(wanted)
        if today.bare_lines[start:stop] == wanted:
            return range(start, stop)
    return _place_by_text(b"".join(wanted), fixed, today)


def _place_gap(line_below: int, moved: dict[int, int]) -> range | None:
    """Return where the gap above a line is today, going by either of the lines around it."""
    line_above = line_below - 1
    if line_above in moved:
        start = moved[line_above] + 1
    elif line_below in moved:
        start = moved[line_below]
    else:
        return None
    return range(start, start)


def _place_by_text(text: bytes, fixed: Version, today: Version) -> range | None:
    """Find lines that were moved, indented or wrapped anew. Their text must stand just once, then and now."""
    text_then = b"".join(fixed.bare_lines)
    text_now = b"".join(today.bare_lines)
    if len(text) < SHORTEST_MOVED or text_then.count(text) != 1 or text_now.count(text) != 1:
        return None
    start = text_now.index(text)
    end = start + len(text)
    offsets = _offsets(today.bare_lines)
    if start not in offsets or end not in offsets:
        return None
    # A blank line has the offset of the next one. Those around the text are left out.
    first_line = bisect.bisect_right(offsets, start) - 1
    return range(first_line, offsets.index(end))


def _offsets(lines: Sequence[bytes]) -> list[int]:
    """Return where each line starts, and then where the last one ends."""
    return list(itertools.accumulate(map(len, lines), initial=0))


def _hunks(git: Git, one: Version, other: Version) -> Iterator[tuple[range, range]]:
    """Yield the lines that differ, on each side, counted from 0."""
    if one.blob == other.blob:
        return
    options = ("-U0", "--inter-hunk-context=0", "--histogram", "--no-color", "--no-ext-diff", "--no-textconv")
    diff = git.run("diff", *options, one.blob, other.blob)
    for header in _HUNK.finditer(diff):
        yield _span(header[1], header[2]), _span(header[3], header[4])


def _span(first: bytes, length: bytes | None) -> range:
    """Read one side of a hunk's header. It leaves out a length of 1, and names the line above an empty range."""
    size = int(length or b"1")
    start = int(first)
    if size:
        start -= 1
    return range(start, start + size)


def _where_lines_went(git: Git, then: Version, now: Version) -> dict[int, int]:
    """Return, by its old number, the new number of each line that has not changed."""
    moved = {}
    first_unchanged = 0
    shift = 0
    for old, new in _hunks(git, then, now):
        for number in range(first_unchanged, old.start):
            moved[number] = number + shift
        first_unchanged = old.stop
        shift = new.stop - old.stop
    for number in range(first_unchanged, len(then.lines)):
        moved[number] = number + shift
    return moved


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" "))


def _shifted(text: bytes, spaces: int) -> bytes:
    def new_indent(indent: re.Match[bytes]) -> bytes:
        return b" " * max(0, len(indent[0]) + spaces)

    return _LEADING_SPACES.sub(new_indent, text)


def _with_line_ends_of(version: Version, text: bytes) -> bytes:
    text = text.replace(b"\r\n", b"\n")
    if b"\r\n" in version.data:
        return text.replace(b"\n", b"\r\n")
    return text


def _is_prose(path: str, version: Version, numbers: range) -> bool:
    """Return whether each of these lines is blank, a comment or part of a docstring."""
    lines = version.lines
    uncommented = [number for number in numbers if not _COMMENT.match(lines[number])]
    if not path.endswith(".py"):
        return not uncommented
    # Counting quotes is much quicker than parsing, and lines of code seldom stand inside any other long string.
    quotes = [line.count(b'"""') for line in lines]
    quotes_above = list(itertools.accumulate(quotes, initial=0))
    for number in uncommented:
        is_in_string = quotes_above[number] % 2 == 1
        opens_string = lines[number].lstrip().startswith(b'"""')
        if not (is_in_string or opens_string):
            return False
    return True
