"""A trial is paid for once, and never stands in for another set-up's."""

import os
from pathlib import Path

from pytest_autogpt import CommandAgent

from support import shop
from support.repo import SHELL_TESTS

PROMPT_HOOK = "RULE = {rule!r}\n\ndef pytest_autogpt_prompt(prompt):\n    return prompt + RULE\n"


def test_second_run_replays_and_says_so(repo, workers):
    agent = repo.with_flags(1).agent(shop.SWITCH_ON + shop.spend(2))
    repo.bench(agent)
    run = repo.bench(agent, "--autogpt-repeat=2", *workers)
    assert sorted(item["replayed"] for item in run.items) == [False, True]
    assert "up to 1 trial to run, 1 stored; estimated cost $2.00" in run.output
    assert "Replayed 1 stored trial" in run.output
    assert repo.agent_runs == 2


def test_what_starts_a_new_revision(repo):
    repo.with_task(regression="none")

    def pays(*args, code=""):
        before = repo.agent_runs
        run = repo.bench(repo.agent(code), "--autogpt-variant=v", *args)
        assert run.reasons == ["no_change"]
        return repo.agent_runs > before

    assert pays()
    assert pays(code="# edited")
    assert pays("--autogpt-timeout=99")
    assert not pays("--autogpt-budget=0", "--autogpt-timeout=1800")
    assert pays("--autogpt-fresh")
    repo.write({"try/AGENTS.md": "one", "same/AGENTS.md": "one", "other/AGENTS.md": "two"})
    assert pays("--autogpt-overlay=try")
    assert not pays("--autogpt-overlay=same")
    assert pays("--autogpt-overlay=other")

    repo.write({".autogpt/conftest.py": PROMPT_HOOK.format(rule="a")})
    assert pays()
    unrelated_hook = "def pytest_autogpt_modify_tasks(): pass  # new\n"
    repo.write({".autogpt/conftest.py": PROMPT_HOOK.format(rule="a") + unrelated_hook})
    assert not pays()
    repo.write({".autogpt/conftest.py": PROMPT_HOOK.format(rule="bb")})
    assert pays()


def test_overlay_and_edits_to_it_stay_out_of_the_patch(repo):
    repo.with_task().write({"my skills/CLAUDE.md": "rules"})
    [item] = repo.bench(repo.agent(shop.MEND + "append('CLAUDE.md', 'more')"), "--autogpt-overlay", "my skills").items
    assert item["reason"] == "solved"
    assert item["variant"] == "agent+my-skills"
    assert "CLAUDE.md" not in Path(item["patch"]).read_text()


def test_new_commits_are_mined_and_changed_settings_verified_again(repo):
    repo.with_flags(1, setup_cmd="false")
    assert repo.bench("oracle").reasons == ["environment"]
    repo.configure(**SHELL_TESTS)
    repo.switch_on(7, shell=True)
    assert repo.bench("oracle").reasons == ["solved"] * 2


def test_task_is_verified_once_for_all_workers_and_variants(repo):
    repo.with_flags(1, setup_cmd=f"echo >> {repo.notes}/snapshots")
    repo.bench("noop", "--autogpt-repeat=4", "-n", "2")
    repo.bench("noop", "--autogpt-variant=other")
    assert len(repo.noted("snapshots")) == 4 + 4 + 1


def test_kept_snapshot_stays_until_clean(repo):
    [item] = repo.with_task().bench("oracle", "--autogpt-keep").items
    assert repo.bench("noop").reasons == ["no_change"]
    assert Path(item["snapshot"], "shop/cart.py").read_text() == shop.MENDED
    assert "Removed 1 snapshot" in repo.cli("clean")
    assert not Path(item["snapshot"]).exists()
    assert repo.bench("oracle").items[0]["replayed"]


def test_hook_agents_and_edited_tasks_do_not_share_trials(repo):
    conftest = f"""
import dataclasses, os, pytest_autogpt

class Mine(pytest_autogpt.Agent):
    def __init__(self, line):
        self.line = line

    def command(self, job):
        return pytest_autogpt.Command(argv=["sh", "-c", "echo >> {repo.notes}/runs; " + self.line])

def pytest_autogpt_agent(name):
    return Mine("true")
"""
    edit = "def pytest_autogpt_modify_tasks(tasks):\n    tasks[0] = dataclasses.replace(tasks[0], prompt='Hint')\n"
    repo.with_task()
    for text in (conftest, conftest, conftest.replace('"true"', '"sleep 0"'), conftest + edit):
        repo.write({".autogpt/conftest.py": text})
        run = repo.bench("mine")
    assert repo.agent_runs == 3
    assert run.items[0]["variant"] == "mine"
    assert "whose stored trial differs in the agent, the prompt" in run.output


def test_script_on_path_counts_by_its_content(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{repo.notes}:{os.environ['PATH']}")
    script = repo.notes / "my-agent"

    def fingerprint_with(text):
        script.write_text(text)
        script.chmod(0o755)
        return CommandAgent("my-agent {prompt}").fingerprint()

    first = fingerprint_with("#!/bin/sh\ntrue")
    assert fingerprint_with("#!/usr/bin/sh\ntrue") == first
    assert fingerprint_with("#!/bin/sh\nfalse") != first


def test_a_hook_from_another_module_counts_by_what_it_does(repo):
    agent = repo.with_flags(1).agent("note('prompt', prompt.split()[-1])")
    repo.write({".autogpt/conftest.py": "from house_rules import pytest_autogpt_prompt\n"})
    for rule in ("one", "three", "one"):
        repo.write({".autogpt/house_rules.py": PROMPT_HOOK.format(rule=f" {rule}")})
        repo.bench(agent)
    assert repo.noted("prompt") == ["one", "three"]


def test_a_hook_that_writes_the_time_is_named_before_the_money_is_spent(repo, workers):
    hook = "import time\ndef pytest_autogpt_prepare_snapshot(snapshot):\n    (snapshot.path / 'now').write_text(str(time.time()))\n"
    repo.with_flags(1).write({".autogpt/conftest.py": hook})
    repo.bench("noop")
    output = repo.bench("noop", *workers).output
    assert f"paying again for task {repo.tasks[0]}, whose stored trial differs in the file now" in output
    assert "Paid again for 1 trial like a stored one, because of a change in the file now." in output
