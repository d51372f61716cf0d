"""Runs that overlap, or that are cut short, pay for no trial twice."""

import tempfile

import pytest

from support import runs, shop
from support.repo import eventually

CLI = ["-m", "pytest_autogpt.cli"]


def test_two_comparisons_at_once_pay_once_for_the_set_up_that_they_share(repo):
    repo.with_flags(1).write({"AGENTS.md": "Rule\n", "extra/EXTRA.md": "More\n"})
    waits = "while not noted('go'): time.sleep(0.05)\n"
    kind = "note('kinds', (Path('AGENTS.md').exists(), Path('EXTRA.md').exists()))\n"
    agent = repo.agent(waits + kind + shop.SWITCH_ON) + " {model}"
    repo.cli("bench", "verify")
    # One calls the shared set-up `current`, and the other names it by its agent and model.
    by_files = repo.start(*CLI, "compare", "--agent", agent, "--model", "a", "-n", "2")
    by_model = repo.start(*CLI, "compare", "--agent", agent, "--model", "a", "--model", "b", "-n", "2")
    try:
        assert eventually(lambda: repo.agent_runs >= 3)
    finally:
        (repo.notes / "go").write_text("now\n")
        statuses = [by_files.wait(120), by_model.wait(120)]
    assert statuses == [0, 0]
    assert repo.agent_runs == 3


def test_hook_that_names_the_temporary_folder_is_replayed_however_long_its_path(repo, monkeypatch):
    long = repo.folder / ("x" * 60)
    long.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))

    def hook(snapshot, task):
        snapshot.env["SHOP_DB"] = snapshot.env["TMPDIR"] + "/shop.db"

    agent = repo.with_flags(1).agent(shop.SWITCH_ON)
    assert runs.bench(repo, agent, hook=hook).paid == 1
    assert runs.bench(repo, agent, hook=hook).paid == 0


@pytest.mark.usefixtures("_unsupervised")
def test_fresh_comparison_that_the_budget_cut_goes_on_and_then_starts_anew(repo):
    repo.with_flags(2).write({"AGENTS.md": "Rule\n"})
    command = ["compare", "--agent", repo.agent(shop.SWITCH_ON + shop.spend(1)), "--fresh", "--budget", "2"]
    assert "Run again to go on" in repo.cli(*command)
    assert repo.agent_runs == 2

    assert "was cut short, so this one goes on with it" in repo.cli(*command)
    assert repo.agent_runs == 4
    assert [row["valid"] for row in repo.json("bench", "report")["variants"]] == [2, 2]

    repo.cli(*command)
    assert repo.agent_runs == 6
    assert [row["valid"] for row in repo.json("bench", "report")["variants"]] == [1, 1]
