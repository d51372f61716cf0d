from dataclasses import replace

import pytest

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.git import Git
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.flags import flags_of
from pytest_autogpt.tasks.history.changelog import new_entries
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.source import MineOptions

from support import records, shop

SAID = "`total` counts every item."
RST = "Changes\n=======\n\nVersion 2.0\n-----------\n\nUnreleased\n\n"
OLD = "-   Older, and\n    wrapped. :issue:`3`\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("CHANGES.rst", RST + OLD, f"{RST}-   ``total`` counts\n    every item. :issue:`12, 14` :pr:`13`\n{OLD}"),
        (
            "CHANGES.rst",
            OLD,
            f"{RST}-   :func:`~total` counts every item. (`#12 <https://x.io/a/b/issues/12>`_)\n\n{OLD}",
        ),
        (
            "CHANGELOG.rst",
            "",
            f"1.1 (unreleased)\n****************\n\nBug fixes:\n\n- {SAID} (:issue:`12`)\n  Thanks :user:`ann` for the PR.\n",
        ),
        ("CHANGES.md", "- Older.\r\n", "- {func}`total` counts every item. {issue}`12`\r\n- Older.\r\n"),
        (
            "CHANGELOG.md",
            "# Log\n",
            f"# Log\n\n## [Unreleased]\n### Fixed\n* {SAID} ([#12](https://github.com/a/b/pull/12)) by @ann\n\n[Unreleased]: https://x.io\n",
        ),
        ("changelog.d/12.bugfix.rst", "", "``total`` counts every item.\n"),
        (".changeset/shy-cats.md", "", f'---\n"shop": patch\n---\n\n{SAID}\n'),
    ],
)
def test_an_entry_is_read_without_markup_pointers_or_older_entries(path, old, new):
    assert new_entries(path, old, new) == [SAID]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (
            "CHANGES.rst",
            RST + OLD,
            RST.replace("Unreleased", "Released 2024-01-02") + "-   Older, and wrapped. :issue:`3`\n",
        ),
        ("CHANGES.md", "- Totals are rounded to hole cents.\n", "- Totals are rounded to whole cents.\n"),
        ("CHANGES.md", "", "".join(f"- Someone's change number {n}.\n" for n in range(20))),
        (".changeset/README.md", "", "This folder holds changesets.\n"),
    ],
)
def test_what_is_not_this_changes_entry_is_left_out(path, old, new):
    assert new_entries(path, old, new) == []


def first_prompt(repo, prompts):
    tasks, _ = mine(Git(repo.path), Bench(prompts=prompts), MineOptions())
    return tasks[0].prompt


def test_a_full_prompt_has_the_entry_and_the_branch_and_quotes_no_fix(repo):
    repo.start_shop({"NEWS.md": "- Older.\n"})
    repo.git("checkout", "-qb", "topic")
    repo.fix_shop(message="Count the quantity (#7)\n\nCarts came out too cheap. It is now `return price * quantity`.")
    repo.commit("Address review comments", {"shop/cart.py": shop.MENDED + "\n"})
    repo.commit("Note it", {"NEWS.md": f"- {SAID}\n- Older.\n"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "topic", "-m", "Merge pull request #8 from dev/topic\n\nTotals")
    assert first_prompt(repo, "message") == "Totals"
    assert first_prompt(repo, "full") == f"Totals\n\n{SAID}\n\nCount the quantity\n\nCarts came out too cheap."


@pytest.mark.parametrize("prompts", ["message", "full"])
def test_a_squash_gives_no_housekeeping(repo, prompts):
    repo.start_shop()
    repo.fix_shop(message="Count items (#7)\n\n* Count items\n\n* apply formatting\n\n* address feedback")
    assert first_prompt(repo, prompts) == "Count items"


@pytest.mark.parametrize("prompts", ["message", "full"])
def test_a_merge_without_text_gives_no_housekeeping(repo, prompts):
    repo.start_shop()
    repo.git("checkout", "-qb", "topic")
    repo.fix_shop(message="Count items")
    repo.commit("Apply formatting", {"shop/cart.py": shop.MENDED + "\n"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "topic", "-m", "Merge pull request #8 from dev/topic")
    assert first_prompt(repo, prompts) == "Count items"


def test_a_block_that_quotes_the_fix_goes_whole():
    fix = Fix({"a.py": shop.BROKEN}, {"a.py": shop.MENDED})
    text = (
        "It is wrong.\n\n```python\nx = 1\n\nreturn price * quantity\n```\n\n- Fix it.\n- Use return price * quantity"
    )
    assert fix.unquoted(text) == "It is wrong.\n\n- Fix it."


LONG = " Nothing else about a cart changes for those who use it today."


@pytest.mark.parametrize(
    ("prompt", "new", "flags"),
    [
        ("Totals count the quantity." + LONG, shop.MENDED, ()),
        ("wip", shop.MENDED, ("thin_prompt",)),
        ("Now: return price * quantity" + LONG, shop.MENDED, ("prompt_quotes_fix",)),
        (
            "Use `math.prod` for totals." + LONG,
            shop.BROKEN.replace("price\n", "math.prod([price, quantity])\n"),
            ("narrates_fix",),
        ),
        ("Add `_times` for totals." + LONG, shop.BROKEN + "def _times(): pass\n", ("narrates_fix",)),
        ("Shops can call `discount` now." + LONG, shop.BROKEN + "def discount(): pass\n", ()),
        ("A clearer name." + LONG, shop.BROKEN.replace("label", "caption"), ("mechanical",)),
        ("Labels are in capitals." + LONG, shop.BROKEN.replace("title", "upper"), ()),
        ("chore: tidy" + LONG, shop.MENDED, ("mechanical",)),
    ],
)
def test_flags(prompt, new, flags):
    task = replace(records.task(1, prompt), source_files=("a.py",))
    assert tuple(flags_of(task, Fix({"a.py": shop.BROKEN}, {"a.py": new}))) == flags
