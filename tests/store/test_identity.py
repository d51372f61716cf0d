"""An attempt is known by what the agent got, and one change counts once."""

import time
from dataclasses import replace

import pytest

from support import runs, shop
from support.repo import SHELL_TESTS

pytestmark = pytest.mark.usefixtures("_unsupervised")


@pytest.fixture
def agent(repo):
    return repo.with_flags(2).agent(shop.SWITCH_ON + shop.spend(1))


def counted(repo):
    [row] = runs.report(repo).variants
    return row.valid, row.passed, row.cost_usd


def differences(run):
    """Return what the run said to differ from each stored trial that it paid for again."""
    return [notice.partition("differs in ")[2] for notice in run.notices]


def rebase(repo):
    repo.renumber()


def rebase_and_forget(repo):
    repo.renumber()
    forget(repo)


def forget(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    (repo.path / ".git/ORIG_HEAD").unlink()
    repo.git("gc", "--quiet", "--prune=now")


def amend(repo):
    repo.git("commit", "--quiet", "--amend", "--no-edit", "--reset-author", author="Another")


def cherry_pick(repo):
    repo.git("switch", "--quiet", "--create", "release", "main~2")
    repo.git("cherry-pick", "main~2..main")


def revert_and_land_again(repo):
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("cherry-pick", "HEAD~")


@pytest.mark.parametrize("rewrite", [rebase, rebase_and_forget, amend, cherry_pick, revert_and_land_again])
def test_a_rewritten_commit_is_replayed_and_counts_once(repo, agent, rewrite):
    runs.bench(repo, agent)
    rewrite(repo)
    assert repo.git("rev-parse", "HEAD")[:10] not in repo.tasks
    assert runs.bench(repo, agent).reasons == ["solved"] * 2
    assert repo.agent_runs == 2
    assert counted(repo) == (2, 2, 2)


def new_message(repo):
    repo.git("commit", "--quiet", "--amend", "--message", "Turn the second flag on")


def new_base(repo):
    repo.git("switch", "--quiet", "--create", "newer", "main~")
    repo.commit("Add notes", {"shop/notes.py": "X = 1\n"})
    repo.git("cherry-pick", "main")


@pytest.mark.parametrize(("rewrite", "what"), [(new_message, "the prompt"), (new_base, "the code")])
def test_a_change_that_is_put_otherwise_is_bought_again_and_still_counts_once(repo, agent, rewrite, what):
    runs.bench(repo, agent)
    rewrite(repo)
    again = runs.bench(repo, agent)
    assert again.paid == 1
    assert differences(again) == [what]
    assert counted(repo) == (2, 2, 2)


def test_a_rebase_adds_no_evidence(repo):
    variants = {"baseline": repo.with_flags(4).agent("", name="idle"), "new": repo.agent(shop.SWITCH_ON)}
    for _ in range(2):
        for name, agent in variants.items():
            runs.bench(repo, agent, name)
        repo.renumber()
    [comparison] = runs.report(repo).comparisons
    assert comparison.tasks == 4
    assert comparison.wins == 4
    assert comparison.verdict == "inconclusive"
    assert repo.agent_runs == 8


def test_variants_from_before_and_after_a_rebase_are_compared(repo, agent):
    runs.bench(repo, "noop", "before")
    repo.renumber()
    runs.bench(repo, agent, "after")
    [comparison] = runs.report(repo).comparisons
    assert comparison.tasks == 2
    assert comparison.wins == 2


def test_two_changes_with_one_title_stay_two(repo):
    repo.with_flags(0).commit("Start", {f"shop/flag{n}.py": "ON = False\n" for n in range(2)})
    for n in range(2):
        repo.switch_on(n, "Switch on a flag", shell=True)
    runs.bench(repo, "oracle")
    repo.renumber()
    assert runs.bench(repo, "oracle").paid == 0
    assert counted(repo)[:2] == (2, 2)


@pytest.mark.parametrize(
    ("setting", "paid"),
    [
        ({"timeout": 99}, 1),
        ({"setup_cmd": "true"}, 1),
        ({"hide_tests": True}, 1),
        ({"budget": 9}, 0),
        ({"test_timeout": 99}, 0),
        ({"regression": "all"}, 0),
        ({"test_cmd": "sh -e {tests}"}, 0),
    ],
    ids=str,
)
def test_only_a_setting_that_reaches_the_agent_buys_a_trial_again(repo, setting, paid):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON)
    runs.bench(repo, agent)
    changed = runs.bench(repo, agent, **setting)
    assert changed.reasons == ["solved"]
    assert changed.paid == paid
    assert len(changed.notices) == paid
    assert runs.bench(repo, agent).paid == 0


