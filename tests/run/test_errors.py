"""Which runs are errors, and that no paid work is lost to one."""

import os
from dataclasses import replace

import pytest

from pytest_autogpt import CommandAgent
from pytest_autogpt.store.store import Store

from support import runs, shop

pytestmark = pytest.mark.usefixtures("_unsupervised")


ENDINGS = {
    "reports a cost and gives up": (shop.spend(1), "no_change"),
    "reports a cost of nothing": (shop.spend(0), "agent_unavailable"),
    "leaves a log": ("write('agent.log', '503')\n", "agent_unavailable"),
    "leaves a log beside the source": ("write('shop/debug.txt', '503')\n", "agent_unavailable"),
    "leaves its history": ("write('.agent/history.jsonl', '{}')\n", "agent_unavailable"),
    "edits source": (shop.FIDDLE, "tests_failed"),
    "writes new source": ("write('shop/new.py', 'X = 1')\n", "tests_failed"),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_an_agent_that_exits_1_is_tried_again_only_if_it_did_no_work(repo, name):
    code, reason = ENDINGS[name]
    agent = repo.with_flags(1).agent(code + "sys.exit(1)")
    assert runs.bench(repo, agent).reasons == [reason]
    assert runs.bench(repo, agent).reasons == [reason]
    if reason == "agent_unavailable":
        assert repo.agent_runs == 2
    else:
        assert repo.agent_runs == 1


def test_second_tries_earn_no_verdict(repo):
    """Both agents fail a task the first time. One then exits 1, and so is tried again."""
    repo.with_flags(8)
    first_time = "note(NAME, prompt.split('flag ')[1][0]); first = noted(NAME).count(noted(NAME)[-1]) == 1\n"
    for name, on_failure in (("baseline", "sys.exit()"), ("crasher", "sys.exit(1)")):
        agent = repo.agent(f"NAME = {name!r}\n{first_time}if first: {on_failure}\n{shop.SWITCH_ON}", name=name)
        while set(runs.bench(repo, agent, name).reasons) & {"agent_unavailable", "budget"}:
            pass
    report = runs.report(repo)
    assert [row.pass_rate for row in report.variants] == [0, 1]
    assert report.comparisons[0].verdict == "inconclusive"
    assert "crasher: 8 trials passed only when tried again" in report.warnings[0]


class Reader(CommandAgent):
    """Its cost is in a file of its scratch folder."""

    def read(self, output):
        run = super().read(output)
        cost_file = output.scratch / os.environ["COST_FILE"]
        return replace(run, cost_usd=float(cost_file.read_text()))


def test_output_that_cannot_be_read_is_kept_stops_a_capped_run_and_is_read_later(repo, monkeypatch):
    agent = Reader(repo.with_flags(3).agent(shop.SWITCH_ON + "write(Path(sys.argv[1]).with_name('bill'), '2')"))
    monkeypatch.setenv("COST_FILE", "absent")
    broken = runs.bench(repo, agent, budget=5)
    assert broken.reasons == ["harness", "budget", "budget"]
    assert "FileNotFoundError" in broken.trials[0].verdict.detail
    assert "its cost is unknown" in broken.result.budget.stopped
    assert runs.report(repo).variants[0].cost_usd is None

    monkeypatch.setenv("COST_FILE", "bill")
    assert runs.bench(repo, agent).reasons == ["solved"] * 3
    assert repo.agent_runs == 3
    assert runs.report(repo).variants[0].cost_usd == 6


def test_timeouts_that_report_no_cost_stop_a_capped_run(repo):
    run = runs.bench(repo, repo.with_flags(3).agent("time.sleep(60)"), timeout=0.3, budget=5)
    assert run.reasons == ["timeout", "budget", "budget"]
    assert "timed out without reporting a cost" in run.result.budget.stopped


class Impatient(CommandAgent):
    def read(self, output):
        return replace(super().read(output), retry=output.exit_code != 0)


def test_every_start_and_every_try_is_kept(repo, monkeypatch):
    monkeypatch.setattr("pytest_autogpt.run.attempt.BACK_OFF_S", (0,))
    code = "print('start', len(noted('runs')))\nif len(noted('runs')) < 4: sys.exit(1)\n"
    agent = Impatient(repo.with_flags(1).agent(code + shop.SWITCH_ON))
    trials = [runs.bench(repo, agent).trials[0] for _ in range(2)]
    assert [trial.verdict.reason for trial in trials] == ["agent_unavailable", "solved"]
    files = []
    with Store(repo.path) as store:
        for trial in trials:
            folder = store.files(trial).folder
            files += [folder / "try-1/transcript.txt", folder / "transcript.txt"]
    assert [file.read_text() for file in files] == [f"start {n}\n" for n in (1, 2, 3, 4)]


def test_what_a_start_cost_is_kept_when_the_next_cannot_work(repo, monkeypatch):
    monkeypatch.setattr("pytest_autogpt.run.attempt.BACK_OFF_S", (0,))
    agent = Impatient(repo.with_flags(2).agent(f"if len(noted('runs')) == 1: {shop.spend(1)}sys.exit(1)"))
    run = runs.bench(repo, agent, budget=1)
    assert run.reasons == ["agent_unavailable", "budget"]
    assert run.result.budget.spent == 1
