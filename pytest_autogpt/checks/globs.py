"""Noticing a glob with which a check could never see a file."""

import re
from collections.abc import Collection, Iterator

from pathspec import GitIgnoreSpec

from pytest_autogpt.core.checks import Check

_OF_AN_ENDING = re.compile(r".*\*\.\w+")


def why_blind(check: Check, paths: Collection[str]) -> str:
    """Say which glob matches none of the project's `paths`, or return "". `changed` may name a folder to come."""
    for key in ("paths", "when", "untouched"):
        for glob in _unmatched(getattr(check, key), paths):
            advice = "Correct it, or remove it."
            if "{" in glob or glob.startswith("./"):
                advice = "Write it as in .gitignore, which has no braces and no ./ at the start."
            return f"`{key}` has {glob}, which matches no file of the project. {advice}"
    return ""


def _unmatched(globs: tuple[str, ...], paths: Collection[str]) -> Iterator[str]:
    def matches(*lines: str) -> bool:
        return any(map(GitIgnoreSpec.from_lines(lines).match_file, paths))

    if globs and not matches(*globs):
        yield " ".join(globs)
    for glob in globs:
        # A list of file endings may well have some that the project does not use yet.
        if not glob.startswith("!") and not _OF_AN_ENDING.fullmatch(glob) and not matches(glob):
            yield glob
