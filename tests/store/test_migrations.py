"""Stores that earlier releases wrote open whole, and none of their trials is paid for again.

Each sample was written by its format's own release, on the history in `history.txt`, with the scripted `agent.sh`. The
variant `plain` solved one task, failed one, and gave up on one with exit status 1; `ruled` had the overlay `rules`.
"""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_autogpt.agents.files.choice import AgentFiles, content_key
from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config import Config
from pytest_autogpt.store.database import FORMAT
from pytest_autogpt.store.migrations.adoption import gave_the_same
from pytest_autogpt.store.migrations.keys import file_keys

from support import runs
from support.repo import SHELL_TESTS
from support.trees import tree_of

pytestmark = pytest.mark.usefixtures("_unsupervised")


SAMPLES = Path(__file__).parents[1] / "stored/benchmark"
PLAIN = ["sh agent.sh {prompt_file}", "--autogpt-variant=plain"]
RULED = [PLAIN[0], "--autogpt-variant=ruled", "--autogpt-overlay=rules"]


@pytest.fixture
def repo(repo, monkeypatch):
    with (SAMPLES / "history.txt").open() as history:
        subprocess.run(["git", "fast-import", "--quiet"], stdin=history, cwd=repo.path, check=True)
    repo.git("reset", "--quiet", "--hard")
    shutil.copy(SAMPLES / "agent.sh", repo.path)
    repo.write({"rules/AGENTS.md": "Switch every flag on.\n"})
    repo.steady().configure(**SHELL_TESTS)
    monkeypatch.setenv("JOURNAL", str(repo.notes / "runs"))
    return repo


def unpack(folder, number):
    data = shutil.copytree(SAMPLES / f"format-{number}", folder / ".autogpt/data")
    with contextlib.closing(sqlite3.connect(data / "store.sqlite")) as database:
        database.executescript((data / "store.sql").read_text())
    return data / "store.sqlite"


def contents(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        [version] = database.execute("PRAGMA user_version").fetchone()
        return version, list(database.iterdump())


def assert_all_is_replayed(repo):
    assert repo.bench(*PLAIN).reasons == ["no_change", "solved", "tests_failed"]
    assert repo.bench(*RULED).reasons == ["solved"] * 3
    rows = [(row.name, row.valid, row.passed, row.cost_usd) for row in runs.report(repo).variants]
    assert rows == [("plain", 3, 1, 3), ("ruled", 3, 3, 3)]
    assert repo.agent_runs == 0


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("way", ["opened", "rebuilt", "merged"])
def test_every_trial_is_replayed(repo, number, way):
    if way == "merged":
        database = unpack(repo.notes, number)
    else:
        database = unpack(repo.path, number)
    before = contents(database)
    if way == "rebuilt":
        database.unlink()
    elif way == "merged":
        assert "6 new trials" in repo.cli("bench", "merge", str(repo.notes))
        assert contents(database) == before
    assert_all_is_replayed(repo)


def test_format_1_trials_outlive_a_rebase_and_new_grading_settings(repo):
    unpack(repo.path, 1)
    repo.renumber()
    repo.configure(**SHELL_TESTS, test_timeout=99)
    assert_all_is_replayed(repo)


def test_format_1_trials_do_not_stand_in_for_another_set_up(repo):
    unpack(repo.path, 1)
    repo.write({"rules/AGENTS.md": "Other words.\n"})
    repo.bench(*RULED, "--autogpt-limit=1")
    repo.bench(*PLAIN, "--autogpt-limit=1", "--autogpt-fresh")
    assert repo.agent_runs == 2


@pytest.mark.parametrize("number", [1, 2])
def test_a_migration_that_is_killed_changes_nothing_and_a_finished_one_keeps_a_copy(repo, number):
    database = unpack(repo.path, number)
    before = contents(database)
    killed = f"""\
import os, pathlib
from pytest_autogpt.store.store import Store
index = Store._index_trial
Store._index_trial = lambda *args: (index(*args), os.kill(os.getpid(), 9))
Store(pathlib.Path({str(repo.path)!r}))
"""
    assert repo.run(sys.executable, "-c", killed).returncode == -9
    assert contents(database) == before
    valid_by_format = {1: [2, 2], 2: [3, 3]}
    assert [row.valid for row in runs.report(repo).variants] == valid_by_format[number]
    assert contents(database)[0] == FORMAT
    assert contents(database.with_name(f"store.format-{number}.sqlite")) == before


def test_a_newer_store_is_not_merged(repo):
    with contextlib.closing(sqlite3.connect(unpack(repo.notes, 2))) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    assert "newer version of pytest-autogpt" in repo.cli("bench", "merge", str(repo.notes), status=1)


def test_format_1_verdicts_are_not_compared_across_amended_tests(repo, monkeypatch):
    # The sample's trials grow older every day.
    monkeypatch.setattr("pytest_autogpt.core.likeness.DAY_S", float("inf"))
    unpack(repo.path, 1)
    repo.write({"tests/test_flag2.sh": "grep -q 'ON = True' shop/flag2.py\n"})
    repo.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    repo.renumber()
    repo.bench(PLAIN[0], "--autogpt-variant=new")
    [left_out] = runs.report(repo, "ruled", "new").left_out
    assert left_out.startswith("Left out 1 task")
    assert "graded under different settings or tests (the task's tests)" in left_out


@pytest.mark.parametrize(
    ("agent", "mode", "is_same"),
    [
        ("codex", "none", True),
        ("codex", "current", True),
        ("claude", "none", True),
        ("claude", "current", False),
        ("any {prompt}", "history", True),
        ("any {prompt}", "none", False),
    ],
)
def test_format_1_trials_are_taken_unless_the_agent_now_loads_something_else(agent, mode, is_same):
    """Format 1 knew no imports, and no GEMINI.md."""
    then = {"CLAUDE.md": "@a.md", "a.md": "old", "GEMINI.md": "old"}
    today = {}
    expected_key = ""
    if mode == "current":
        today = then | {"a.md": "new", "GEMINI.md": "new"}
        expected_key = content_key(tree_of({"CLAUDE.md": "@a.md"}))
    files = AgentFiles(mode=mode, current=discover(tree_of(today)))
    assert gave_the_same(agent_named(agent, Config()), files, tree_of(then), set()) == is_same
    assert file_keys(files)[-1] == expected_key


def test_compare_replays_format_1_trials_that_had_another_name(repo):
    unpack(repo.path, 1)
    report = repo.json("compare", "--agent", PLAIN[0], "--agent-files", "history", "--overlay", "rules")
    assert [row["passed"] for row in report["variants"]] == [1, 3]
    assert repo.agent_runs == 0
    assert repo.bench(*RULED).reasons == ["solved"] * 3
    assert repo.agent_runs == 0
