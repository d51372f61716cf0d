"""The engine is a library, and pytest is only one of its callers."""

import sys

import pytest

from support import runs, shop
from support.repo import PLAIN_TESTS

WITHOUT_PYTEST = """\
import contextlib, sys
from pathlib import Path

sys.modules["pytest"] = None
sys.modules["_pytest"] = None

from pytest_autogpt.run.engine import open_run
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.plan import slots
from pytest_autogpt.run.request import RunOptions, RunRequest
from pytest_autogpt.run.trial import run_trial
from pytest_autogpt.run.worker import Worker

request = RunRequest(root=Path.cwd(), options=RunOptions(agent=sys.argv[1]))
with open_run(request, Hooks()) as run, contextlib.closing(Worker(run.coordinator, run.plan, Hooks())) as worker:
    for slot in slots(run.plan):
        result = run_trial(slot, worker)
        run.coordinator.release()
        print(result.trial.verdict.reason, result.trial.accepted, result.replayed)
"""


def test_whole_trial_runs_where_pytest_cannot_be_imported_and_a_session_replays_it(repo):
    repo.with_task(tables={"checks": {"tidy": {"forbid": "print"}}}, **PLAIN_TESTS)
    agent = repo.agent(shop.MEND)
    done = repo.run(sys.executable, "-c", WITHOUT_PYTEST, agent)
    assert done.stdout == "solved True False\n", done.stderr
    [item] = repo.bench(agent).items
    assert item["replayed"]
    assert repo.agent_runs == 1


def test_prompt_is_printed_with_the_hooks_applied_and_no_session(repo):
    conftest = f"""\
def pytest_autogpt_prompt(prompt):
    return prompt + "Be brief."

def pytest_sessionstart():
    open({str(repo.notes / "sessions")!r}, "w").write("started")
"""
    repo.with_task().write({".autogpt/conftest.py": conftest})
    assert "Be brief." in repo.cli("bench", "tasks", repo.task)
    assert not repo.noted("sessions")


@pytest.mark.parametrize("step", ["setting up the agent's snapshot", "running the agent", "running the check slow"])
def test_run_says_which_step_it_is_waiting_for(repo, step):
    repo.with_task().configure({"checks": {"slow": {"run": "true"}}})
    phases = runs.bench(repo, "oracle").phases
    assert phases[phases.index(step) + 1] == ""
