import random

import pytest

from pytest_autogpt.core.diffs import hunks, rebased
from pytest_autogpt.core.trees import File


def lines(text):
    return File("".join(f"{letter}\n" for letter in text).encode())


@pytest.mark.parametrize(
    ("edited", "onto", "merged"),
    [
        ("aXcd", "abYd", "aXYd"),
        ("abXcd", "abd", "abXd"),
        ("acd", "abYd", "aYd"),
        ("abcdX", "Yabcd", "YabcdX"),
        ("aXcd", "abcd", "aXcd"),
    ],
)
def test_edits_to_neighbouring_lines_are_no_conflict(edited, onto, merged):
    result = rebased(lines(edited), lines("abcd"), lines(onto))
    assert result.file == lines(merged)
    assert not result.has_conflict


def test_edit_wins_a_line_that_both_changed():
    result = rebased(lines("aXcd"), lines("abcd"), lines("aYcZ"))
    assert result.file == lines("aXcZ")
    assert result.has_conflict


def test_lines_after_a_last_one_that_had_no_line_end_stay_apart_from_it():
    result = rebased(File(b"a\nb\nmine\n"), File(b"a\nb\n"), File(b"a\nb"))
    assert result.file.data == b"a\nb\nmine\n"


def test_hunks_turn_the_old_lines_into_the_new():
    chance = random.Random(1)
    for _ in range(20):
        old = chance.choices([b"a\n", b"b\r\n", b"\0", b"c"], k=chance.randrange(12))
        new = chance.choices([b"a\n", b"b\r\n", b"\0", b"d"], k=chance.randrange(12))
        rebuilt = list(old)
        for hunk in reversed(hunks(old, new)):
            rebuilt[hunk.old.start : hunk.old.stop] = new[hunk.new.start : hunk.new.stop]
        assert rebuilt == new
