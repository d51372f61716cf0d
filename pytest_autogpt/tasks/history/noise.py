"""Changes that touch source and tests and still make no task: reformatting, reverts and repeats."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import cache

from pytest_autogpt.core.git import Git
from pytest_autogpt.tasks.history.files import changed_lines, diffs
from pytest_autogpt.tasks.history.log import Change, Commit

ALWAYS_READ = 160

_BOT = re.compile(r"\[bot\]|\b(dependabot|renovate|pre-commit-ci|github-actions|greenkeeper)\b|[ _-]bot <", re.I)
_REVERT = re.compile(r'\A(Revert "|revert: |.*\n\nThis reverts (commit [0-9a-f]{7}|merge request))')
_REVERTED_SUBJECT = re.compile(r'(?:Revert "|revert: )(.*?)"?(?: \(#\d+\))?$')
_LANDED_AGAIN = re.compile(r'^(?:(?:Re-?apply|Re-?land):? "?|Revert "Revert ")|"*(?: \(#\d+\)"*)*$', re.IGNORECASE)
_ABOUT_LAYOUT = re.compile(r"formatt|reformat|style|fmt|white ?space|pep ?8|lint|flake8|black|ruff|prettier|cosmetic")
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

    @property
    def blobs(self) -> list[str]:
        return [blob for change in self.changes for blob in change.blobs]


def by_bots(candidate: Candidate) -> bool:
    # A bot may merge a person's work, and a person a bot's.
    return all(_is_bot(commit.author) for commit in candidate.authored)


@cache
def _is_bot(author: str) -> bool:
    return bool(_BOT.search(author))


def says_it_reverts(candidate: Candidate) -> bool:
    return all(_REVERT.match(commit.message) for commit in candidate.authored)


def reformattings(git: Git, candidates: Sequence[Candidate], newer: int) -> set[str]:
    """Return the commits among `candidates` that only change the source's layout. `newer` ones came before.

    Reading files costs more than all the rest of mining. So beyond those that a run uses by default, only commits whose
    subject suggests it are read. One that is missed cannot be scored: it is found to be `already_passing`.
    """
    recent = {candidate.commit.id for candidate in candidates[: max(0, ALWAYS_READ - newer)]}
    suspects = []
    for candidate in candidates:
        is_worth_reading = candidate.commit.id in recent or _ABOUT_LAYOUT.search(candidate.authored[0].subject.lower())
        if is_worth_reading and all(change.old and change.new for change in candidate.source):
            suspects.append(candidate)
    # One file settles nearly every case, so the first pass reads just one from each.
    blobs = git.blobs(blob for suspect in suspects for blob in suspect.source[0].blobs)
    suspects = [suspect for suspect in suspects if _same_but_for_layout(suspect.source[0], blobs)]
    blobs = git.blobs(blob for suspect in suspects for blob in suspect.blobs)
    return {
        suspect.commit.id for suspect in suspects if _is_reformatting(suspect, blobs, parse=suspect.commit.id in recent)
    }


def _is_reformatting(candidate: Candidate, blobs: dict[str, bytes], *, parse: bool) -> bool:
    if not all(_same_but_for_layout(change, blobs) for change in candidate.source):
        return False
    if not (parse and all(change.path.endswith(".py") for change in candidate.source)):
        # Without a parser, a changed space may be inside a string. Unchanged tests settle that.
        return all(_same_but_for_layout(change, blobs) for change in candidate.tests)
    try:
        with warnings.catch_warnings(action="ignore"):
            return all(
                ast.dump(ast.parse(blobs[old])) == ast.dump(ast.parse(blobs[new])) for _, old, new in candidate.source
            )
    except (SyntaxError, ValueError):
        return False


def _same_but_for_layout(change: Change, blobs: dict[str, bytes]) -> bool:
    _, old, new = change
    return bool(old and new) and old != new and _without_layout(blobs[old]) == _without_layout(blobs[new])


def _without_layout(code: bytes) -> bytes:
    return code.translate(_SINGLE_TO_DOUBLE, b" \t\r\n\\(),;")


class Repeats:
    """Finds the newer candidates that an older one makes redundant."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._by_blobs: dict[Hashable, list[str]] = defaultdict(list)
        self._by_origin: dict[Hashable, list[Candidate]] = defaultdict(list)
        self._exact: dict[str, str] = {}
        self._alike: list[tuple[Candidate, Candidate]] = []
        self._added: list[Candidate] = []
        self._reverts: dict[str, list[Candidate]] = defaultdict(list)

    def add_revert(self, revert: Candidate) -> None:
        """Note a revert, which makes no task itself. What it undid may have been landed again since."""
        for change in revert.source:
            self._reverts[change.path].append(revert)

    def add(self, older: Candidate) -> None:
        changes = frozenset(older.changes)
        undone = frozenset((path, new, old) for path, old, new in changes)
        for reason, blobs in (("revert", undone), ("duplicate", changes)):
            for commit in self._by_blobs.get(blobs, ()):
                self._exact[commit] = reason
        self._by_blobs[changes].append(older.commit.id)

        # A cherry-pick keeps the paths and the subject or author's time. Only those are worth a closer look.
        paths = frozenset(change.path for change in changes)
        for mark in {mark for commit in older.authored for mark in (commit.subject, commit.authored)}:
            earlier = self._by_origin[paths, mark]
            self._alike += [(newer, older) for newer in earlier if newer.commit.id not in self._exact]
            earlier.append(older)
        self._find_second_landings(older)
        self._added.append(older)

    def _find_second_landings(self, older: Candidate) -> None:
        """If `older` was reverted, a later change to its files is a repeat if it has its subject or its patch."""
        paths = {change.path for change in older.source}
        reverts = [
            revert.commit.position
            for revert in self._reverts.get(older.source[0].path, ())
            if revert.commit.position < older.commit.position and _undoes(revert, older)
        ]
        if not reverts:
            return
        for newer in self._added:
            if newer.commit.position < max(reverts) and not paths.isdisjoint(change.path for change in newer.source):
                if _subjects(newer) & _subjects(older):
                    self._exact.setdefault(newer.commit.id, "duplicate")
                else:
                    self._alike.append((newer, older))

    def take(self, reader: Executor) -> Future[dict[str, str]]:
        """Return the commits since the last call that repeat or undo an older one, each with its filter's name."""
        exact = self._exact
        alike = self._alike
        self._exact = {}
        self._alike = []
        return reader.submit(lambda: dict.fromkeys(_same_patches(self._git, alike), "duplicate") | exact)


