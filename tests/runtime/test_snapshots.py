"""What a snapshot holds, however its files were kept or copied."""

import secrets

import pytest

from pytest_autogpt.runtime import snapshots
from pytest_autogpt.tasks import listing

from support import runs, shop
from support.trials import NewestTask


def test_files_that_wait_on_disk_give_the_same_trials(repo, monkeypatch):
    repo.with_task({"assets/big.bin": b"\0big" * 5000, "assets/old.bin": b"\0old" * 5000}, regression="none")
    agent = repo.agent(shop.MEND + "append('assets/big.bin', 'x'); os.remove('assets/old.bin')")
    first = runs.bench(repo, agent)
    monkeypatch.setattr(listing, "MOST_IN_MEMORY", 0)
    assert runs.bench(repo, agent).paid == 0
    again = runs.bench(repo, agent, fresh=True)
    assert again.reasons == ["solved"]
    assert again.trials[0].inputs == first.trials[0].inputs
    assert len({path.read_bytes() for path in repo.path.rglob("patch.diff")}) == 1


def test_files_that_wait_on_disk_are_not_there_for_an_agent_to_find(repo, monkeypatch):
    monkeypatch.setattr(listing, "MOST_IN_MEMORY", 0)
    secret = secrets.token_hex()
    repo.with_task(fix={"shop/cart.py": f"{shop.MENDED}# {secret}\n"}, regression="none")
    look = f"note('found', sh('grep -rls {secret[:-1]}[{secret[-1]}] ../../.. ; echo end'))\n"
    assert runs.bench(repo, repo.agent(look + shop.MEND)).reasons == ["solved"]
    assert repo.noted("found") == ["end"]


@pytest.mark.parametrize("hide_tests", [False, True])
def test_snapshot_from_a_pack_holds_its_own_objects_and_no_others(repo, monkeypatch, hide_tests):
    monkeypatch.setattr(snapshots, "LEAST_FILES_TO_PACK", 1)
    task = NewestTask(repo.with_task({"AGENTS.md": "Old"}, hide_tests=hide_tests))
    look = "note('git', sh('git fsck --unreachable 2>&1; git status --short; git log --format=%s'))\n"
    assert task.grade(task.attempt(repo.agent(look + shop.MEND), {"AGENTS.md": "New"})).passed
    assert repo.noted("git") == ["Snapshot"]


def test_variables_of_the_outer_run_and_those_that_name_the_commit_stay_out(repo, monkeypatch):
    repo.with_task()
    for name, value in {"COVERAGE_PROCESS_START": "x", "CI_SHA": repo.task, "MINE": "1"}.items():
        monkeypatch.setenv(name, value)
    NewestTask(repo).attempt(repo.agent("for name in os.environ: note('variables', name)"))
    variables = repo.noted("variables")
    assert "MINE" in variables
    assert "CI_SHA" not in variables
    assert "COVERAGE_PROCESS_START" not in variables
