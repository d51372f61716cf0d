"""The changelog entries and news fragments that came with a change, as plain text."""

import difflib
import posixpath
import re
from collections.abc import Iterator

from pytest_autogpt.tasks.fixes import squeezed
from pytest_autogpt.tasks.history.messages import clean_message

MOST_ENTRIES = 8
"""A change that adds more than this is a release, or gathers others' work."""
REWORDED = 0.8
"""How alike an entry must be to one that the change removed, to count as an edit of it."""

CHANGELOG = re.compile(r"(^|/)(change(s|log)?|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?$", re.IGNORECASE)
FRAGMENTS = re.compile(
    r"(.*/)?(changelog(\.d|s)?|\.?changes(ets?)?|news(\.d|fragments)?|release[-_]?notes|whatsnew)/(?!.*\.(py|[jt]s)$)",
    re.IGNORECASE,
)

_NOT_AN_ENTRY = re.compile(r"readme|template|^\.|^config\.|\.(json|jinja2?|j2|toml|png|svg|gif)$", re.IGNORECASE)
_STRUCTURE = re.compile(
    r"\A---\n.*?\n---$|<!--.*?-->"  # Front matter, as of a changeset, and comments.
    r"|^(?:[^\n]+\n)?[=\-~^+*#\"'`]{4,}[ \t]*$|^#+ [^\n]*"  # Headings.
    r"|^\.\. [^\n]*|^\[[^\]\n]+\]: [^\n]*|^[\w ]+:[ \t]*$",  # Directives, links' targets, and a group's name.
    re.MULTILINE | re.DOTALL,
)
_ENTRY_START = re.compile(r"\n(?= {0,2}[-*+]\s)|\n\s*\n(?=\S)")
_RELEASE = re.compile(r"\W*(unreleased|(to be )?released?\b.{0,50}|version [\d.]+.{0,30}|v?\d+\.\d.{0,30})\W*", re.I)
_ROLE = r"(?::(?:\w+:)?{0}:|\{{(?:\w+:)?{0}\}})`([^`]*)`"
_MARKUP = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        (r"^[-*+]\s+(\|\s+)?", ""),
        (_ROLE.format(r"(?:gh|ghissue|ghpull|issues?|pr|pull|bug|ticket|commit|sha|cve|ghsa)"), "#1"),
        (r"`(?:\w+ )?[#!]?\d+(?: <[^>]*>)?`__?|\[(?:\w+ )?[#!]?\d+\](?:\([^)]*\))?", "#1"),
        (_ROLE.format("(?:user|ghuser)"), r"@\1"),
        (r"\[(@[\w-]+)\]\([^)]*\)|`(@[\w-]+)(?: <[^>]*>)?`__?", r"\1\2"),
        (r"[-(\s]*\b(?:thanks?|contributed by|patch by|by)\b[\w ]{0,10}?(?:(?:,| and)? @[\w-]+)+[^.)]*[.!)]*", ""),
        (r"(?:^|(?<=[.!)]) )Thanks\b[^.!]*[.!]?", ""),
        (_ROLE.format("(pep|rfc)"), r"\1 \2"),
        (r"`([^`<]*?) ?<[^>`]*>`(?:__?)?", r"`\1`"),
        (_ROLE.format(r"\w+").replace("`(", "`[~.!]*("), r"`\1`"),
        (r"``", "`"),
        (r"\b(when|where|as|after|that|because|and) #1 (?=[a-z])", r"\1 an earlier change "),
        (r"#1:", "#1"),
    ]
]


def is_changelog(path: str) -> bool:
    return bool(CHANGELOG.search(path) or FRAGMENTS.match(path))


def new_entries(path: str, old: str, new: str) -> list[str]:
    """Return what a change added to a changelog or a folder of fragments, less pointers to the change itself."""
    if _NOT_AN_ENTRY.search(posixpath.basename(path)):
        return []
    old, new = _without_common_end(old, new)
    before = list(_entries(old))
    after = list(_entries(new))
    known = set(before)
    kept = set(after)
    gone = [entry for entry in before if entry not in kept]
    added = [entry for entry in after if entry not in known]
    if len(added) > MOST_ENTRIES:
        return []
    added = [entry for entry in added if not difflib.get_close_matches(entry, gone, 1, REWORDED)]
    return list(filter(None, map(_plain, added)))


def _without_common_end(old: str, new: str) -> tuple[str, str]:
    """Cut off the years of older entries, which would take long to read."""
    before = old.replace("\r\n", "\n").split("\n\n")
    after = new.replace("\r\n", "\n").split("\n\n")
    while len(before) > 1 and len(after) > 1 and before[-2:] == after[-2:]:
        del before[-1], after[-1]
    return "\n\n".join(before), "\n\n".join(after)


def _entries(text: str) -> Iterator[str]:
    for block in map(squeezed, _ENTRY_START.split(_STRUCTURE.sub("\n", text))):
        if block and not _RELEASE.fullmatch(block):
            yield block


def _plain(entry: str) -> str:
    for pattern, replacement in _MARKUP:
        entry = pattern.sub(replacement, entry)
    return clean_message(entry)
