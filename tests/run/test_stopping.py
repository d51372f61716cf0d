"""A comparison stops buying when it has its answer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_autogpt.analysis.stopping import why_stop
from pytest_autogpt.core.config import Config
from pytest_autogpt.run.plan import SlotKey
from pytest_autogpt.run.stopping import Stopping

from support import shop
from support.outcomes import selection, variant
from support.repo import eventually

OBEYS = f"if Path('AGENTS.md').exists():\n    {shop.SWITCH_ON}{shop.spend(0.5)}"


def slots(tasks):
    return [SlotKey(arm, task, 1) for task in tasks for arm in "ab"]


def stopping_with(decide, tasks="12345", stored=""):
    stopping = Stopping(decide)
    stopping.expect(slots(tasks), [slot for slot in slots(tasks) if slot.task not in stored])
    return stopping


def finish(stopping, tasks):
    for slot in slots(tasks):
        assert stopping.admits(slot)
        stopping.release()


def test_a_quick_task_is_not_read_before_a_slow_one_that_comes_earlier():
    looks = []
    stopping = stopping_with(lambda tasks, left: looks.append((tasks, left)) or "", stored="5")
    finish(stopping, "23")
    finish(stopping, "1")
    finish(stopping, "4")
    assert looks == [(set(), 5), (set(), 5), ({"1", "2", "3"}, 2)]


def test_stored_tasks_are_read_only_once_they_are_replayed():
    looks = []
    stopping = stopping_with(lambda tasks, left: looks.append(tasks) or "", stored="1")
    with ThreadPoolExecutor(1) as other_worker:
        asked = other_worker.submit(stopping.admits, SlotKey("a", "2", 1))
        finish(stopping, "1")
        assert asked.result()
    assert looks == [{"1"}]


@pytest.mark.parametrize("still_stands", [True, False])
def test_trials_in_flight_are_read_before_it_stops(still_stands):
    looks = []

    def decide(tasks, left):
        looks.append(tasks)
        return "proven" if tasks == {"1"} or (still_stands and tasks) else ""

    stopping = stopping_with(decide)
    assert stopping.admits(SlotKey("a", "2", 1))
    with ThreadPoolExecutor(1) as other_worker:
        other_worker.submit(finish, stopping, "1").result()
        asked = other_worker.submit(stopping.admits, SlotKey("a", "3", 1))
        assert eventually(lambda: {"1"} in looks)
        stopping.release()
        assert not asked.done()
        assert stopping.admits(SlotKey("b", "2", 1))
        stopping.release()
        assert asked.result() != still_stands
    assert looks[-1] == {"1", "2"}


def test_it_does_not_wait_for_ever_for_a_trial_that_no_worker_has(monkeypatch):
    monkeypatch.setattr("pytest_autogpt.run.stopping.LONGEST_IDLE_S", 0.01)
    stopping = stopping_with(lambda tasks, left: "proven" if tasks else "")
    finish(stopping, "31")
    assert not stopping.admits(SlotKey("a", "4", 1))
    assert stopping.admits(SlotKey("a", "2", 1))


@pytest.mark.parametrize(
    ("old", "new", "left", "stop"),
    [
        ("-" * 7, "+" * 7, 40, "proven"),
        ("-" * 6, "+" * 6, 1, ""),
        ("+-" * 20, "+-" * 20, 20, ""),
        ("+-" * 20, "+-" * 20, 6, "futile"),
        ("+-+-+", "+-+-+", 1, ""),
        ("+-", "+-", 5, ""),
        ("-" * 9, "!" * 9, 1, ""),
    ],
    ids=["proven", "one to go", "open", "futile", "never enough", "too soon", "an arm is down"],
)
def test_the_rule(old, new, left, stop):
    assert why_stop(selection(variant("old", old), variant("new", new)), Config(), left) == stop


def test_a_saving_stops_it_only_once_a_large_loss_on_tests_would_have_shown():
    def stop(new):
        return why_stop(selection(variant("old", "+" * len(new)), variant("new", new, cost=0.2)), Config(), 30)

    assert stop("+" * 16) == ""
    assert stop("+" * 17) == "proven"
    assert stop("+" * 18 + "--") == ""


def test_it_stops_where_the_variants_choose_different_models():
    shown = variant("old", "+++", model="a"), variant("new", "---", model="b")
    assert why_stop(selection(*shown), Config(), 30) == "unlike"


@pytest.mark.usefixtures("_unsupervised")
def test_compare_stops_answers_for_what_it_ran_and_buys_nothing_when_asked_again(repo, workers):
    repo.with_flags(12).commit("Add rules", {"AGENTS.md": "Work."})
    compare = ["compare", "--agent", repo.agent(OBEYS), *workers]
    report = repo.json(*compare)
    runs = repo.agent_runs
    assert report["recommendation"]["proven"]
    assert 14 <= runs < 24
    assert report["comparisons"][0]["tasks"] == runs / 2
    assert f"Stopped early, since the tasks so far proved an answer. That saved {24 - runs} trials" in repo.cli(
        *compare
    )
    repo.commit("Add a flag", {"shop/flag12.py": "ON = False\n"})
    repo.switch_on(12, shell=True)
    assert repo.json(*compare)["recommendation"]["proven"]
    assert repo.agent_runs == runs
    assert repo.json(*compare, "--limit", "2")["comparisons"][0]["tasks"] == 2
    assert repo.json(*compare, "--all-tasks")["comparisons"][0]["tasks"] == 13


@pytest.mark.usefixtures("_unsupervised")
def test_a_plan_spends_nothing_and_a_small_budget_names_what_it_could_answer(repo):
    repo.with_flags(20).commit("Add rules", {"AGENTS.md": "Work."})
    compare = ["compare", "--agent", repo.agent(OBEYS)]
    assert "No cost is stored" in repo.cli(*compare, "--plan")
    assert "No valid task is selected" in repo.cli(*compare, "--plan", "-k", "zzz", status=1)
    assert repo.agent_runs == 0
    repo.cli(*compare, "--limit", "1")
    quote = repo.json(*compare, "--plan")
    large, small, *_ = quote["answers"]
    assert large["tasks"] < small["tasks"]
    assert large["trials"] == 2 * large["tasks"] - 2
    assert large["cost_usd"] == large["trials"] / 2
    assert repo.agent_runs == 2
    before_spending, _, summary = repo.cli(*compare, "--budget", "1").partition("= autogpt =")
    assert "36 trials not started" in summary
    assert "Stopped early" not in summary
    assert "a comparison on 2 tasks is too small to detect any effect on tests" in before_spending
    assert f"can be answered on about {large['tasks']} tasks: with --budget {large['tasks']}" in before_spending
