import pytest

from pytest_autogpt.tasks.history.messages import clean_message, prompt_from

SHA = "3f786850e387550fdab836ed7e6dc881de23001b"


@pytest.mark.parametrize(
    ("message", "prompt"),
    [
        ("Round totals (#12)", "Round totals"),
        ("Round totals (fixes #12, #13) (!14)", "Round totals"),
        ("Round totals, closes acme/shop#12", "Round totals"),
        ("Fix #12: round totals", "round totals"),
        ("gh-1234: Round totals", "Round totals"),
        (
            "Round totals\n\nThey were off. Fixes #12. Now they are not.",
            "Round totals\n\nThey were off. Now they are not.",
        ),
        ("Round totals\n\nA regression from #12 made them drift.", "Round totals\n\nA regression made them drift."),
        ("Round totals\n\nBroken since 3f78685, badly.", "Round totals\n\nBroken, badly."),
        ("Round totals\n\nSee https://github.com/acme/shop/issues/12#issuecomment-9", "Round totals"),
        (
            "Round totals\n\nAs [the report](https://git.acme.io/a/b/-/issues/4) asks.",
            "Round totals\n\nAs the report asks.",
        ),
        ("Merge pull request #12 from dev/round\n\nRound totals", "Round totals"),
        (
            "Merge branch 'round' into 'main'\n\nRound totals\n\nCloses #4\n\nSee merge request acme/shop!12",
            "Round totals",
        ),
        ("Merged in round (pull request #12)\n\nRound totals\n\nApproved-by: A Person", "Round totals"),
        ("Pull request #12: Round totals\n\nMerge in SHOP/shop from round to main", "Round totals"),
        ('Merge "Round totals" into main', "Round totals"),
        (f"Round totals\n\nBug: 123\nChange-Id: I{SHA}\nReviewed-on: https://r.acme.io/c/shop/+/9", "Round totals"),
        (f"Round totals\r\n\r\nSigned-off-by: A <a@b.c>\r\n(cherry picked from commit {SHA})", "Round totals"),
        (f'Round totals\n\nFixes: {SHA[:12]} ("Add totals")', "Round totals"),
        ("Fixes #12", ""),
        ("Round totals (#123456)\n\nFixes #104512, shop#123", "Round totals"),
        ("Mend the colour (#333)", "Mend the colour"),
        ("Round totals\n\nSee www.github.com/a/b/pull/3 and example.org/a/b/-/issues/12", "Round totals"),
        ("Round totals\n\nSee abc1234..def5678", "Round totals"),
        ("Merge round into main\n\nConflicts:\n\tshop/cart.py", ""),
    ],
)
def test_pointers_to_the_answer_are_removed(message, prompt):
    assert clean_message(message) == prompt


@pytest.mark.parametrize(
    "message",
    [
        "Use #ff0000, #112233 and #000 for errors",
        "Support PKCS#11, C# and &#39;",
        "Limit to 10000000 rows, or 1e100000, and mask with 0xdeadbeef1",
        "Issue 10 warnings at most for ed25519 keys, in the colour #333",
        "Sort\n\ngroup-by: now works\nadd-on: see https://preview.example.com/a",
        "The defaced page is effaced",
        "Parse 123e4567-e89b-12d3-a456-426614174000 as a UUID",
        "Follow https://docs.python.org/3/library/re.html and RFC 3986",
        "Round\n\nNote: halves go up.\nFixes: rounding of negative totals\nBug: totals drift",
        "Call total() and items[] when x != 3\n\n    indented(code)",
    ],
)
def test_ordinary_text_is_kept(message):
    assert clean_message(message) == message


def test_title_only_keeps_each_subject_once():
    assert prompt_from(["Round\n\nHow.", "Round", "Test it (#1)"], title_only=True) == "Round\n\nTest it"
