"""The real Claude Code learns a skill, is tested with it, and then reads it. Its replies are scripted."""

import json
import re

import pytest

from support import school
from support.servers import Call

pytestmark = pytest.mark.agents

SKILL = school.skill("flags", description="Use for any lesson about flags.")


def reply(request):
    seen, turn = json.dumps(request), sum(message["role"] == "assistant" for message in request["messages"])
    if "Study how a coding agent" in seen:
        write = Call("Write", {"file_path": "candidates/flags/SKILL.md", "content": SKILL})
        return [Call("Read", {"file_path": "evidence/README.md"}), write, "Written."][turn]
    if "Use for any lesson about flags" in seen and turn == 0:
        return Call("Skill", {"skill": "flags"})
    if school.HINT in seen and turn == 1:
        number = int(re.search(r"Teach lesson(\d\d)", seen)[1])
        return Call("Write", {"file_path": f"shop/flag{number}.py", "content": "ON = True\n"})
    return "That is all."


def test_learn_validate_and_promote(repo, anthropic):
    anthropic.play(reply)
    school.build(repo, tasks=14)
    assert "New skill flags" in repo.cli("learn")
    assert "The agent failed the tests of 2 of 2 tasks" in anthropic.seen
    assert not re.search(r"lesson(0[7-9]|1\d)", anthropic.seen)

    assert "The skill was loaded in 100%" in repo.cli("validate", "flags")
    found = school.listed(repo)["flags"]["measurement"]
    assert (found["verdict"], found["agent"], found["trials"]) == ("better", "claude", 14)
    assert found["model"]
    assert found["cost_usd"] > 0

    repo.cli("skills", "promote", "flags")
    assert (repo.path / ".claude/skills/flags/SKILL.md").read_text() == SKILL
    anthropic.play(reply)
    assert repo.run("claude", "--print", "Teach lesson20").returncode == 0
    assert "Use for any lesson about flags" in json.dumps(anthropic.requests[0])
