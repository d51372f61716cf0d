"""Turning a commit message into a prompt, without anything that helps to look the answer up."""

import re
from collections.abc import Iterable

_MERGE_LINE = re.compile(
    r"^(?:Merge pull request #\d+.*|Merge \S+ into \S+(?: \(#\d+\))?|Conflicts:(?:\n\t.*)+"
    r"|Merge (?:remote-tracking )?branch(?:es)? '.*|Merge (?:commit|tag) '.*"
    r"|Merged in \S+ \(pull request #\d+\)|See merge request .*|Merge in \S+ from \S+ to \S+"
    r"|\* commit '[0-9a-f]+':|\(cherry[- ]picked from .*\)|This reverts commit [0-9a-f]+\.?"
    r"|# Conflicts:|#\t.*|-{5,})[ \t]*$\n?",
    re.MULTILINE,
)
_MERGE_PREFIX = re.compile(r"\A(?:Merged PR \d+: |Pull request #\d+: )")
_GERRIT_MERGE = re.compile(r'\AMerge "(.*)"(?: into \S+)?$', re.MULTILINE)
_TRAILER = re.compile(
    r"^[ \t]*(?:[a-z-]+(?:ed|ed-off|ten)-by|[a-z-]+-(?:by|to)(?=:.*@)|reviewed-on"
    r"|change-id|commit-queue|cr-[a-z-]+|git-svn-id|pr-url|gerrit-[a-z-]+"
    r"|differential revision|piperorigin-revid|[a-z]+-source-id|pull[- ]request(?: resolved)?|depends-on"
    r"|(?:closes|partial|related)-bug|part-of|related work items):.*$\n?"
    r"|^(?:cc|reviewers?):.*@.*$\n?"
    r"|^(?:bug|issue|ticket|jira|task|pr|refs?|fixes|closes|resolves)[:=](?:[ ,]*(?:[a-z]+[-/:])?\d+)+[ \t]*$\n?",
    re.MULTILINE | re.IGNORECASE,
)
_FORGE_PATH = (
    r"(?:/(?:pulls?|issues?|merge_requests|pull-requests|pullrequest|commits?|compare|discussions|changes)/\w"
    r"|/\+/\d|/browse/[A-Z]+-\d)"
)
_FORGE_HOST = (
    r"(?:[\w.-]*\.)?(?:github|githubusercontent|gitlab|bitbucket|codeberg|gerrit|(?:[\w-]+-|code)?review)\.[\w.:-]+"
)
_LINK_END = r"(?:[^\s<>()\[\]]*[^\s<>()\[\].,;:!?'\"`])?"
_LINK = (
    rf"(?:https?://(?:{_FORGE_HOST}|[^\s<>()]*?{_FORGE_PATH})"
    rf"|\b(?:[\w-]+\.)+(?:com|org|net|io|dev)/\S*?{_FORGE_PATH}){_LINK_END}"
)
_NUMBER = (
    # Not an HTML entity (&#39;), a standard's name (PKCS#11) or "Issue" as a verb.
    r"(?:\b[\w.-]+(?:/[\w.-]+)+[#!]\d+|(?-i:\b[a-z][a-z-]+#\d+)|(?<![\w&])#(?!0)\d+"
    r"|(?<![^\s(\[,])!\d+|\b(?:gh|bpo)[-#]?\d+"
    r"|(?!^(?-i:Issue \d+ [a-z]+s\b))\b(?:issues?|prs?|mrs?|pull request|merge request|ticket|bug)"
    r"(?: ?[#!]| (?=\d\d)|-)\d+(?![.-]\d)"
    r"|:(?:issue|pr):`\d+`)(?!\w)"
)
_COMMIT_ID = (
    # Seven or more hex digits, with a letter and a digit: "defaced" and "1000000" are ordinary text.
    r"(?:(?:\b[\w.-]+/[\w.-]+@|\bcommit |(?<=\.\.)|(?<![\w#.'\"\\-]))"
    r"(?=[0-9a-f]*\d)(?=\d*[a-f])(?!\d+e\d+\b|0b[01]+\b|ed25519)"
    r"(?:[0-9a-f]{7,12}|I?[0-9a-f]{40}|[0-9a-f]{64})|\bcommit [0-9a-f]{7,40})(?![\w-])(?:\.\.\.?(?=[0-9a-f]{7}))?"
)
_COLOUR = re.compile(r"#(\d{3}){1,2}")
_ABOUT_COLOUR = re.compile(r"colou?r|background|\b(hex|css|gr[ae]y)\b|#(?=\d*[a-f])[0-9a-f]{3,6}\b", re.IGNORECASE)
_GONE = "\0"
"""A placeholder for a removed link, issue number or commit id, until the words around it are tidied."""
_POINTER = re.compile(rf"<?{_LINK}>?|{_NUMBER}|{_COMMIT_ID}", re.IGNORECASE)
_MAY_POINT = re.compile(r"\d\d|[#!`-]\d|\w/\w+/|://|(?:gh|bpo)\d|[0-9a-f]{7}", re.IGNORECASE)
_LEAD_IN = (
    r"(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|references|see(?: also)?|relate[sd](?: to)?|re|part of"
    r"|follow[- ]?up (?:to|of|for)|addresses|implements|link|bug|issue|pr|cf\.?)"
)
_RUN = rf"{_GONE}(?:(?:[ ,&/]|and\b)*{_GONE})*"
_CLAUSE = rf"(?:\b{_LEAD_IN}:? *)?{_RUN}"
_CLAUSES = rf"{_CLAUSE}(?:(?:[ ,;]|and\b)*{_CLAUSE})*+"
_TIDYING = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for pattern, replacement in [
        (rf"\[([^\]\n]*)\]\({_GONE}\)", r"\1"),
        (rf"[ \t]*[(\[]{_CLAUSES}[)\]]", ""),
        (rf'^Fixes: {_GONE} \(".*"\)$', ""),
        (rf"^[ \t*-]*{_CLAUSES}(?:[ ,]+and)?[ \t.,;]*$\n?", ""),
        (rf"(?:(?<=[.!?]) +|[,;] +| +- +){_CLAUSES}(?:[ ,]+and)?(?:\.?[ \t]*$|\.(?= ))", ""),
        (rf"^(?:{_CLAUSES}(?::| +--?|\.)|{_RUN}) +", ""),
        (rf"[ \t]*(?:\b(?:in|from|by|of|for|at|since) +|\b{_LEAD_IN}:? +(?=\0+\.?$))?{_RUN}", ""),
    ]
]


