"""`compare` and `audit` with the real Claude Code, against a scripted server that sees what each arm was given."""

import json
import re
from collections import defaultdict

import pytest

from pytest_autogpt.core.records import PARTS

from support.agent_files import MARKED, marks_in

pytestmark = pytest.mark.agents

EVERY_MARK = {f"mark{n}" for n in range(1, 10)}


@pytest.fixture
def repo(repo):
    # An imported file of the project's own is given as it was on the task's day.
    repo.commit("Add tools", {"tools.json": MARKED["tools.json"]})
    repo.with_flags(3).commit("Add agent files", MARKED)
    return repo


def marks_by_task(server):
    seen = defaultdict(list)
    for text in map(json.dumps, server.requests):
        seen[re.search(r"Switch on flag \d", text)[0]].append(marks_in(text))
    return list(seen.values())


def test_compare_gives_one_arm_every_part_and_the_other_none(repo, anthropic):
    assert repo.json("compare", "--limit", "1")["recommendation"]["variant"]
    [arms] = marks_by_task(anthropic)
    assert sorted(arms, key=len) == [set(), EVERY_MARK]


def test_audit_gives_each_arm_exactly_its_parts(repo, anthropic):
    assert len(repo.json("audit")["parts"]) == 9
    pairs = marks_by_task(anthropic)
    assert [(one | other, one & other) for one, other in pairs] == [(EVERY_MARK, set())] * 3
    inputs = [
        json.loads(file.read_text())["inputs"] for file in repo.path.glob(".autogpt/data/trials/*/*/*/trial.json")
    ]
    recorded = [len(each[PARTS].splitlines()) for each in inputs]
    assert sorted(recorded) == sorted(len(marks) for pair in pairs for marks in pair)


def test_arms_that_differ_only_in_what_it_does_not_load_are_refused(repo, anthropic):
    assert "cannot tell" in repo.cli("compare", "--without", "AGENTS.md", status=1)
    assert anthropic.requests == []
