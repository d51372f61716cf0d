"""Reading what a formatter would change."""

import pytest

from pytest_autogpt.checks.edits import Edit
from pytest_autogpt.checks.findings import changed_lines, new_findings
from pytest_autogpt.checks.output import Places, read_diff


@pytest.mark.parametrize(
    ("old", "new", "numbers"),
    [
        ("abc", "abc", []),
        ("abc", "aBc", [2]),
        ("abc", "ac", [2]),
        ("abc", "abxc", [3]),
        ("abc", "abcx", [4]),
        ("abc", "", [1, 2, 3]),
        ("", "a", [1]),
    ],
)
def test_a_finding_is_a_changed_line_or_the_one_after_an_insertion(old, new, numbers):
    assert [finding.line for finding in changed_lines("a.py", list(old), list(new))] == numbers


def untidy_and_tidy(blocks):
    untidy = []
    for block in range(blocks):
        untidy += [f"x{block}_{line}=1" for line in range(9)]
        untidy.append("")
    return untidy, [line.replace("=", " = ") for line in untidy]


def test_unchanged_lines_amid_thousands_of_changes_are_no_findings():
    untidy, tidy = untidy_and_tidy(1000)
    numbers = [finding.line for finding in changed_lines("a.py", untidy, tidy)]
    assert numbers == [number for number, line in enumerate(untidy, 1) if line]


def test_adding_tidy_lines_to_an_untidy_file_brings_no_new_finding():
    untidy, tidy = untidy_and_tidy(5)
    added = ["y = 1", ""] * 50
    before = list(changed_lines("a.py", untidy, tidy))
    after = list(changed_lines("a.py", untidy + added, tidy + added))
    assert new_findings(after, before, Edit({}, {})) == []


def test_each_hunk_of_a_diff_is_compared_only_with_itself():
    diff = (
        "--- a.py\n+++ a.py\t2024\n@@ -1,3 +1,3 @@\n-a=1\n-same\n-b=2\n+a = 1\n+same\n+b = 2\n"
        "@@ -20,1 +20,2 @@\n last\n+moved\n"
        "--- ./b.py\n+++ ./b.py\n@@ -7,2 +7,1 @@\n-moved\n kept\n"
        "--- other.py\n+++ other.py\n@@ -1 +1 @@\n-c=3\n+c = 3\n"
    )
    assert list(map(str, read_diff(diff, Places({"a.py", "b.py"})))) == [
        "a.py:1: the check would rewrite `a=1`",
        "a.py:3: the check would rewrite `b=2`",
        "a.py:21: the check would rewrite blank lines",
        "b.py:7: the check would rewrite `moved`",
    ]
