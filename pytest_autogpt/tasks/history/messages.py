"""Turning a commit message into a prompt, without anything that helps to look the answer up."""

import re
from collections.abc import Iterable

from pytest_autogpt.tasks.history.housekeeping import is_housekeeping
from pytest_autogpt.tasks.history.squashes import git_squash_as_list, without_idle_commits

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
_TRAILER_LABEL = (
    r"(?:[a-z-]+(?:ed|ed-off|ten)-by|[a-z-]+-(?:by|to)(?=:.*@|:.*\n.*<\S+@\S+>)|reviewed-on"
    r"|change-id|commit-queue|cr-[a-z-]+|git-svn-id|pr-url|gerrit-[a-z-]+"
    r"|differential revision|piperorigin-revid|[a-z]+-source-id|pull[- ]request(?: resolved)?"
    r"|depends-on|(?:closes|partial|related)-bug|part-of|related work items)"
)
_TRAILER_VALUE = (
    # A forge wraps a person's name and address without indenting the rest.
    r"(?:[^\n<@]*\n(?:[^\n<@:]{1,40}\n)?[^\n<@:]{0,60}<[^\s<>]+@[^\s<>]+>[ \t]*$"
    # It moves a long word, such as an id or a link, whole to the next line.
    r"|[^\n<@]*\n\S+@\S+$|[ \t]*\n(?![\w-]+:$)\S+$"
    r"|.*$)"
    # In git's own form, a value goes on in the lines that are indented further.
    r"(?:\n(?P=indent)[ \t]+\S.*$)*"
)
_TRAILER = re.compile(
    rf"^(?P<indent>[ \t]*)(?:{_TRAILER_LABEL}|(?<![ \t])(?:cc|reviewers?)(?=:.*@|:.*\n.*<\S+@\S+>))"
    rf":{_TRAILER_VALUE}\n?"
    r"|^(?:bug|issue|ticket|jira|task|pr|refs?|fixes|closes|resolves)[:=]"
    r"(?:[ ,]*(?:[a-z]+[-/:])?\d++)+(?:,?\n[ \t](?:[ ,\t]*(?:[a-z]+[-/:])?\d++)+)*[ \t]*$\n?",
    re.MULTILINE | re.IGNORECASE,
)
_FORGE_PATH = (
    r"(?:/(?:pulls?|issues?|merge_requests|pull-requests|pullrequest|commits?|compare|discussions"
    r"|changes)/\w|/\+/\d|/browse/[A-Z]+-\d"
    # In these places a commit's id is known for one, even if it has no letter.
    r"|(?:/(?:blob|tree|blame|raw|src|rev|revisions?|changesets?|commitdiff|ci|linus|stable/c)/"
    r"|/(?:commit|diff|patch|tree|log)/[^\s?]*\?(?:\S*&)?id=|[?&;](?:h|hb|rev|sha|commit)="
    r"|/\+/(?=[0-9a-f]))[0-9a-f]{7,64}(?![\w-]))"
)
_FORGE_HOST = (
    r"(?:[\w.-]*\.)?"
    r"(?:github|githubusercontent|gitlab|bitbucket|codeberg|gerrit|(?:[\w-]+-|code)?review)"
    r"\.[\w.:-]+"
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
_RANGE_DOTS = r"(?:\.\.\.?(?=[0-9a-f]{7}))?"
_COMMIT_ID = (
    # Without a word that calls it a commit, an id needs a letter and a digit.
    # So "defaced" and "1000000" are ordinary text. So is whatever follows a quotation mark.
    r"(?:(?:\b[\w.-]+/[\w.-]+@|\bcommit )[0-9a-f]{7,64}"
    r"|(?:(?<=\.\.)|(?<![\w#.'\"\\-]))(?=[0-9a-f]*\d)(?=\d*[a-f])(?!\d+e\d+\b|0b[01]+\b|ed25519)"
    r"(?P<bare_id>[0-9a-f]{7,64}))"
    rf"(?![\w-]){_RANGE_DOTS}"
)
_LINKED_ID = rf"\[`?[0-9a-f]*\d[0-9a-f]*`?\]\({_LINK}\)"
"""A Markdown link whose text is only the id or number that it leads to."""
_POINTER = re.compile(rf"{_LINKED_ID}|<?{_LINK}>?|{_NUMBER}|{_COMMIT_ID}", re.IGNORECASE)
_MAY_POINT = re.compile(r"\d\d|[#!`-]\d|\w/\w+/|://|(?:gh|bpo)\d|[0-9a-f]{7}", re.IGNORECASE)

_SENTENCE_BREAK = re.compile(r"[.\n(]")
_COLOUR = re.compile(r"#(\d{3}){1,2}")
_ABOUT_COLOUR = re.compile(r"colou?r|background|\b(hex|css|gr[ae]y)\b|#(?=\d*[a-f])[0-9a-f]{3,6}\b", re.IGNORECASE)
_USUAL_ID_LENGTHS = (*range(7, 13), 40)
_KIND_OF_VALUE = (
    r"(?:md5|sha-?\d{3}|blake2\w?|crc\d*|digest|checksum|hash(?:e[sd])?|hex|uuid|guid|etag|token"
    r"|key|fingerprint|object ?id|(?:trace|span|request|session) id|salt|nonce|value)"
)
_ABOUT_VALUES = re.compile(rf"(?<![a-z]){_KIND_OF_VALUE}s?(?![a-z])", re.IGNORECASE)
_LEADS_TO_VALUE = re.compile(
    rf"(?:\b(?:is|be|gives?|returns?|not|instead of|{_KIND_OF_VALUE})|=)[:\s`]*$", re.IGNORECASE
)
_LEADS_TO_COMMIT = re.compile(
    r"\b(?:(?:commit|git|revision)(?: \w+)?|in|by|since|after|before|see|refs?|fix(?:es)?"
    r"|revert\w*|(?:up|due|prior|related) (?:to|of)|(?:regression|picked|backport\w*) (?:from|of))"
    r"[:\s`]*$",
    re.IGNORECASE,
)
_INSIDE_LINK = re.compile(r"://\S*$")

_GONE = "\0"
"""This stands for a removed link, issue number or commit id until the words around it are tidied."""
_LEAD_IN = (
    r"(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|references|see(?: also)?|relate[sd](?: to)?"
    r"|re|part of|follow[- ]?up (?:to|of|for)|addresses|implements|link|bug|issue|pr|cf\.?)"
)
_RUN = rf"{_GONE}(?:(?:[ ,&/]|and\b)*{_GONE})*"
_CLAUSE = rf"(?:\b{_LEAD_IN}:? *)?{_RUN}"
_CLAUSES = rf"{_CLAUSE}(?:(?:[ ,;]|and\b)*{_CLAUSE})*+"
_LABEL = (
    # A label is one word, as in git's trailers, or a few that speak of a reference.
    r"(?:[a-z][\w-]*|(?=[\w -]*\b(?:issues?|reports?|reported|links?|discuss\w+|see|info\w*|context"
    r"|details|review|requests?|prs?|commits?|follow|related|upstream|ref\w*)\b)"
    r"[\w-]+(?: [\w-]+){1,3})"
)
_POINTER_LINE = rf"[ \t*-]*{_CLAUSES}[ \t.,;]*$"
_TIDYING = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for pattern, replacement in [
        (rf"\[([^\]\n]*)\]\({_GONE}\)", r"\1"),
        (rf"[ \t]*[(\[]{_CLAUSES}[)\]]", ""),
        (rf'^Fixes: {_GONE}\s+\(".*(?:\n.+)??"\)$', ""),
        # A label below the subject goes with its pointers, unless it also heads some other text.
        (rf"(?<=\n)[ \t]*{_LABEL}:[ \t]*{_CLAUSES}[ \t.,;]*$\n?", ""),
        (rf"(?<=\n\n){_LABEL}:[ \t]*(?:\n{_POINTER_LINE})+(?=\n\n|\n?\Z)", ""),
        (rf"^[ \t*-]*{_CLAUSES}(?:[ ,]+and)?[ \t.,;]*$\n?", ""),
        (rf"(?:(?<=[.!?]) +|[,;] +| +- +){_CLAUSES}(?:[ ,]+and)?(?:\.?[ \t]*$|\.(?= ))", ""),
        (rf"^(?:{_CLAUSES}(?::| +--?|\.)|{_RUN}) +", ""),
        (rf"[ \t]*(?:\b(?:in|from|by|of|for|at|since) +|\b{_LEAD_IN}:? +(?=\0+\.?$))?{_RUN}", ""),
    ]
]


