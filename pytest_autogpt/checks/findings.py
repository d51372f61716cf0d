"""What a check objects to, how that is read from plain output, and which of it is new."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from pytest_autogpt.checks.edits import Edit
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.text import one_line

_PLACE = re.compile(r"(?:\./)?(.+?)(?:[:(](\d+)(?:[:,]\d+)*\)?:?|:|$)")
_UNDER_A_HEADING = re.compile(r"\s+(\d+):\d+\s+(.*)")


class BrokenCheckError(AutogptError):
    """A check gave no answer, so it says nothing of the patch."""


class SlowFaultError(BrokenCheckError):
    """A check hung, or its judge was down. It is not worth waiting for that on every task."""


@dataclass(frozen=True)
class Finding:
    path: str
    line: int
    message: str

    @property
    def identity(self) -> str:
        """What stays the same when the code that it is about moves, to another line or another file."""
        return re.sub(r"\b\d+\b", "0", " ".join(self.message.split()))

    def __str__(self) -> str:
        place = ":".join(map(str, filter(None, [self.path, self.line])))
        return one_line(": ".join(filter(None, [place, self.message])), 500)


def new_findings(
    after: Sequence[Finding],
    before: Sequence[Finding],
    edit: Edit,
    identity: Callable[[Finding], str] = attrgetter("identity"),
) -> list[Finding]:
    """Return the findings that `before` has too few of. Where some are alike, those on added lines are the new ones."""
    surplus = Counter(map(identity, after)) - Counter(map(identity, before))
    new = []
    for finding in sorted(after, key=lambda each: edit.is_added(each.path, each.line), reverse=True):
        surplus[identity(finding)] -= 1
        if surplus[identity(finding)] >= 0:
            new.append(finding)
    return sorted(new, key=lambda each: (each.path, each.line))


def read_lines(output: str, paths: Container[str]) -> Iterator[Finding]:
    """Yield a finding for each line that names one of `paths`. That leaves out banners and totals."""
    heading, lines = "", output.splitlines()
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if heading and (entry := _UNDER_A_HEADING.fullmatch(line)):
            yield Finding(heading, int(entry[1]), entry[2])
        elif line in paths and _UNDER_A_HEADING.fullmatch(following):
            heading = line
        elif finding := _naming_a_file(line.strip(), previous.strip(), paths):
            yield finding


def _naming_a_file(line: str, previous: str, paths: Container[str]) -> Finding | None:
    starts = [0, *(gap.end() for gap in re.finditer(r"""[\s'"`=]+""", line[:300]))]
    for start in starts:
        word = re.match(r"""[^\s'"`,]*""", line[start:])
        for text in (line[start:], word[0].rstrip(".") if word else ""):
            if (place := _PLACE.match(text)) and place[1] in paths:
                # rustc and its imitators put the message on the line above.
                lead = previous if line[:start].strip() == "-->" else line[:start]
                return Finding(place[1], int(place[2] or 0), f"{lead}{line[start + place.end() :]}".strip())
    return None


def read_diff(output: str, paths: Container[str]) -> Iterator[Finding]:
    """Yield a finding for each line that a formatter's unified diff would change, and for each insertion."""
    for section in re.split(r"^--- .*\n(?=\+\+\+ )", output, flags=re.MULTILINE)[1:]:
        path = re.split(r"[\t\n]", section)[0].removeprefix("+++ ").removeprefix("./")
        for start, body in (
            re.findall(r"^@@ -(\d+).*\n((?:[-+ \\].*\n?|\n)*)", section, re.MULTILINE) if path in paths else ()
        ):
            # Compared again, because some formatters' diffs take in the unchanged lines between two changes.
            old, new = ([line[1:] for line in body.splitlines() if line[:1] in (sign, " ", "")] for sign in "-+")
            yield from changed_lines(path, old, new, first=max(1, int(start)))


def changed_lines(path: str, old: Sequence[str], new: Sequence[str], first: int = 1) -> Iterator[Finding]:
    """Yield a finding for each line of `old` that `new` changes, or puts something before."""
    for tag, start, end, *_ in difflib.SequenceMatcher(None, old, new).get_opcodes():
        for number in range(start, max(end, start + 1)) if tag != "equal" else ():
            text = "".join(old[number : number + 1]).strip()
            yield Finding(path, first + number, f"the check would rewrite {f'`{text}`' if text else 'blank lines'}")
