import pytest

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.git import Git
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.source import MineOptions

from support import shop


def mined(repo, **options):
    return mine(Git(repo.path), Bench(), MineOptions(**options))


def tasks_of(repo, **options):
    tasks, _ = mined(repo, **options)
    return tasks


def titles(repo, **options):
    return [task.title for task in tasks_of(repo, **options)]


@pytest.fixture
def branch(repo):
    """On a branch of the shop; call it with a message to merge."""
    repo.start_shop()
    repo.git("switch", "--quiet", "--create", "topic")

    def merge(message):
        repo.git("switch", "--quiet", "main")
        repo.commit("Describe the shop", {"README.md": message})
        repo.git("merge", "--no-ff", "topic", "--message", message)
        return repo.git("rev-parse", "HEAD")

    return merge


def test_plain_commit(repo):
    base = repo.start_shop()
    fix = repo.fix_shop({"NOTES.md": "x", "tests/data.json": "1"}, message="Fix totals (#3)\n\nThey were low.")
    [task], funnel = mined(repo)
    assert task.id == fix
    assert task.parent[:10] == base
    assert task.prompt == "Fix totals\n\nThey were low."
    assert task.test_files == ("tests/test_cart.py",)
    assert task.source_files == ("shop/cart.py",)
    assert funnel.commits == 2
    assert funnel.dropped == {"root": 1}


@pytest.mark.parametrize(
    "message",
    [
        "Merge pull request #5 from dev/main\n\nBoth flags",
        "Both flags (#5)",
        "Merge branch 'topic' into 'main'\n\nBoth flags\n\nSee merge request a/b!5",
        "Merged in topic (pull request #5)\n\nBoth flags",
    ],
)
def test_pull_request_is_one_task(repo, branch, message):
    repo.switch_on(1)
    repo.switch_on(2)
    merge = branch(message)
    [task] = tasks_of(repo)
    assert task.commit == merge
    assert task.title == "Both flags"


@pytest.mark.parametrize("message", ["Merge branch 'topic'", "Merge pull request #5 from dev/release-lock"])
def test_test_and_fix_in_separate_commits_take_the_branchs_text(repo, branch, message):
    repo.commit("Show the bug", {"tests/test_cart.py": shop.NEW_TEST})
    repo.commit("Multiply", {"shop/cart.py": shop.MENDED})
    branch(message)
    [task] = tasks_of(repo)
    assert task.title == "Multiply"
    assert task.prompt == "Show the bug\n\nMultiply"


@pytest.mark.parametrize(
    "message", ["Merge branch 'topic'", "Merge stable into main (#5)", "Merge pull request #5 from a/2.0.x"]
)
def test_other_merges_yield_their_commits(repo, branch, message):
    repo.switch_on(1)
    repo.switch_on(2)
    branch(message)
    assert titles(repo) == ["Switch on flag 2", "Switch on flag 1"]


def test_oversized_branch_yields_its_commits(repo, branch):
    repo.switch_on(1)
    repo.switch_on(2)
    branch("Both flags (#5)")
    assert titles(repo, max_files=3) == ["Switch on flag 2", "Switch on flag 1"]


def test_branch_that_merged_main_does_not_swallow_mains_commits(repo, branch):
    repo.switch_on(1)
    repo.git("switch", "--quiet", "main")
    repo.switch_on(2)
    repo.git("switch", "--quiet", "topic")
    repo.git("merge", "main", "--message", "Merge branch 'main' into topic")
    branch("The first flag (#5)")
    assert titles(repo) == ["The first flag", "Switch on flag 2"]


def test_cherry_pick_onto_other_code_is_taken_once(repo, branch):
    original = repo.fix_shop()
    repo.git("switch", "--quiet", "main")
    repo.commit("Add a constant", {"shop/cart.py": shop.BROKEN + "\n\nLIMIT = 1\n"})
    repo.git("cherry-pick", "-x", original)
    branch("Merge branch 'stable'")
    assert [task.id for task in tasks_of(repo)] == [original]


@pytest.mark.parametrize("message", ['Revert "Fix"\n\nThis reverts commit 1234567.', "Go back"])
def test_revert_is_left_out(repo, message):
    repo.start_shop()
    fix = repo.fix_shop()
    repo.commit(message, {path: shop.FILES[path] for path in shop.FIX})
    tasks, funnel = mined(repo)
    assert [task.id for task in tasks] == [fix]
    assert funnel.dropped["revert"] == 1


def test_noise_is_counted_by_filter(repo):
    repo.start_shop()
    repo.switch_on(1, author="renovate[bot]")
    repo.switch_on(2, message="#12")
    repo.commit("Docs", {"docs/cart.py": "x = 1", "tests/test_cart.py": shop.OLD_TEST + "\n"})
    repo.commit(
        "Wrap",
        {"shop/cart.py": shop.BROKEN.replace("(price, q", "(\n    price,  q"), "tests/test_cart.py": shop.OLD_TEST},
    )
    repo.commit("Untested", {"shop/new.py": "x = 1"})
    tasks, funnel = mined(repo)
    assert tasks == []
    assert funnel.dropped == dict.fromkeys(["root", "bot", "no_message", "no_source", "formatting", "no_tests"], 1)


def test_change_of_indentation_is_not_formatting(repo):
    repo.start_shop({"shop/loop.py": "for x in y:\n    a()\n    b()\n"})
    repo.commit("Call b once", {"shop/loop.py": "for x in y:\n    a()\nb()\n", "tests/test_cart.py": shop.NEW_TEST})
    assert titles(repo) == ["Call b once"]


def test_limit_since_and_rev(repo):
    repo.start_shop(date="2020-01-01T00:00Z")
    ids = [repo.switch_on(n, date=f"202{n}-06-01T00:00Z") for n in range(1, 4)]
    assert titles(repo, limit=1) == ["Switch on flag 3"]
    assert titles(repo, since="2022-01-01") == ["Switch on flag 3", "Switch on flag 2"]
    assert titles(repo, rev=ids[0]) == ["Switch on flag 1"]


def test_odd_paths_messages_and_git_settings(repo):
    repo.start_shop()
    repo.commit(":colon first\n\né", {"shop/caf\udce9.py": "x = 1", 'tests/test_"q"\n.py': ""})
    for setting in (
        "log.showSignature=true",
        "color.ui=always",
        "diff.renames=copies",
        "i18n.logOutputEncoding=latin1",
    ):
        repo.git("config", *setting.split("="))
    [task] = tasks_of(repo)
    assert task.prompt == ":colon first\n\né"
    assert task.source_files == ("shop/caf\udce9.py",)
    assert task.test_files == ('tests/test_"q"\n.py',)


def test_squash_that_lists_a_revert_of_its_own_is_a_task(repo):
    repo.start_shop()
    repo.fix_shop(message='Fix totals (#4)\n\n* Try\n\n* Revert "Try"\n\nThis reverts commit 1234567abc.')
    assert titles(repo) == ["Fix totals"]


def test_since_keeps_a_request_that_was_written_before_the_date_and_merged_after(repo):
    repo.start_shop(date="2019-06-01T00:00:00")
    repo.git("checkout", "--quiet", "-b", "topic")
    repo.fix_shop(date="2020-01-01T00:00:00")
    repo.git("checkout", "--quiet", "main")
    repo.git("merge", "--no-ff", "topic", "--message", "Merge pull request #1 from a/topic", date="2020-03-01T00:00:00")
    repo.cli("bench", "mine", "--since", "2020-02-01")
    assert [task["title"] for task in repo.json("bench", "tasks")] == ["Fix the total of several items"]
