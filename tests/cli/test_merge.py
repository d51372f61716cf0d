import json
import shutil

import pytest

from pytest_autogpt.store.store import Store

from support import school, shop
from support.records import record
from support.repo import Repo

pytestmark = pytest.mark.usefixtures("_unsupervised")


@pytest.fixture
def other(repo):
    school.build(repo, tasks=3)
    clone = Repo(repo.folder / "twin")
    shutil.copytree(repo.path, clone.path, dirs_exist_ok=True)
    return clone


def run(repo, agent, words, *options):
    repo.cli("bench", "run", "--agent", agent, "--variant", "v", *options, "--", "-k", words)


def test_shards_join_with_each_trial_once_and_are_then_replayed(repo, other):
    agent = repo.agent(shop.SWITCH_ON + shop.spend(1))
    run(repo, agent, "lesson00 or lesson01")
    run(other, agent, "lesson01 or lesson02")
    (other.path / ".autogpt/data/store.sqlite").unlink()
    assert "2 new trials, 0 here already" in repo.cli("bench", "merge", str(other.path / ".autogpt"))
    assert "0 new trials, 2 here already" in repo.cli("bench", "merge", str(other.path), str(repo.path))
    shutil.rmtree(other.path)
    [row] = repo.json("bench", "report")["variants"]
    assert row["valid"] == 3
    assert row["passed"] == 3
    assert row["cost_usd"] == 4
    assert row["avg_cost_usd"] == 1
    run(repo, agent, "lesson")
    assert repo.agent_runs == 4
    assert "+ON = True" in repo.cli("bench", "show", repo.json("bench", "tasks")[0]["id"]).partition("- patch -")[2]


def test_other_set_ups_are_not_pooled_and_verifications_come_along(repo, other):
    run(repo, "noop", "lesson00")
    run(other, "oracle", "lesson02")
    assert "v has 2 revisions, which are not pooled (agent)" in repo.cli("bench", "merge", str(other.path))
    assert [(row["valid"], row["passed"]) for row in repo.json("bench", "report")["variants"]] == [(1, 1)]
    assert [task["status"] for task in repo.json("bench", "tasks")] == ["valid", "unverified", "valid"]


def test_what_cannot_be_merged_is_refused_and_nothing_changes(repo, other):
    merge = ["bench", "merge", str(other.path)]
    assert "holds no results" in repo.cli(*merge, status=1)
    with Store(other.path) as store:
        record(store, "v", "+-")
    assert "None of the tasks" in repo.cli(*merge, status=1)
    file = next(other.path.glob(".autogpt/data/trials/*/*/*/trial.json"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"id": "../../../out"}))
    assert "a name that is not valid" in repo.cli(*merge, status=1)
    file.write_text("{")
    assert f"{file} is damaged" in repo.cli(*merge, status=1)
    assert "No trials are stored" in repo.cli("bench", "report", status=1)


def test_neither_the_order_of_merges_nor_a_rebuild_changes_the_report(repo, other):
    def check_report():
        report = repo.json("bench", "report")
        assert report["comparisons"][0]["baseline"] == "x"
        assert [row["passed"] for row in report["variants"]] == [0, 1]

    for clone, agent, variant in (
        (other, "noop", "x"),
        (other, "noop", "y"),
        (repo, "oracle", "y"),
        (repo, "noop", "x"),
    ):
        clone.cli("bench", "run", "--agent", agent, "--variant", variant, "--limit", "1")
    repo.cli("bench", "merge", str(other.path))
    check_report()
    (repo.path / ".autogpt/data/store.sqlite").unlink()
    check_report()
