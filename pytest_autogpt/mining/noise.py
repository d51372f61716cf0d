"""Changes that touch source and tests and still make no task: reformatting, reverts and repeats."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from pytest_autogpt.git import Git
from pytest_autogpt.mining.history import Change, Commit

_BOT = re.compile(r"\[bot\]|\b(dependabot|renovate|pre-commit-ci|github-actions|greenkeeper)\b|[ _-]bot <", re.I)
_REVERT = re.compile(r'\A(Revert "|revert: |.*\n\nThis reverts (commit [0-9a-f]{7}|merge request))')
_SINGLE_TO_DOUBLE = bytes.maketrans(b"'", b'"')


@dataclass(frozen=True)
class Candidate:
    commit: Commit
    branch: list[Commit]
    """For a merge, the ordinary commits that it brought in."""
    source: list[Change]
    tests: list[Change]

    @property
    def authored(self) -> list[Commit]:
        return self.branch or [self.commit]

    @property
    def changes(self) -> list[Change]:
        return self.source + self.tests


def by_bots(candidate: Candidate) -> bool:
    # A bot may merge a person's work, and a person a bot's.
    return all(_BOT.search(commit.author) for commit in candidate.authored)


def says_it_reverts(candidate: Candidate) -> bool:
    return all(_REVERT.search(commit.message) for commit in candidate.authored)


def reformattings(git: Git, candidates: Sequence[Candidate]) -> set[str]:
    """The commits among `candidates` that only change how the source is laid out."""
    # One file settles nearly every case, so the first pass reads just one from each.
    suspects = [each for each in candidates if all(change.old and change.new for change in each.source)]
    blobs = git.blobs(name for each in suspects for name in each.source[0][1:])
    found = set()
    for each in suspects:
        if not _same_code(each.source[0], blobs):
            continue
        # Without a parser, a changed space may be inside a string. Unchanged tests settle that.
        python = all(change.path.endswith(".py") for change in each.source)
        changes = each.source if python else each.changes
        contents = git.blobs(name for change in changes for name in change[1:] if name)
        if all(change.old and change.new and _same_code(change, contents) for change in changes):
            found.add(each.commit.id)
    return found


def _same_code(change: Change, blobs: dict[str, bytes]) -> bool:
    old, new = blobs[change.old], blobs[change.new]
    if change.old == change.new or _without_layout(old) != _without_layout(new):
        return False
    if not change.path.endswith(".py"):
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(old)) == ast.dump(ast.parse(new))
    except (SyntaxError, ValueError):
        return False


def _without_layout(code: bytes) -> bytes:
    return code.translate(_SINGLE_TO_DOUBLE, b" \t\r\n\\(),;")


class Repeats:
    """Finds the newer candidates that an older one makes redundant."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._by_blobs: dict[Hashable, list[str]] = defaultdict(list)
        self._by_origin: dict[Hashable, list[Candidate]] = defaultdict(list)
        self._patch_ids: dict[str, bytes] = {}

    def add(self, older: Candidate) -> dict[str, str]:
        """Returns the commits seen so far that repeat or undo `older`, with the filter that they fall to."""
        changes = frozenset(older.changes)
        undone = frozenset(Change(path, new, old) for path, old, new in changes)
        found = dict.fromkeys(self._by_blobs.get(undone, ()), "revert")
        found |= dict.fromkeys(self._by_blobs[changes], "duplicate")
        self._by_blobs[changes].append(older.commit.id)

        # A cherry-pick keeps the paths and the subject or author's time. Only those are worth a diff.
        paths = frozenset(change.path for change in changes)
        marks = {mark for commit in older.authored for mark in (commit.subject, commit.authored)}
        for mark in marks:
            for newer in self._by_origin[paths, mark]:
                if newer.commit.id not in found and self._patch_id(newer) == self._patch_id(older):
                    found[newer.commit.id] = "duplicate"
            self._by_origin[paths, mark].append(older)
        return found

    def _patch_id(self, candidate: Candidate) -> bytes:
        commit = candidate.commit
        if commit.id not in self._patch_ids:
            paths = [f":(literal){change.path}" for change in candidate.changes]
            diff = self._git.run("diff-tree", "-p", "-U0", commit.parents[0], commit.id, "--", *paths)
            self._patch_ids[commit.id] = self._git.run("patch-id", "--stable", stdin=diff)[:40]
        return self._patch_ids[commit.id]
