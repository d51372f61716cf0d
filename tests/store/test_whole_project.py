"""All that a project kept with release 0.2.0 opens whole: trials under hooks, a check, and an unfinished test of a skill.

That release wrote the sample, with the scripted `agent.sh`. It ran the variant `plain` with ``--timeout 60``, and then
again with ``--fresh``; compared two models; and was cut off by its budget in ``validate hint``. `report.json` is what
its ``bench report --json`` printed. The newest task has a changelog entry, and AGENTS.md is newer than every task.
"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("_unsupervised")

SAMPLE = Path(__file__).parents[1] / "stored/1368118"
AGENT = "sh agent.sh {prompt_file} {model}"
PLAIN = [AGENT, "--autogpt-variant=plain", "--autogpt-timeout=60", "--autogpt-limit=2"]
MODELS = ["compare", "--agent", AGENT, "--model", "small", "--model", "large", "--limit", "2"]


@pytest.fixture
def repo(repo, monkeypatch):
    with (SAMPLE / "history.txt").open() as history:
        subprocess.run(["git", "fast-import", "--quiet"], stdin=history, cwd=repo.path, check=True)
    repo.git("reset", "--quiet", "--hard")
    shutil.copy(SAMPLE / "agent.sh", repo.path)
    folder = shutil.copytree(SAMPLE / "autogpt", repo.path / ".autogpt")
    (folder / "conftest.txt").rename(folder / "conftest.py")
    with contextlib.closing(sqlite3.connect(folder / "data/store.sqlite")) as database:
        database.executescript((folder / "data/store.sql").read_text())
    monkeypatch.setenv("JOURNAL", str(repo.notes / "runs"))
    return repo


def keep_defaults(repo):
    """Take the changelog's upgrade steps."""
    config = repo.path / ".autogpt/config.toml"
    config.write_text(config.read_text().replace("[bench]", '[bench]\nprompts = "message"\nobjective = "tests"'))


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_report_has_the_same_figures(repo, is_rebuilt):
    if is_rebuilt:
        (repo.path / ".autogpt/data/store.sqlite").unlink()
    before = json.loads((SAMPLE / "report.json").read_text())
    variants = repo.json("bench", "report")["variants"]
    assert {variant["setup"].pop("runtime") for variant in variants} == {"not sealed"}
    mistakes = [[mistake["kind"] for mistake in variant.pop("mistakes")] for variant in variants]
    assert mistakes == [["check:no-excuses"], ["check:no-excuses"], []]
    assert variants == before["variants"]


def test_with_the_upgrade_steps_nothing_is_paid_for_again(repo):
    keep_defaults(repo)
    replayed = repo.bench(*PLAIN)
    assert replayed.reasons == ["solved", "tests_failed"]
    assert "Graded 6 stored patches again, at no cost. No verdict changed." in replayed.output
    repo.cli(*MODELS, "--agent-files", "history")
    assert repo.agent_runs == 0


def test_without_them_the_run_says_first_what_it_will_pay_for(repo):
    output = repo.bench(*PLAIN).output
    assert "1 stored trial will no longer replay" in output
    assert 'prompts = "message"' in output
    assert repo.agent_runs == 1

    output = repo.cli(*MODELS, "--", "--collect-only")
    assert "4 stored trials will no longer replay" in output
    assert "--agent-files history" in output


def test_unfinished_test_of_a_skill_goes_on_with_its_trials(repo):
    keep_defaults(repo)
    repo.cli("validate", "hint", "--agent", AGENT)
    [skill] = repo.json("skills", "list")
    assert skill["state"] == "validated"
    assert skill["measurement"]["attempt"] == 1
    assert repo.agent_runs == skill["measurement"]["trials"] - 4
