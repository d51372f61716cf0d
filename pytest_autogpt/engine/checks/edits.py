"""What a patch or a real fix does to a task's files."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, Tree

Line = tuple[str, int, str]
"""A line's path, number and text."""


@dataclass(frozen=True)
class Edit:
    before: Tree
    after: Tree

    @cached_property
    def paths(self) -> list[str]:
        """The paths that are added, edited or deleted."""
        every = self.before.keys() | self.after.keys()
        return sorted(path for path in every if self.before.get(path) != self.after.get(path))

    def matching(self, globs: Sequence[str]) -> list[str]:
        """Return the changed paths that match `globs`, or all of them if there is no glob."""
        spec = GitIgnoreSpec.from_lines(globs)
        return [path for path in self.paths if not globs or spec.match_file(path)]

    def new_lines(self, paths: Sequence[str]) -> list[Line]:
        """Return the lines that are added to these files. One that only moved, or was indented, is not new."""
        old = Counter(text.strip() for path in self.paths for text in lines_of(self.before, path))
        # A line of a file that is not asked about accounts for its own earlier copy.
        others = set(self.paths).difference(paths)
        old -= Counter(text.strip() for path in others for text in lines_of(self.after, path))
        unchanged, added = [], []
        for path in paths:
            own = Counter(text.strip() for text in lines_of(self.before, path))
            for number, text in enumerate(lines_of(self.after, path), 1):
                own[text.strip()] -= 1
                if own[text.strip()] >= 0:
                    unchanged.append(text.strip())
                else:
                    added.append((path, number, text))
        old -= Counter(unchanged)
        new = []
        for line in added:
            old[line[2].strip()] -= 1
            if old[line[2].strip()] < 0:
                new.append(line)
        return new

    def added_numbers(self, path: str) -> set[int]:
        """Return the numbers of the lines that a diff of this file would show as added."""
        return {number + 1 for *_, start, end in self._hunks(path) for number in range(start, end)}

    def size(self, is_counted: Callable[[str], bool]) -> int:
        """Return how many lines are added and removed. A change that has no lines counts as one."""
        hunks = (hunk for path in filter(is_counted, self.paths) for hunk in self._hunks(path))
        return max(1, sum(old_end - old_start + end - start for old_start, old_end, start, end in hunks))

    def _hunks(self, path: str) -> Iterator[tuple[int, int, int, int]]:
        return hunks(lines_of(self.before, path), lines_of(self.after, path))


def hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    """Yield the start and end in `old`, and then in `new`, of each run of lines in which they differ."""
    for tag, *places in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield places[0], places[1], places[2], places[3]


def is_plain_file(tree: Tree, path: str) -> bool:
    return path in tree and tree[path].mode in (REGULAR, EXECUTABLE)


def lines_of(tree: Tree, path: str) -> list[str]:
    """Return a file's lines. A missing or binary file, or a link, has none."""
    if not is_plain_file(tree, path) or b"\0" in tree[path].data or not tree[path].data:
        return []
    return [line.removesuffix("\r") for line in tree[path].text.removesuffix("\n").split("\n")]