def _undoes(revert: Candidate, older: Candidate) -> bool:
    """Return whether `revert` names `older`, by its id or its subject."""
    messages = [commit.message for commit in revert.authored]
    named = (_REVERTED_SUBJECT.match(commit.subject) for commit in revert.authored)
    subjects = {_LANDED_AGAIN.sub("", subject[1]) for subject in named if subject}
    return bool(subjects & _subjects(older)) or any(older.commit.id[:7] in message for message in messages)


def _subjects(candidate: Candidate) -> set[str]:
    """Return its commits' subjects, less the words and numbers that a second landing adds."""
    return {_LANDED_AGAIN.sub("", commit.subject) for commit in candidate.authored}


def _same_patches(git: Git, pairs: Sequence[tuple[Candidate, Candidate]]) -> list[str]:
    """Return the first commit of each pair whose two make the same change."""
    sizes = git.sizes({blob for pair in pairs for candidate in pair for blob in candidate.blobs})

    def growth(candidate: Candidate) -> list[int]:
        return [sizes.get(new, 0) - sizes.get(old, 0) for _, old, new in candidate.changes]

    # Sizes are quick to read, and rule out most pairs before a diff is made.
    pairs = [(newer, older) for newer, older in pairs if growth(newer) == growth(older)]
    candidates = {candidate.commit.id: candidate for pair in pairs for candidate in pair}
    wanted = []
    for name, candidate in candidates.items():
        paths = [change.path for change in candidate.changes]
        wanted.append((name, candidate.commit.parents[0], paths))
    patches = {name: changed_lines(diff) or name for name, diff in diffs(git, wanted, 0).items()}
    return [newer.commit.id for newer, older in pairs if patches[newer.commit.id] == patches[older.commit.id]]
