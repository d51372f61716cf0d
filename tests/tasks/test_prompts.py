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
        ("Fix the colour (#333)", "Fix the colour"),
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
        'Accept "507f1f77bcf86cd799439011" and `507f1f77bcf86cd799439012` as an ObjectId',
        "The md5 of an empty file changes from d41d8cd98f00b204e9800998ecf8427e to nothing",
        f"The digest of an empty cart is `{SHA}`",
        "`parse` returns 507f1f77bcf86cd799439011 for 123456789012345678901234 rows",
        "Follow https://stackoverflow.com/questions/1234567/round",
        "Follow https://example.org/notes/d41d8cd98f00b204e9800998ecf8427e",
        "Round\n\nSpecification: https://example.org/rounding",
        "Parse 123e4567-e89b-12d3-a456-426614174000 as a UUID",
        "Follow https://docs.python.org/3/library/re.html and RFC 3986",
        "Round\n\nNote: halves go up.\nFixes: rounding of negative totals\nBug: totals drift",
        "Call total() and items[] when x != 3\n\n    indented(code)",
    ],
)
def test_ordinary_text_is_kept(message):
    assert clean_message(message) == message


@pytest.mark.parametrize("length", range(7, 65))
@pytest.mark.parametrize("form", ["since {}", "in commit {}", "({})", "by acme/shop@{}"])
def test_a_commit_id_of_any_length_is_removed(length, form):
    commit = (SHA * 2)[:length]
    message = f"Round totals\n\nThe hash of a cart is broken {form.format(commit)}, badly."
    assert clean_message(message) == "Round totals\n\nThe hash of a cart is broken, badly."


@pytest.mark.parametrize(
    "pointer",
    [
        "[1234567](https://github.com/acme/shop/commit/1234567)",
        "[`1234567`](https://git.acme.io/shop/commit/1234567890)",
        "[12](https://git.acme.io/acme/shop/pull/12)",
        "https://git.acme.io/acme/shop/-/blob/1234567/cart.py#L3",
        "https://git.acme.io/shop.git/commit/?id=123456789012",
        "https://git.acme.io/?p=shop.git;a=commit;h=1234567",
        "https://hg.acme.io/shop/rev/123456789012",
        "acme/shop@1234567",
    ],
)
def test_an_id_without_letters_goes_with_its_link(pointer):
    assert clean_message(f"Round totals\n\nBroken since {pointer}, badly.") == "Round totals\n\nBroken, badly."


@pytest.mark.parametrize(
    "trailer",
    [
        "Co-authored-by: Ann Lee\n<1+ann@users.example.org>",
        "Co-authored-by: Ann\nLee <ann@example.org>",
        "Co-authored-by:\nAnn Lee <ann@example.org>",
        "Co-authored-by: Ann\nvan der\nLee <ann@example.org>",
        "Signed-off-by: Ann Lee\n  <ann@example.org>",
        "Reviewed-by: Ann <ann@example.org>,\n\tBob <bob@example.org>",
        "Cc: Ann Lee\n<ann@example.org>",
        f"Change-Id:\nI{SHA}",
        "Bug: 123,\n  456",
        f'Fixes: {SHA[:12]} ("Add totals to\ncarts")',
        "Upstream-issue: https://github.com/acme/shop/issues/12",
        "Discussion: <https://github.com/acme/shop/issues/12>",
        "Original pull request: #12",
        "Reported-at:\nhttps://github.com/acme/shop/issues/12",
        "Related issues:\n- #12\n- #13",
    ],
)
@pytest.mark.parametrize("rest", ["", "\n\nSigned-off-by: A <a@b.c>"])
def test_a_trailer_goes_whole(trailer, rest):
    prompt = "Round totals\n\nThey drift."
    assert clean_message(f"{prompt}\n\n{trailer}{rest}") == prompt


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("Reported-by: Ann\nTotals drift.", "Totals drift."),
        ("Tested-by: A <a@b.c>\nMail goes to <shop@b.c>", "Mail goes to <shop@b.c>"),
        ("Totals drift badly: #12", "Totals drift badly:"),
        ("Causes:\n- #12\n- floats", "Causes:\n- floats"),
    ],
)
def test_text_beside_a_trailer_is_kept(body, kept):
    assert clean_message(f"Round totals\n\n{body}") == f"Round totals\n\n{kept}"


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_squash_keeps_only_the_commits_that_describe_the_change(gap):
    commits = [
        "Round totals.",
        "apply formatting",
        "Round halves up",
        "address feedback",
        "Use floats",
        'Revert "Use floats"',
        "Add news fragment",
        "Fix formatting of totals",
        "Round halves up",
        "Flip",
        "fix tests again",
    ]
    message = "Round totals (#12)\n\n" + gap.join(f"* {commit}" for commit in commits)
    expected = f"Round totals\n\n* Round halves up{gap}* Fix formatting of totals"
    assert prompt_from([message], title_only=False) == expected


@pytest.mark.parametrize(
    ("body", "prompt"),
    [
        ("* Round totals\n\nThey drift.\n\n* Lint\n\nIt is strict.\n\n* Typo", "Round totals\n\nThey drift."),
        ("* Add changelog", "Round totals"),
        ("They drift.\n\n- wip\n- add tests\n\nHalves go up.", "Round totals\n\nThey drift.\n\nHalves go up."),
        ("* [pre-commit.ci] auto fixes\n\nfor more information, see https://pre-commit.ci", "Round totals"),
    ],
)
def test_a_squash_keeps_its_prose(body, prompt):
    assert prompt_from([f"Round totals (#12)\n\n{body}"], title_only=False) == prompt


def test_a_squash_by_git_is_read_like_a_forges():
    header = f"commit {SHA}\nAuthor: Ann <ann@example.org>\nDate:   Mon Jan 1 10:00:00 2024 +0000\n"
    message = (
        "Squashed commit of the following:\n\n"
        f"{header}\n    Address feedback\n\n"
        f"{header}\n    Round totals\n    \n    They drift.\n"
    )
    assert prompt_from([message], title_only=False) == "Round totals\n\nThey drift."


@pytest.mark.parametrize(
    "message",
    [
        "Round totals\n\n* halves go up\n* add tests",
        "Round totals\n\nAlso:\n\n* Update docs\n\n* Totals",
        "Round totals\n\n* Resolve comments inside prices\n\n* Add tests for negative totals",
        "Fix formatting",
    ],
)
def test_what_an_author_wrote_about_the_change_is_kept(message):
    assert prompt_from([message], title_only=False) == message


def test_title_only_keeps_each_subject_once():
    prompt = prompt_from(["Round\n\nHow.", "Round", "Test it (#1)"], title_only=True)
    assert prompt == "Round\n\nTest it"