def prompt_from(messages: Iterable[str], *, title_only: bool) -> str:
    """Return the prompt for a change that was made in commits with these messages."""
    cleaned = [clean_message(git_squash_as_list(message)) for message in messages]
    texts = [without_idle_commits(text) for text in cleaned if text]
    describing = [text for text in texts if not is_housekeeping(_subject(text))]
    if describing:
        texts = describing
    if title_only:
        texts = [_subject(text) for text in texts]
    return "\n\n".join(dict.fromkeys(texts))


def clean_message(message: str) -> str:
    """Return `message` without its trailers, the lines that a merge adds, and its pointers."""
    text = message.replace("\r\n", "\n")
    text = _MERGE_PREFIX.sub("", text)
    text = _GERRIT_MERGE.sub(r"\1", text)
    text = _without_trailers(text)
    text = _MERGE_LINE.sub("", text)
    text = _without_pointers(text)
    text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    if not re.search(r"\w", text):
        return ""
    return re.sub(r"\n\n\n+", "\n\n", text).strip()


def _subject(message: str) -> str:
    return message.partition("\n")[0]


def _without_trailers(message: str) -> str:
    subject, newline, body = message.partition("\n")
    # The pattern is slow, so it is kept from text that it cannot match.
    if ":" in body or "=" in body:
        body = _TRAILER.sub("", body)
    return subject + newline + body


