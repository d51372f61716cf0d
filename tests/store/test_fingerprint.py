"""Keys for users' code follow what it refers to, and nothing else."""

import importlib
import sys

import pytest

from pytest_autogpt.store import fingerprint

AGENT = """\
from pytest_autogpt import Agent, Command
from mine_helper import RULE

class Mine(Agent):
    def command(self, job):
        return Command(argv=["agent", RULE])

    def read(self, output):
        return "read"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("mine", "mine_helper"):
            sys.modules.pop(name, None)

    def load(main, helper):
        forget()
        (tmp_path / "mine.py").write_text(main)
        (tmp_path / "mine_helper.py").write_text(helper)
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    yield load
    forget()


@pytest.mark.parametrize(
    "main",
    [
        "from mine_helper import pytest_autogpt_prompt",
        "from mine_helper import *",
        "from mine_helper import RULE as R\ndef pytest_autogpt_prompt(): return R",
        "import mine_helper\ndef pytest_autogpt_prompt(): return mine_helper.RULE",
    ],
)
def test_hooks_are_followed_into_the_users_other_modules(load, main):
    def key(helper):
        return fingerprint.of_plugins([load(main, helper)], fingerprint.SET_UP)

    helper = "RULE = 'a'\ndef pytest_autogpt_prompt(): return RULE\n"
    first = key(helper)
    assert key(f"# A comment\n{helper}UNUSED = 1\n") == first
    assert key(helper.replace("'a'", "'bb'")) != first


def test_an_agent_counts_by_all_that_can_change_its_run(load):
    def key(main, helper="RULE = 'a'"):
        return fingerprint.of_agent(load(main, helper).Mine(), "mine")

    first = key(AGENT)
    assert key(AGENT.replace('"read"', '"fixed"')) == first
    assert key(AGENT.replace('"agent"', '"another"')) != first
    assert key(AGENT, "RULE = 'bb'") != first
