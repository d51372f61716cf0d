"""Fitting a patch into its share of a page, so that what it adds can be seen in every file."""

import itertools
import re
from collections.abc import Iterator, Sequence

from pytest_autogpt.core.text import count, printable

LONGEST_DELETION = 30
"""A longer run of removed lines is folded."""
SHOWN_OF_DELETION = 5
LONGEST_TEXT = 40_000

_CUT = "... cut here, to keep the page small"
_BREAK_BEFORE_FILE = re.compile(r"\n(?=diff --git )")


def cut(content: str, room: int = LONGEST_TEXT) -> str:
    text = printable(content[:room])
    if len(content) > room:
        text += f"\n{_CUT}"
    return text


def fit_diff(diff: str, room: int = LONGEST_TEXT) -> str:
    """Return a diff with its long deletions folded. If it is still too long, its largest files are cut."""
    files = ["\n".join(_folded(text.split("\n"))) for text in _BREAK_BEFORE_FILE.split(diff)]
    share = _share_of(room, [len(text) for text in files])
    return cut("\n".join(cut(text, share) for text in files), 2 * room)


def _folded(lines: Sequence[str]) -> Iterator[str]:
    for is_removed, group in itertools.groupby(lines, key=lambda line: line.startswith("-")):
        run = list(group)
        if is_removed and len(run) > LONGEST_DELETION:
            yield from run[:SHOWN_OF_DELETION]
            yield f"... {count(len(run) - SHOWN_OF_DELETION, 'more removed line')}"
        else:
            yield from run


def _share_of(room: int, sizes: Sequence[int]) -> int:
    """Return the most that one file may take, once the smaller ones have all that they need."""
    left = room
    for number, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - number)
        if size > share:
            return max(share, 300)
        left -= size
    return room
