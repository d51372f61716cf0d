import contextlib
import json
import sqlite3
import sys

import pytest

from support import shop


@pytest.fixture
def paid(repo):
    agent = repo.with_task().agent(shop.MEND + shop.spend(1))
    repo.cli("bench", "mine", "--title-only")
    assert repo.bench(agent).reasons == ["solved"]
    return agent, repo.path / ".autogpt/data/store.sqlite"


@pytest.mark.parametrize("start", [0, 4096])
def test_damaged_store_is_named_and_rebuilt_from_the_trial_folders(repo, paid, start):
    agent, store = paid
    store.write_bytes(store.read_bytes()[:start] + b"rubbish!" * 4096)
    run = repo.bench(agent)
    assert run.status == 4
    assert "is damaged" in run.output
    assert "Move that file away" in repo.cli("bench", "report", status=1)
    store.unlink()
    assert repo.json("bench", "report")["variants"][0]["cost_usd"] == 1
    assert repo.bench(agent).reasons == ["solved"]
    assert repo.agent_runs == 1


def test_store_from_a_newer_version_is_left_alone(repo, paid):
    agent, store = paid
    with contextlib.closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = store.read_bytes()
    assert "Upgrade pytest-autogpt" in repo.bench(agent).output
    assert store.read_bytes() == before


@pytest.mark.toolchains
@pytest.mark.parametrize("full", ["store", "temporary folder"])
def test_full_disk_is_no_verdict_and_loses_nothing(repo, paid, tool, full):
    """On a real small disk, which the agent's run fills."""
    data = repo.path / ".autogpt/data"
    disk = repo.folder / "disk"
    disk.mkdir()
    agent = repo.agent(f"if len(noted('runs')) == 2: sh('cat /dev/zero > {disk}/filler')\n" + shop.MEND, name="second")
    if full == "store":
        use_disk = f"mv {data} {disk}/data; ln -s {disk}/data {data}"
        expected_runs = 2
    else:
        use_disk = f"export TMPDIR={disk}"
        expected_runs = 3
    run = f'{sys.executable} -m pytest --autogpt-agent="{agent}"'
    report = f"{sys.executable} -m pytest_autogpt.cli bench report --json > ../scores.json"
    script = f"{use_disk}; {run}; echo SECOND; rm {disk}/filler; {run}; {report}"
    done = repo.run(tool("bwrap"), "--dev-bind", "/", "/", "--size", "40000000", "--tmpfs", disk, "sh", "-c", script)
    first, _, second = done.stdout.partition("SECOND")
    assert "1 error" in first
    assert "No space left" in first or "is full" in first
    assert "1 passed" in second
    rows = json.loads((repo.folder / "scores.json").read_text())["variants"]
    assert [(row["name"], row["passed"]) for row in rows] == [("agent", 1), ("second", 1)]
    assert repo.agent_runs == expected_runs


def test_damaged_record_is_named_when_rebuilding(repo, paid):
    _, store = paid
    store.unlink()
    [record] = repo.path.glob(".autogpt/data/trials/*/*/*/trial.json")
    record.write_text("")
    assert f"{record} is damaged" in repo.cli("bench", "report", status=1)
