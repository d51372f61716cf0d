"""What a patch or a real fix does to a task's files."""

import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pathspec import GitIgnoreSpec

from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, Tree


@dataclass(frozen=True)
class Edit:
    before: Tree
    after: Tree
    _added_lines: dict[str, set[int]] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def paths(self) -> list[str]:
        """The paths that are added, edited or deleted."""
        paths = self.before.keys() | self.after.keys()
        return sorted(path for path in paths if self.before.get(path) != self.after.get(path))

    def matching(self, globs: Sequence[str]) -> list[str]:
        """Return the changed paths that match `globs`, or all of them if there is no glob."""
        if not globs:
            return list(self.paths)
        spec = GitIgnoreSpec.from_lines(globs)
        return [path for path in self.paths if spec.match_file(path)]

    def is_added(self, path: str, number: int) -> bool:
        """Return whether a line of a changed file reads unlike any that the file had before."""
        if path not in self._added_lines:
            old = set(lines_of(self.before, path))
            new = lines_of(self.after, path)
            self._added_lines[path] = {position for position, text in enumerate(new, 1) if text not in old}
        return number in self._added_lines[path]

    def adds_to(self, path: str) -> bool:
        """Return whether a changed file gains a line that is not blank, or is binary."""
        if is_plain_file(self.after, path) and b"\0" in self.after[path].data:
            return True
        old = Counter(map(str.strip, lines_of(self.before, path)))
        new = Counter(map(str.strip, lines_of(self.after, path)))
        return any(new - old)

    def size(self, is_counted: Callable[[str], bool]) -> int:
        """Return how many lines are added and removed, but not only moved. It is at least 1."""
        total = 0
        for path in filter(is_counted, self.paths):
            old = Counter(lines_of(self.before, path))
            new = Counter(lines_of(self.after, path))
            total += (old - new).total() + (new - old).total()
        return max(1, total)


def is_plain_file(tree: Tree, path: str) -> bool:
    return path in tree and tree[path].mode in (REGULAR, EXECUTABLE)


def lines_of(tree: Tree, path: str) -> list[str]:
    """Return a file's lines. A missing or binary file, or a link, has none."""
    return list(each_line(tree, path))


def each_line(tree: Tree, path: str) -> Iterator[str]:
    """Yield what `lines_of` returns. A large file's lines would take ten times its size in memory."""
    if not is_plain_file(tree, path):
        return
    data = tree[path].data
    if b"\0" not in data:
        for line in io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace", newline="\n"):
            yield line.removesuffix("\n").removesuffix("\r")