def clean_message(message: str) -> str:
    text = _GERRIT_MERGE.sub(r"\1", _MERGE_PREFIX.sub("", message.replace("\r\n", "\n")))
    subject, newline, body = text.partition("\n")
    # These patterns are slow, so each is kept from text that it cannot match.
    text = _MERGE_LINE.sub("", subject + newline + (_TRAILER.sub("", body) if ":" in body or "=" in body else body))
    text = "\n".join(
        _POINTER.sub(_gone_unless_colour, line) if _MAY_POINT.search(line) else line for line in text.split("\n")
    )
    for pattern, replacement in _TIDYING if _GONE in text else ():
        text = pattern.sub(replacement, text)
    text = re.sub(r"\n\n\n+", "\n\n", "\n".join(line.rstrip(" \t") for line in text.split("\n")))
    return text.strip() if re.search(r"\w", text) else ""


def _gone_unless_colour(found: re.Match[str]) -> str:
    sentence = (
        re.split(r"[.\n(]", found.string[: found.start()])[-1] + re.split(r"[.\n(]", found.string[found.end() :])[0]
    )
    is_bracketed = found.string[: found.start()].endswith("(")
    return found[0] if _COLOUR.fullmatch(found[0]) and _ABOUT_COLOUR.search(sentence) and not is_bracketed else _GONE


def prompt_from(messages: Iterable[str], *, title_only: bool) -> str:
    cleaned = filter(None, map(clean_message, messages))
    parts = (text.partition("\n")[0] if title_only else text for text in cleaned)
    return "\n\n".join(dict.fromkeys(parts))
