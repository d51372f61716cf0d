"""Patches between trees, in the form that ``git apply`` takes, and differences between lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_autogpt.core.checkout import add_branches, create_repository
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.core.workspace import Workspace

_HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def make_patch(old: Tree, new: Tree) -> bytes:
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    if not changed:
        return b""
    return _diff(_only(old, changed), _only(new, changed), "--binary")


def apply_patch(tree: Tree, patch: bytes) -> Tree:
    """Return `tree` with `patch` applied. No patched file is written to disk, so a patch cannot reach outside."""
    if not patch:
        return dict(tree)
    with Workspace.create() as scratch:
        git = create_repository(scratch.code, {})
        rows = git.paths("apply", "--numstat", "-z", stdin=patch)
        if b"\nrename " in patch:
            # Only a backwards reading gives the old names of renamed files.
            rows += git.paths("apply", "--numstat", "-z", "-R", stdin=patch)
        touched = {row.split("\t", 2)[-1] for row in rows}
        add_branches(git, {"main": _only(tree, touched)})
        git.run("read-tree", "main")
        git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        entries = {}
        for row in git.paths("ls-files", "--stage", "-z"):
            info, _, path = row.partition("\t")
            mode, object_id, _ = info.split()
            entries[path] = (mode, object_id)
        patched = git.files(entries)
    untouched = {path: file for path, file in tree.items() if path not in touched}
    return untouched | patched


@dataclass(frozen=True)
class Hunk:
    """The lines of an old text that give way to some lines of a new one. Both count from 0, and either may be empty."""

    old: range
    new: range


def hunks(old: Sequence[bytes], new: Sequence[bytes]) -> list[Hunk]:
    """Return the differences between two lists of lines, in order.

    git finds them, because difflib takes quadratic time where most lines differ.
    """
    # Each line becomes a number, so that binary data and line ends mean nothing to git.
    numbers = {line: number for number, line in enumerate(dict.fromkeys([*old, *new]))}
    old_text = b"".join(b"%d\n" % numbers[line] for line in old)
    new_text = b"".join(b"%d\n" % numbers[line] for line in new)
    diff = _diff({"lines": File(old_text)}, {"lines": File(new_text)}, "--unified=0")
    return [
        Hunk(_line_range(old_start, old_count), _line_range(new_start, new_count))
        for old_start, old_count, new_start, new_count in _HUNK_HEADER.findall(diff)
    ]


@dataclass(frozen=True)
class Rebased:
    file: File
    has_conflict: bool
    """Whether both sides changed the same lines. There, `file` has the edited text."""


def rebased(edited: File, base: File, onto: File) -> Rebased:
    """Apply the change from `base` to `edited` to the file `onto`.

    Unlike git's merge, this takes changes to neighbouring lines for no conflict.
    """
    base_lines = base.data.splitlines(keepends=True)
    edits = _replacements(base_lines, edited.data.splitlines(keepends=True))
    others = _replacements(base_lines, onto.data.splitlines(keepends=True))
    edited_places = {place for lines, _ in edits for place in _places(lines)}
    compatible = [(lines, text) for lines, text in others if edited_places.isdisjoint(_places(lines))]
    merged: list[bytes] = []
    position = 0
    for lines, text in sorted([*edits, *compatible], key=lambda change: (change[0].start, change[0].stop)):
        merged += base_lines[position : lines.start]
        merged += text
        position = lines.stop
    merged += base_lines[position:]
    for number, line in enumerate(merged[:-1]):
        # One side's last line may have had no line end, and now has the other's lines after it.
        if not line.endswith((b"\n", b"\r")):
            merged[number] += b"\n"
    return Rebased(File(b"".join(merged), edited.mode), has_conflict=len(compatible) < len(others))


def _replacements(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[range, Sequence[bytes]]]:
    """Return each range of `old` that changes, with its new lines. A hunk that keeps its length goes line by line."""
    replacements: list[tuple[range, Sequence[bytes]]] = []
    for hunk in hunks(old, new):
        if len(hunk.old) == len(hunk.new):
            for old_number, new_number in zip(hunk.old, hunk.new, strict=True):
                replacements.append((range(old_number, old_number + 1), [new[new_number]]))
        else:
            replacements.append((hunk.old, new[hunk.new.start : hunk.new.stop]))
    return replacements


def _places(lines: range) -> range:
    """Return the places that a replacement takes up. Line n is the place 2n + 1, and the gap before it is 2n."""
    if not lines:
        return range(2 * lines.start, 2 * lines.start + 1)
    return range(2 * lines.start + 1, 2 * lines.stop)


def _line_range(start: bytes, count: bytes) -> range:
    length = int(count or 1)
    if not length:
        # git gives the line before an empty range.
        return range(int(start), int(start))
    return range(int(start) - 1, int(start) - 1 + length)


def _diff(old: Tree, new: Tree, option: str) -> bytes:
    with Workspace.create() as scratch:
        git = create_repository(scratch.code, {"old": old, "new": new})
        return git.run("diff-tree", "-p", option, "--no-renames", "old", "new")


def _only(tree: Tree, paths: set[str]) -> Tree:
    return {path: tree[path] for path in paths if path in tree}
