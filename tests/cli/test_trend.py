"""``autogpt trend``, with scripted agents."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from support import shop
from support.repo import SHELL_TESTS

AGENT = f"""
note('told', Path('AGENTS.md').read_text())
if noted('down'): sys.exit(1)
if not noted('worse'):
    {shop.SWITCH_ON}append('shop/cart.py', 'print(1)\\n')
print('{{"total_cost_usd": 1, "model": "%s"}}' % ('new' if noted('worse') else 'old'))
"""


@pytest.fixture
def trend(repo):
    repo.with_flags(11).write({"AGENTS.md": "first"})
    return ["trend", "--agent", repo.agent(AGENT)]


def age(repo, days):
    [file] = (repo.path / ".autogpt/data/trends").iterdir()
    series = json.loads(file.read_text())
    series["points"][-1]["date"] = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    file.write_text(json.dumps(series))


def test_it_spends_only_when_a_point_is_due_and_keeps_to_what_it_pinned(repo, trend):
    assert "This is the first point" in repo.cli(*trend)
    repo.write({"AGENTS.md": "second"})
    repo.commit("Add a flag", {"shop/flag99.py": "ON = False\n"})
    repo.switch_on(99, shell=True)
    repo.git("stash", "--quiet", "--include-untracked", "--", "AGENTS.md")
    repo.renumber()
    age(repo, 6)
    assert len(repo.json(*trend)["points"]) == 1
    assert repo.agent_runs == 11

    age(repo, 7)
    repo.write({"../notes/worse": "yes"})
    output = repo.cli(*trend, "--fail-on", "worse", status=1)
    assert "tasks solved went from 100% to 0%" in output
    assert "from model old to new" in output
    assert repo.agent_runs == 22
    assert set(repo.noted("told")) == {"first"}
    assert "**The agent got worse" in repo.cli(*trend, "--markdown", "--fail-on", "worse", status=1)
    assert repo.agent_runs == 22

    repo.agent(AGENT + "VERSION = 2")
    assert "since the agent has changed" in repo.cli(*trend, "--fail-on", "worse")
    assert [point["verdict"] for point in repo.json(*trend)["points"]] == [None, "worse", "inconclusive"]


def test_a_change_on_our_side_never_shows_as_one_of_the_agents(repo, trend):
    repo.configure(tables={"checks": {"rule": {"forbid": "eval"}}}, **SHELL_TESTS)
    repo.cli(*trend)
    stricter = {"checks": {"rule": {"forbid": "print"}}}
    repo.configure(tables=stricter, **SHELL_TESTS)
    first, second = repo.json(*trend, "--now")["points"]
    assert first["measures"]["accepted"] == 1
    assert second["measures"]["accepted"] == 0
    assert second["changes"]["accepted"]["before"] == 0
    assert second["verdict"] == "inconclusive"

    repo.write({"../notes/worse": "yes"})
    repo.configure(tables=stricter, timeout=50, **SHELL_TESTS)
    output = repo.cli(*trend, "--now", "--fail-on", "worse")
    assert "because of a change on your side in `timeout`: 11 tasks" in output
    assert repo.json(*trend)["points"][-1]["verdict"] is None


def test_a_point_that_was_cut_short_goes_on_and_nothing_is_paid_twice(repo, trend):
    assert "The budget ran out" in repo.cli(*trend, "--budget", "4")
    repo.write({"../notes/down": "yes"})
    assert "The point is not finished" in repo.cli(*trend, status=1)
    repo.write({"../notes/down": None})
    [point] = repo.json(*trend)["points"]
    assert point["tasks"] == 11
    assert point["cost_usd"] == 11
    assert repo.agent_runs == 11 + 3


def test_repinning_is_asked_for_and_keeps_the_points(repo, trend):
    repo.cli(*trend, "--limit", "2")
    repo.write({"AGENTS.md": "second"})
    assert "Add --repin" in repo.cli(*trend, "--limit", "3", status=1)
    for _ in range(2):
        points = repo.json(*trend, "--limit", "3", "--repin")["points"]
    assert [(point["tasks"], point["verdict"]) for point in points] == [(2, None), (3, None)]
    assert repo.noted("told") == ["first"] * 2 + ["second"] * 3


def test_trials_from_under_a_setting_that_was_taken_back_are_no_part_of_a_point(repo, trend):
    repo.cli(*trend)
    repo.configure(pass_env=["OTHER"], **SHELL_TESTS)
    repo.write({"../notes/worse": "yes"})
    repo.cli(*trend, "--now", "--budget", "10")
    repo.configure(**SHELL_TESTS)
    repo.write({"../notes/worse": None})
    assert repo.json(*trend)["points"][-1]["measures"]["tests"] == 1


def test_an_agent_that_changes_during_a_point_is_not_paid_for_twice(repo, trend):
    repo.cli(*trend, "--limit", "3", "--budget", "1")
    repo.agent(AGENT + "VERSION = 2")
    for _ in range(2):
        assert len(repo.json(*trend)["points"]) == 1
    assert repo.agent_runs == 1 + 3
