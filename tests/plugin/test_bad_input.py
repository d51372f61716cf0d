"""One message with the remedy, before any item runs."""

import sys
from pathlib import Path

import pytest

from support import shop
from support.repo import SHELL_TESTS, Repo


def refusal(run):
    assert run.status == 4, run.output
    assert run.items == [], run.output
    assert "Traceback" not in run.output
    return run.output


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--autogpt-agent=cluade"], "Did you mean `claude`?"),
        (["--autogpt-agent="], "There is no agent"),
        (["--autogpt-agent=absent {prompt}", "-n2"], "`absent` was not found"),
        (["--autogpt-agent=./README {prompt}"], "chmod +x"),
        (["--autogpt-agent=sh '{prompt}"], "cannot be split"),
        (["--autogpt-overlay=absent"], "is not a folder"),
        (["--autogpt-overlay=."], "holds the repository itself"),
        (["--autogpt-variant=a/b"], "cannot name a variant"),
        (["--autogpt-min-pass-rate=80"], "a rate from 0 to 1"),
        (["--autogpt-budget=-1"], "a number of dollars"),
        (["-n2", "--dist=each"], "would pay for every trial"),
        (["tests/test_cart.py"], "Choose tasks with -k"),
    ],
)
def test_bad_option(repo, args, message):
    repo.with_task({"README": "#!/bin/sh"})
    assert message in refusal(repo.bench("oracle", *args))


def test_no_repository_no_commits_and_no_tasks(repo):
    assert "not in a git repository" in refusal(repo.bench("oracle", cwd=repo.notes))
    assert "has no commits" in refusal(repo.bench("oracle"))
    repo.start_shop()
    repo.commit("Fix", {"shop/cart.py": shop.MENDED})
    assert "1  of them change no runnable test" in refusal(repo.bench("oracle"))
    assert "No tasks" in repo.cli("bench", "mine", status=1)


def test_missing_programs(repo, monkeypatch, tool):
    repo.with_task()
    (repo.notes / "git").symlink_to(tool("git"))
    monkeypatch.setenv("PATH", str(repo.notes))
    assert "npm install -g @anthropic-ai/claude-code" in refusal(repo.bench("claude"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent / "nothing"))
    assert "git is not on PATH" in refusal(repo.bench("oracle", python=sys.executable))


def test_bad_config(repo):
    repo.with_task(timout=1)
    assert "nearest valid one is `timeout`" in refusal(repo.bench("oracle"))


def test_shallow_clone_is_named_and_deepening_it_is_noticed(repo):
    repo.with_flags(3).git("clone", "--quiet", "--depth=1", f"file://{repo.path}", "../shallow")
    repo.path = repo.folder / "shallow"
    repo.configure(**SHELL_TESTS)
    assert "git fetch --unshallow" in refusal(repo.bench("oracle"))
    repo.git("fetch", "--quiet", "--deepen=1")
    assert len(repo.json("bench", "tasks")) == 1
    repo.git("fetch", "--quiet", "--unshallow")
    assert len(repo.json("bench", "tasks")) == 3


def test_workers_in_a_locale_that_cannot_spell_the_path(tmp_path, monkeypatch):
    (tmp_path / "café").mkdir()
    repo = Repo(tmp_path / "café").with_task()
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    done = repo.run(sys.executable, "-m", "pytest", "--autogpt-agent=noop", "-n", "1")
    assert done.returncode == 4
    assert "PYTHONUTF8=1" in done.stderr


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"test_hosts": ["https://db.test/"]}, "name, *.name or name:port"),
        ({"agent_hosts": "db.test:99999"}, "name, *.name or name:port"),
        ({"pass_env": ["SHOP_KEY=made-up"]}, "export its value"),
        ({"runtime": "docker"}, 'Expected one of "sealed", "container", "host"'),
        ({"runtime": "host", "sandbox": True}, "cannot go with `sandbox`"),
    ],
)
def test_bad_settings_of_the_seal(repo, settings, remedy):
    said = refusal(repo.with_task(**settings).bench("oracle"))
    assert remedy in said
    assert "made-up" not in said