def _without_pointers(text: str) -> str:
    """Remove the forge links, issue numbers and commit ids, with the words that only lead to them."""
    lines = []
    for line in text.split("\n"):
        # These patterns are slow too.
        if _MAY_POINT.search(line):
            line = _POINTER.sub(_mark_pointer, line)
        lines.append(line)
    text = "\n".join(lines)
    if _GONE in text:
        for pattern, replacement in _TIDYING:
            text = pattern.sub(replacement, text)
    return text


def _mark_pointer(match: re.Match[str]) -> str:
    """Return the placeholder, or the matched text if it only looks like a pointer."""
    before = match.string[: match.start()]
    after = match.string[match.end() :]
    sentence = _SENTENCE_BREAK.split(before)[-1] + _SENTENCE_BREAK.split(after)[0]
    if _COLOUR.fullmatch(match[0]) and _ABOUT_COLOUR.search(sentence) and not before.endswith("("):
        return match[0]
    if match["bare_id"] and _is_value(match["bare_id"], before, sentence):
        return match[0]
    return _GONE


def _is_value(digits: str, before: str, sentence: str) -> bool:
    """Return whether hex digits are a value that the change is about, such as a checksum.

    At the lengths that git prints, it takes more to show that they are no commit's id.
    """
    if _LEADS_TO_COMMIT.search(before):
        return False
    is_about_values = bool(_ABOUT_VALUES.search(sentence))
    is_given_as_value = bool(_LEADS_TO_VALUE.search(before))
    if len(digits) in _USUAL_ID_LENGTHS:
        return is_about_values and is_given_as_value
    return is_about_values or is_given_as_value or bool(_INSIDE_LINK.search(before))
