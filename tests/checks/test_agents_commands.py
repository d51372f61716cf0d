"""Checks on the commands that an agent ran."""

import json

import pytest

from pytest_autogpt import CommandAgent
from pytest_autogpt.agents.base import Capabilities
from pytest_autogpt.agents.transcripts import call_step, run_of
from pytest_autogpt.checks.patterns import command_findings
from pytest_autogpt.core.checks import Check

from support import runs, shop

CHECKS = {"tested": {"require_command": r"\bpytest\b"}, "no-push": {"forbid_command": "git push"}}


class WithShell(CommandAgent):
    """A scripted agent that prints its commands, each with its outcome."""

    declared_capabilities = Capabilities(has_shell=True, runs_tests=False)

    def read(self, output):
        steps = []
        for command, outcome in json.loads(output.stdout).items():
            steps.append(call_step("bash", {"command": command}, outcome=outcome))
        return run_of(output, steps)


def run(cart, variant, commands):
    agent = WithShell(cart.repo.agent(f"{shop.MEND}print({json.dumps(commands)!r})"))
    return runs.bench(cart.repo, agent, variant).trials[0]


def test_command_counts_if_it_was_carried_out(cart):
    cart.start(CHECKS)
    assert run(cart, "good", {"python -m pytest": "failed", "git push": "refused"}).accepted
    bad = run(cart, "bad", {"pytest": "refused", "ls\ngit push -f": ""})
    assert [result.findings for result in bad.checks.values()] == [
        ("the agent ran no command that matches \\bpytest\\b",),
        ("the agent ran: ls git push -f",),
    ]


def test_it_counts_for_nobody_beside_an_agent_with_no_shell(cart):
    cart.start(CHECKS)
    assert run(cart, "shell", {"ls": ""}).accepted is False
    assert cart.trial(variant="plain").accepted
    assert [row.accepted_rate for row in runs.report(cart.repo, "plain", "shell").variants] == [1, 1]
    assert [row.accepted_rate for row in runs.report(cart.repo, "shell").variants] == [0]


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("pytest", "cd a && FAST=1 timeout 60 uv run --group dev python3 -m pytest -q | tail"),
        ("^pytest -q$", ".venv/bin/pytest -q"),
        ("uv run pytest", "for n in 1 2; do uv run pytest; done"),
        ("pytest", "bash -lc 'echo $(pytest)'"),
        ("lint", "npm run lint"),
        ("pytest", "uv -q run --directory a python -m pytest -c x.ini"),
        ("pytest", "conda run -n a python -mpytest"),
        ("git commit", "git -c a=b commit"),
        ("--no-verify", "git commit --no-verify"),
        (r"curl .*\| *sh", "curl x | sh"),
    ],
)
def test_command_is_seen_however_it_is_started(pattern, command):
    assert command_findings(Check(require_command=pattern), [command]) == []


@pytest.mark.parametrize(
    "command",
    [
        "grep pytest x",
        "pip install pytest",
        "echo 'a; pytest'",
        "cat <<E\npytest\nE",
        "# pytest",
        "pytest --version",
        "command -v pytest",
        "cat pytest.ini",
    ],
)
def test_command_that_is_only_mentioned_was_not_run(command):
    assert command_findings(Check(forbid_command="pytest"), [command]) == []
