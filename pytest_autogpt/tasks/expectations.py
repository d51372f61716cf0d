"""Reading from a failed test's output which texts it expected, and which it got."""

import re
from dataclasses import dataclass, replace

QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
"""The pattern of a string between quotation marks."""

_ACTUAL = rf"(?P<actual>{QUOTED}|.*?)"
_EXPECTED = rf"(?P<expected>{QUOTED}|.*?)"

# A test may write the two sides of these in either order.
_UNITTEST_EQUALITY = re.compile(rf"^AssertionError: (?!assert )(?:\w+ differ: )?{_ACTUAL} != {_EXPECTED}$", re.M)
_EQUALITIES = [
    _UNITTEST_EQUALITY,
    re.compile(rf"^(?:AssertionError: )?assert {_ACTUAL} == {_EXPECTED}$", re.M),
    # pytest prints these for the items of lists and dictionaries, and node for short values.
    re.compile(rf"^(?:At index \d+ diff: |(?=[{{'\"])){_ACTUAL} !==? {_EXPECTED}$", re.M),
    re.compile(rf"^Right contains .*?:\s{_EXPECTED}$", re.M),
    # cargo
    re.compile(rf"^ *left: {_ACTUAL}\n *right: {_EXPECTED}$", re.M),
]
# These say which side is the expected one.
_DEMANDS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in [
        # pytest
        rf"^(?:AssertionError: )?assert (?P<expected>b?(?:{QUOTED})) in {_ACTUAL}$",
        rf"where (?:False|None) = .*(?:startswith|endswith|match|search).*?\((?P<expected>{QUOTED})",
        rf"^ *(?:Expected regex|Regex): {_EXPECTED}\n *(?:Actual message|Input): {_ACTUAL}$",
        rf"Regex pattern {_EXPECTED} does not match {_ACTUAL}\.?$",
        rf"remains unmatched: {_EXPECTED}$",
        # unittest
        rf"^AssertionError: (?:Regex didn't match: )?{_EXPECTED} not found in {_ACTUAL}$",
        r'^AssertionError: "(?P<expected>.*)" does not match "(?P<actual>.*)"$',
        # jest, testify and unittest.mock
        rf"^\s*[Ee]xpected(?: [a-z ]+)?:\s++(?!not ){_EXPECTED}$"
        rf"(?:\s*(?:Received|[Aa]ctual)[a-z ]*:\s+{_ACTUAL}$)?",
        # chai, vitest and JUnit
        rf"expected {_ACTUAL} to (?!not)(?:deeply |strictly )?(?:be|equal|include|contain|match) {_EXPECTED}$",
        rf"to throw error \w+ {_EXPECTED} but got {_ACTUAL}$",
        r"expected: ?<(?P<expected>.*)> but was: ?<(?P<actual>.*)>",
        # Go's tests word their own messages, nearly always in one of these two ways.
        rf"\.go:\d+: .*?(?:got:?|=) {_ACTUAL}[,;]?\s+(?:want|wanted|expected):? {_EXPECTED}$",
        rf"\.go:\d+: .*?\b(?:want|wanted|[Ee]xpected):? {_EXPECTED}(?:[,;]? (?:but )?got:? {_ACTUAL})?$",
    ]
]
_MISSING_KEY = re.compile(rf"^KeyError: ({QUOTED})$", re.MULTILINE)
_DIFF_LINE = re.compile(r"^[ \t]*([-+])(?! +(?:where|and) .* = )[ \t\xa0]*(\S.*)$", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SKIPPED_START = re.compile(r"Skipping \d+ identical (leading|trailing) characters")
_PLUS_IS_EXPECTED = re.compile(r"\+ ?(want|expected)\b.*(\)|- actual)")
_STRING_OR_PATTERN = re.compile(rf"b?(?:{QUOTED})|/.+/")
ELLIPSIS = re.compile(r"\.\.\.|\[\d+ chars\]|…")
"""What a runner prints in place of the part of a long text that it leaves out."""


@dataclass(frozen=True)
class Reading:
    """One way to take a failure. Its texts are as printed, so they may be escaped or cut short."""

    expected: list[str]
    actual: list[str]
    is_reversed: bool = False
    """Whether it holds only if the test wrote the expected value first, against custom."""


def readings(output: str) -> list[Reading]:
    """Return the ways to take a failure, the likeliest and most exact first.

    An error that is no failed comparison has none.
    """
    output = _COLOUR.sub("", output)
    demands = _compared(_DEMANDS, output)
    equalities = _compared(_EQUALITIES, output)
    diff = _diff(output)
    candidates = [diff, demands, equalities]
    if not demands.expected:
        for reading in (diff, equalities):
            candidates.append(Reading(expected=reading.actual, actual=reading.expected, is_reversed=True))
    return [_without_common_texts(reading) for reading in candidates if reading.expected]


def missing_keys(output: str) -> list[str]:
    return [key[1:-1] for key in _MISSING_KEY.findall(output)]


def _compared(patterns: list[re.Pattern[str]], output: str) -> Reading:
    expected = []
    actual = []
    for pattern in patterns:
        for match in pattern.finditer(output):
            expected += _texts_in(match["expected"])
            actual += _texts_in(match.groupdict().get("actual") or "")
    return Reading(expected, actual)


def _diff(output: str) -> Reading:
    sides: dict[str, list[str]] = {"-": [], "+": []}
    is_partial = _SKIPPED_START.search(output)
    for sign, line in _DIFF_LINE.findall(output):
        if is_partial:
            sides[sign].append(f"...{line.removesuffix('...')}...")
        else:
            sides[sign] += _texts_in(line)
    # unittest marks the lines of its second argument with a plus. The others do so only if they say so.
    if _UNITTEST_EQUALITY.search(output) or _PLUS_IS_EXPECTED.search(output):
        return Reading(expected=sides["+"], actual=sides["-"])
    return Reading(expected=sides["-"], actual=sides["+"])


def _texts_in(value: str) -> list[str]:
    """Return a printed value, which may be bare text, and the strings in it."""
    value = value.strip()
    if not value:
        return []
    if _STRING_OR_PATTERN.fullmatch(value):
        return [value.removeprefix("b")[1:-1]]
    return [value, *(string[1:-1] for string in re.findall(QUOTED, value))]


def _without_common_texts(reading: Reading) -> Reading:
    """Leave out what both sides have. Two texts that were cut short may still differ."""
    expected = [text for text in reading.expected if text not in reading.actual or ELLIPSIS.search(text)]
    return replace(reading, expected=expected)
