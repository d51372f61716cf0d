"""``services_cmd``, ``install_cmd``, and what a long run says."""

import glob
import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from pytest_autogpt.core.workspace import Workspace, wait_for_removals

from support import shop
from support.repo import PLAIN_TESTS, eventually, is_running
from support.sealed import SEALED_TESTS
from support.trials import NewestTask

NEEDS_URL = {"tests/test_cart.py": shop.NEW_TEST + "    assert __import__('os').environ['DB_URL']\n"}
DOCS = Path(__file__).parents[2] / "docs/environments.md"


def test_each_agent_has_a_service_of_its_own_and_all_end(repo, workers):
    command = f"""trap 'echo down >> {repo.notes}/stops' EXIT
    setsid sleep 600 & echo $! >> {repo.notes}/pids; echo "DB_URL=db $!" >> "$AUTOGPT_ENV" """
    repo.with_task(fix=NEEDS_URL, services_cmd=command, **PLAIN_TESTS)
    agent = repo.agent(shop.MEND + "note('urls', os.environ['DB_URL'])")
    assert repo.bench(agent, "--autogpt-repeat=3", *workers).reasons == ["solved"] * 3
    pids = repo.noted("pids")
    assert len(repo.noted("stops")) == len(pids)
    assert len(set(repo.noted("urls")) & {f"db {pid}" for pid in pids}) == 3
    assert not any(map(is_running, pids))


def test_a_service_that_cannot_start_is_an_error_and_costs_nothing(repo):
    run = repo.with_task(services_cmd="echo 'Error: no such database' >&2; false").bench(repo.agent(shop.MEND))
    assert run.reasons == ["harness"]
    assert repo.agent_runs == 0
    assert "services_cmd failed: Error: no such database" in run.output


@pytest.mark.toolchains
def test_postgresql_as_the_manual_starts_it_serves_sealed_tests_and_ends_after_a_kill(repo, tool, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")]))
    tool("initdb")
    command = re.search(r"# PostgreSQL\nservices_cmd = \'\'\'(.*?)\'\'\'", DOCS.read_text(), re.DOTALL)[1]
    if os.geteuid() == 0:
        # PostgreSQL does not run as root.
        command = command.replace("$(mktemp -d)", "$(mktemp -d -p /tmp)\nchown nobody $dir; cd $dir")
        command = re.sub(r"(initdb|pg_ctl) ", r"setpriv --reuid=nobody --regid=nogroup --clear-groups \1 ", command)
    asks = "    import os, subprocess\n    subprocess.run(['psql', os.environ['DATABASE_URL'], '-c', 'select 1'], check=True)\n"
    command += f'head -1 "$dir/data/postmaster.pid" >> {repo.notes}/pids\n'
    repo.with_task(fix={"tests/test_cart.py": shop.NEW_TEST + asks}, services_cmd=command, **SEALED_TESTS)
    assert repo.bench(repo.agent(shop.MEND), "-n", "2", "--autogpt-repeat=2").reasons == ["solved"] * 2

    running = repo.start("-m", "pytest", f"--autogpt-agent={repo.agent('time.sleep(600)', name='slow')}")
    assert eventually(lambda: repo.agent_runs == 3)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    assert eventually(lambda: not any(map(is_running, repo.noted("pids"))))


def test_an_install_is_made_once_from_the_manifests_and_no_snapshot_can_alter_it(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOGPT_CACHE_DIR", str(tmp_path / "cache"))
    command = f"ls >> {repo.notes}/saw; mkdir deps; cp deps.lock deps/n.txt"
    test = shop.NEW_TEST.replace("tests/expected.txt", "deps/n.txt")
    repo.with_task({"deps.lock": "12"}, {"tests/test_cart.py": test}, install_cmd=command, **PLAIN_TESTS)
    task = NewestTask(repo)
    assert task.verdict(shop.FIDDLE + "write('deps/n.txt', '3')").reason == "tests_failed"
    assert task.verdict(shop.MEND).passed
    assert repo.noted("saw") == ["deps.lock", "pyproject.toml"]

    spoils = "def total(price, n):\n    open('deps/n.txt', 'w').write('7')\n    return price\n"
    assert not task.verdict(f"append('shop/cart.py', {spoils!r})").passed
    assert task.verdict(shop.MEND).passed


def test_a_slow_verification_says_what_it_is_doing(repo):
    repo.with_task(setup_cmd=f"[ -e {repo.notes}/slept ] || {{ touch {repo.notes}/slept; sleep 6; }}", **PLAIN_TESTS)
    assert re.search(rf"0 of 1 done. Task {repo.task}: testing the real fix", repo.cli("bench", "verify"))


def test_a_socket_fits_in_the_temporary_folder_however_long_the_users_is(tmp_path, monkeypatch):
    long_path = tmp_path / ("x" * 79)
    long_path.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long_path))
    with Workspace.create() as workspace:
        assert len(str(workspace.tmp)) < 50
        assert workspace.tmp.is_dir()
    wait_for_removals()
    assert not workspace.tmp.exists()
