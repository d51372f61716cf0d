"""Workers over ssh, which cannot see the repository."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import shop
from support.hosts import SshHost
from support.repo import eventually

pytestmark = pytest.mark.toolchains

SIGN_IN = "note('hosts', os.environ['ON_HOST'])\n"


@pytest.fixture
def hosts(repo, tool, monkeypatch):
    tool("bwrap")
    tool("ssh")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    started = [SshHost(repo.folder / name, repo.path, tool("sshd")) for name in ("north", "south")]
    yield started
    for host in started:
        host.pull_the_plug()


def test_code_overlay_and_conftest_go_out_and_results_come_back_within_one_budget(repo, hosts):
    repo.with_flags(6).write(
        {
            "extra/AGENTS.md": "Sent along.",
            ".autogpt/conftest.py": "def pytest_autogpt_prompt(prompt):\n    return prompt + 'From the conftest.'\n",
        }
    )
    checks = f"assert not os.listdir({str(repo.path)!r}) and 'From the conftest' in prompt and sh('cat AGENTS.md')\n"
    agent = repo.agent(SIGN_IN + checks + shop.SWITCH_ON + "print('Far away')\n" + shop.spend(1))
    options = ["--agent", agent, "--overlay", "extra", "--variant", "far", "--", *(host.option() for host in hosts)]
    assert "3 trials not started" in repo.cli("bench", "run", "--budget", "3", *options)
    assert repo.agent_runs == 3
    assert set(repo.noted("hosts")) == {"north", "south"}

    item = f".autogpt/config.toml::test_task[{repo.tasks[-1]}-switch-on-flag-0]"
    run = repo.bench(agent, "--autogpt-overlay", "extra", "--autogpt-variant=far", hosts[0].option(), item)
    assert run.reasons == ["solved"]
    patch = Path(run.items[0]["patch"])
    assert "+ON = True" in patch.read_text()
    assert "Far away" in patch.with_name("transcript.txt").read_text()
    assert "$ sh tests/test_flag0.sh" in patch.with_name("tests.txt").read_text()
    for host in hosts:
        assert list(host.tmp.glob("autogpt-*/*/")) == []


def test_a_host_that_dies_costs_only_its_running_trial(repo, hosts):
    wait = "while not noted('dead'): time.sleep(0.05)\n"
    agent = repo.with_flags(6).agent(SIGN_IN + wait + shop.SWITCH_ON)
    with ThreadPoolExecutor() as background:
        running = background.submit(repo.bench, agent, *(host.option() for host in hosts))
        try:
            assert eventually(lambda: len(repo.noted("hosts")) == 2)
            hosts[1].pull_the_plug()
        finally:
            (repo.notes / "dead").write_text("yes")
    run = running.result()
    assert run.reasons == ["harness"] + ["solved"] * 5, run.output
    assert "Lost the worker south" in run.output

    hosts[1].boot()
    assert repo.bench(agent, hosts[1].option()).reasons == ["solved"] * 6
    assert repo.agent_runs == 7
    assert list(hosts[1].tmp.glob("autogpt-*/*/")) == []


def test_work_that_a_worker_could_not_hand_in_is_collected_by_the_next(repo, hosts):
    conftest = f"""\
import os
from pytest_autogpt import CommandAgent
class Doomed(CommandAgent):
    def read(self, output):
        if not os.path.exists({str(repo.notes / "fixed")!r}):
            os._exit(1)
        return super().read(output)
def pytest_autogpt_agent(name):
    return Doomed({repo.agent(shop.SWITCH_ON)!r})
"""
    repo.with_flags(1).write({".autogpt/conftest.py": conftest})
    assert repo.bench("doomed", hosts[0].option(), "--max-worker-restart=0").reasons == ["harness"]
    (repo.notes / "fixed").touch()
    assert repo.bench("doomed", hosts[0].option()).reasons == ["solved"]
    assert repo.agent_runs == 1


def test_a_host_that_is_not_ready_is_named_before_anything_is_spent(repo, hosts):
    repo.with_flags(2).write({"conftest.py": "def pytest_autogpt_prompt():\n    return 'Not sent along.'\n"})
    run = repo.bench(repo.agent(""), hosts[0].option())
    assert run.status == 1
    assert "Its hooks differ from the controller's" in run.output
    assert repo.agent_runs == 0
    repo.write({"conftest.py": None})

    bare = repo.folder / "bare"
    repo.run("python3", "-m", "venv", "--without-pip", bare)
    run = repo.bench("noop", hosts[0].option(python=bare / "bin/python"))
    assert run.status == 4
    assert "The worker north has no pytest-autogpt" in run.output

    hosts[1].pull_the_plug()
    run = repo.bench("noop", hosts[1].option())
    assert run.status == 4
    assert "A worker could not be started" in run.output
    repo.write({"agent.sh": "echo 'ON = True' | tee shop/flag*.py"})
    run = repo.bench("sh agent.sh {prompt}", *(host.option() for host in hosts))
    assert run.reasons == ["solved"] * 2
    assert "south cannot be reached" in run.output
