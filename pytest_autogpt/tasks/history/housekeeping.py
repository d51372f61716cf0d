"""Commit subjects that tell of the work on a branch, and say nothing about the change itself."""

import re

_REWORK = re.compile(
    r"(fixup|squash|amend)!|\[pre-commit|wip\b"
    r"|(appl[yi]|address|resolv|incorporat|respond)\w* .*"
    r"(\breview|feedback|(suggestion|comment)s?( ?[^\w ]|$| (from|by|of|on|about)\b))"
    r"|(apply|applied|run|ran) (the )?(format\w*|black|ruff|prettier|gofmt|rustfmt|isort)\W*$",
    re.IGNORECASE,
)
_RECORD_KEEPING = re.compile(
    # A forge's editor gives a commit the subject "Update" and the file's path.
    r"update \S+\.\w+\W*$|fix\w* (an? |some )?typos?\b"
    r"|(add|update|create|fix)\w* (an? |the )?(change ?log|news ?fragment)s?"
    r"( (entry|entries|file|note))? (for|about)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d]\w*")
_CHORES = re.compile(
    r"typos?|spelling|grammar|wording|phrasing|rephrase|reword|reflow|nits?|oops|polish|tweaks?"
    r"|tests?|testcases?|unittests?|coverage|ci|lint\w*|(re)?format(ting|ted|ter)?|style"
    r"|whitespace|indentation|pep8|flake8|pylint|black|ruff|isort|prettier|eslint|clippy|gofmt"
    r"|rustfmt|fmt|mypy|pyright|typing|hints?|imports?|docs?|docstrings?|documentation|readme"
    r"|markup|comments?|changelog|changes?|changeset|log|news|newsfragments?|fragments?"
    r"|version(added|changed)|reviews?|feedback|suggestions?|rebase|conflicts?|pr"
    r"|clean|cleanups?|tidy|refactor(ing)?|simplify|reorder|fix(es|up)?",
    re.IGNORECASE,
)
_FILLERS = re.compile(
    r"(add|fix|correct|adjust|polish|clean|mention)(s|es|ed|ing)?"
    r"|(updat|improv|creat|remov|mov|mak|us|resolv|silenc|appeas)(e|es|ed|ing)|run|ran|apply"
    r"|an?|the|some|more|another|few|minor|small|better|missing|unused|unnecessary|failing|broken"
    r"|new|initial|final|again|happy|pass|up|and|for|to|in|of|from|per|after|with"
    r"|code|unit|regression|cases?|entry|entries|file|notes?|type|tags?|merge|number",
    re.IGNORECASE,
)


def is_rework(subject: str) -> bool:
    """Return whether a subject can only be that of a commit which touches up an earlier one."""
    return bool(_REWORK.match(subject))


def is_housekeeping(subject: str) -> bool:
    """Return whether a subject tells only of review, formatting, tests or record keeping.

    One word about anything else is enough to keep it: "Fix formatting" is housekeeping, and
    "Fix formatting of dates" is not.
    """
    if is_rework(subject) or _RECORD_KEEPING.match(subject):
        return True
    words = _WORD.findall(subject.removeprefix("chore"))
    if not any(_CHORES.fullmatch(word) for word in words):
        return False
    return all(_CHORES.fullmatch(word) or _FILLERS.fullmatch(word) for word in words)
