"""Outages, limits and kills: nothing is lost, paid for twice or left running."""

import os
import signal
import textwrap
from pathlib import Path

import pytest

from support import shop
from support.repo import dies_before_storing, eventually, is_running

HANG = (
    "import subprocess; child = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
    "note('pids', f'{os.getpid()}\\n{child.pid}'); time.sleep(600)\n"
)
HANG_SECOND_TIME = "if len(noted('runs')) == 2:\n" + textwrap.indent(HANG, "    ")
DIE_ONCE = """
import os, pathlib, pytest_autogpt

def die_once():
    fuse = pathlib.Path({fuse!r})
    if not fuse.exists():
        fuse.touch()
        os.kill(os.getpid(), 9)
"""


def survivors(repo):
    return [pid for pid in repo.noted("pids") if is_running(pid)]


def test_outage_is_an_error_that_the_next_run_retries(repo):
    agent = repo.with_task().agent("if not noted('up'): sys.exit('503 overloaded')\n" + shop.MEND)
    run = repo.bench(agent)
    assert run.items[0]["outcome"] == "error"
    assert run.reasons == ["agent_unavailable"]
    assert run.status == 1
    assert "503 overloaded" in run.output
    (repo.notes / "up").write_text("yes")
    assert repo.bench(agent).reasons == ["solved"]
    assert repo.json("bench", "report")["variants"][0]["errors"] == 0


def test_lasting_outage_stops_the_run(repo, workers):
    run = repo.with_flags(7).bench(repo.agent("sys.exit('please log in')"), *workers)
    assert run.status == 1
    assert set(run.reasons) == {"agent_unavailable"}
    assert 3 <= repo.agent_runs <= 4
    assert "unavailable 3 times in a row" in run.output
    assert "please log in" in run.output.partition("Stopped.")[2]


def test_timed_out_run_is_ended_and_still_graded(repo):
    repo.with_task(timeout=2)
    assert repo.bench(repo.agent(HANG)).reasons == ["timeout"]
    assert repo.bench(repo.agent(shop.MEND + HANG)).reasons == ["solved"]
    assert len(repo.noted("pids")) == 4
    assert survivors(repo) == []


@pytest.mark.parametrize(
    ("kill", "number", "processes"),
    [
        (os.killpg, signal.SIGKILL, "0"),
        (os.killpg, signal.SIGINT, "1"),
        (os.kill, signal.SIGKILL, "1"),
        (os.kill, signal.SIGTERM, "0"),
    ],
    ids=["kill", "ctrl-c", "kill the controller alone", "terminate"],
)
def test_killed_run_resumes(repo, kill, number, processes):
    agent = repo.with_flags(2).agent(HANG_SECOND_TIME + shop.SWITCH_ON)
    with repo.start("-m", "pytest", f"--autogpt-agent={agent}", "-n", processes) as run:
        assert eventually(lambda: repo.noted("pids"))
        kill(run.pid, number)
    assert eventually(lambda: not survivors(repo), 10)
    assert repo.bench(agent).reasons == ["solved"] * 2
    assert repo.agent_runs == 3
    assert not any(Path(snapshot).exists() for snapshot in repo.noted("runs"))


def test_ctrl_c_exits_the_command_with_130(repo):
    agent = repo.with_flags(1).agent(HANG)
    with repo.start("-m", "pytest_autogpt.cli", "bench", "run", "--agent", agent) as run:
        assert eventually(lambda: repo.noted("pids"))
        os.killpg(run.pid, signal.SIGINT)
    assert run.returncode == 130
    assert survivors(repo) == []
    assert not Path(repo.noted("runs")[0]).exists()


@pytest.mark.parametrize("file", ["patch.diff", "output.json", "trial.json", "tests.txt"])
def test_kill_after_the_agents_end_and_before_a_file_is_stored(repo, file):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON + shop.spend(3))
    repo.write({".autogpt/conftest.py": dies_before_storing(file, repo.notes / "fuse")})
    assert repo.bench(agent).status == -9
    [item] = repo.bench(agent).items
    assert item["reason"] == "solved"
    assert item["cost_usd"] == 3
    assert repo.agent_runs == 1


def test_kill_while_the_output_is_read(repo):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON + shop.spend(3))
    hook = f"""
class Fragile(pytest_autogpt.CommandAgent):
    def read(self, output):
        die_once()
        return super().read(output)

def pytest_autogpt_agent():
    return Fragile({agent!r})
"""
    repo.write({".autogpt/conftest.py": DIE_ONCE.format(fuse=str(repo.notes / "fuse")) + hook})
    assert repo.bench("fragile").status == -9
    [item] = repo.bench("fragile").items
    assert item["reason"] == "solved"
    assert item["cost_usd"] == 3
    assert repo.agent_runs == 1


def test_worker_that_crashes_in_grading_is_an_error_and_its_patch_is_graded_later(repo):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON + "write('mine', '')")
    hook = "\ndef pytest_autogpt_prepare_snapshot(snapshot):\n    if (snapshot.path / 'mine').exists():\n        die_once()\n"
    repo.write({".autogpt/conftest.py": DIE_ONCE.format(fuse=str(repo.notes / "fuse")) + hook})
    run = repo.bench(agent, "-n", "1")
    assert [test["outcome"] for test in run.tests] == ["error"]
    assert repo.bench(agent).reasons == ["solved"]
    assert repo.agent_runs == 1


def test_two_runs_of_one_variant_pay_once(repo):
    agent = repo.with_flags(2).agent(shop.SWITCH_ON)
    runs = [repo.start("-m", "pytest", f"--autogpt-agent={agent}") for _ in range(2)]
    assert [run.wait(300) for run in runs] == [0, 0]
    assert repo.agent_runs == 2


def test_budget_holds_across_workers(repo):
    run = repo.with_flags(6).bench(repo.agent(shop.SWITCH_ON + shop.spend(1)), "--autogpt-budget=3", "-n", "2")
    assert run.reasons == ["budget"] * 3 + ["solved"] * 3
    assert repo.agent_runs == 3
    assert "3 trials not started: $3.00 of the $3.00 budget is spent" in run.output


def test_cap_cannot_bind_an_agent_that_reports_no_cost(repo):
    agent = repo.with_flags(3).agent(shop.SWITCH_ON + shop.spend(-1))
    asked = repo.bench(agent, "--autogpt-budget=5")
    assert asked.status == 1
    assert repo.agent_runs == 1
    assert "cannot bind it" in asked.output
    default = repo.bench(agent)
    assert default.status == 0
    assert repo.agent_runs == 3
    assert "which the cap cannot bind" in default.output


def test_output_that_cannot_be_read_does_not_block_later_runs(repo):
    broken = f"""
import pytest_autogpt

class Broken(pytest_autogpt.CommandAgent):
    def read(self, output):
        raise KeyError("cost")

def pytest_autogpt_agent(name):
    return Broken({repo.with_task().agent(shop.MEND)!r}) if name == "broken" else None
"""
    repo.write({".autogpt/conftest.py": broken})
    assert repo.bench("broken").reasons == ["harness"]
    assert repo.bench("oracle").reasons == ["solved"]
    assert not Path(repo.noted("runs")[0]).exists()


def test_tasks_that_always_crash_the_agent_do_not_block_the_rest(repo):
    agent = repo.with_flags(4).agent("assert 'flag 0' in prompt\n" + shop.SWITCH_ON)
    assert repo.bench(agent).reasons == ["agent_unavailable"] * 3
    assert repo.bench(agent).items[0]["reason"] == "solved"