def test_hooks_count_by_what_they_change(repo):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON)

    def differs(text, **variables):
        def hook(snapshot, task):
            (snapshot.path / "local.cfg").write_text(f"{text} in {snapshot.path}")
            snapshot.env.update(variables)

        run = runs.bench(repo, agent, hook=hook)
        assert run.reasons == ["solved"]
        return differences(run)

    assert differs("one") == []
    assert differs("one", ANTHROPIC_API_KEY="made-up") == []
    assert repo.agent_runs == 1
    assert differs(time.time()) == ["the file local.cfg"]
    assert differs("one", MODE="fast") == ["the file local.cfg, the variable MODE"]
    assert differs("one") == []
    assert repo.agent_runs == 3


def test_an_edit_to_one_task_buys_only_that_task_again(repo, agent):
    def hint(tasks):
        return [tasks[0], replace(tasks[1], prompt="A hint")]

    assert runs.bench(repo, agent, edit=lambda tasks: hint(tasks)[:1]).paid == 1
    assert runs.bench(repo, agent, edit=hint).paid == 1
    assert runs.bench(repo, agent).paid == 1
    assert repo.agent_runs == 3
    assert counted(repo) == (2, 2, 2)


def test_a_task_whose_tests_a_hook_edits_is_verified_again(repo):
    repo.commit("Start", {"shop/flag0.py": "ON = False\n"})
    tests = {"tests/test_flag.sh": "grep -q True shop/flag0.py\n", "tests/test_idle.sh": "true\n"}
    repo.commit("Switch on the flag", {"shop/flag0.py": "ON = True\n", **tests})
    repo.steady().configure(**SHELL_TESTS)
    assert runs.bench(repo, "noop", "first").reasons == ["no_change"]

    def only_the_idle_test(tasks):
        return [replace(tasks[0], test_files=("tests/test_idle.sh",))]

    idle = runs.bench(repo, "noop", "second", edit=only_the_idle_test)
    assert idle.reasons == ["already_passing"]
    assert runs.bench(repo, "oracle").reasons == ["solved"]


def test_changes_on_two_branches_with_one_title_stay_two(repo):
    repo.with_flags(0).commit("Start", {"shop/flag0.py": "ON = False\n"})
    for branch in ("left", "right"):
        repo.git("switch", "--quiet", "--create", branch, "main")
        test = {f"tests/test_{branch}.sh": f"grep -q {branch} shop/flag0.py\n"}
        repo.commit("Fix a bug", {"shop/flag0.py": f"ON = {branch!r}\n", **test})
        runs.bench(repo, "oracle")
    assert counted(repo)[:2] == (2, 2)


def squash(repo):
    repo.git("reset", "--quiet", "--soft", "HEAD~2")
    repo.git("commit", "--quiet", "--message", "Switch on both")


def squash_and_forget(repo):
    squash(repo)
    forget(repo)


def merge_as_one(repo):
    repo.git("switch", "--quiet", "--create", "trunk", "main~2")
    repo.git("merge", "--quiet", "--no-ff", "--message", "Switch on both (#1)", "main")


@pytest.mark.parametrize("join", [squash, squash_and_forget, merge_as_one])
def test_commits_that_become_one_count_until_that_has_been_run(repo, agent, join):
    runs.bench(repo, agent)
    join(repo)
    repo.json("bench", "tasks")
    assert counted(repo) == (2, 2, 2)
    assert runs.bench(repo, agent).paid == 1
    assert counted(repo) == (1, 1, 1)


def test_going_back_from_a_merge_to_its_commits(repo, agent):
    runs.bench(repo, agent)
    merge_as_one(repo)
    runs.bench(repo, agent)
    repo.git("switch", "--quiet", "main")
    assert runs.bench(repo, agent).paid == 0
    assert counted(repo) == (2, 2, 2)


def test_a_variant_that_changed_nothing_is_not_compared_across_amended_tests(repo, agent):
    runs.bench(repo, "noop", "before")
    repo.write({"tests/test_flag1.sh": "grep -q 'ON = True' shop/flag1.py\n"})
    repo.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    runs.bench(repo, agent, "after")
    assert "they were graded under different settings or tests (the task's tests)" in runs.report(repo).warnings[0]


def test_trials_from_before_fresh_do_not_come_back_with_another_setting(repo):
    agent = repo.with_flags(1).agent("if noted('fixed'):\n    " + shop.SWITCH_ON)
    runs.bench(repo, agent)
    (repo.notes / "fixed").write_text("yes")
    runs.bench(repo, agent, fresh=True)
    again = runs.bench(repo, agent, agent_files="none")
    assert again.reasons == ["solved"]
    assert again.paid == 0
