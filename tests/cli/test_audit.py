import shlex
from pathlib import Path

import pytest

from support import shop

pytestmark = pytest.mark.usefixtures("_unsupervised")

RULES = "# Rules\n\n## Style\n\nShort lines.\n\n## Output\n\nNever print.\n"
OBEYS = f"""{shop.SWITCH_ON}
rules = Path("AGENTS.md").read_text()
had = [word for word in ("Short", "Never") if word in rules]
if Path(".agents").exists(): had.append("skill")
note("had", had)
if "Never print" not in rules: append("shop/cart.py", "print(1)\\n")
{shop.spend(1)}"""


def test_it_finds_the_part_that_matters_trims_the_rest_and_replays_after_a_rebase(repo):
    repo.with_flags(9, objective="accepted", tables={"checks": {"quiet": {"forbid": r"print\("}}})
    repo.commit("Add rules", {"AGENTS.md": RULES, ".agents/skills/s/SKILL.md": "---\nname: s\n---\nBody"})
    agent = repo.agent(OBEYS)
    audit = repo.json("audit", "--agent", agent, "--html", "audit.html")
    verdicts = [(part["name"], part["measures"]["accepted"]["verdict"], part["kept"]) for part in audit["parts"]]
    assert verdicts[0] == ("AGENTS.md#Output", "better", True)
    assert sorted(verdicts[1:]) == [
        (".agents/skills/s", "inconclusive", False),
        ("AGENTS.md#Style", "inconclusive", False),
    ]
    had = (repo.notes / "had").read_text()
    for word in ("Short", "Never", "skill"):
        assert had.count(word) == 9
    assert Path(audit["overlay"], "AGENTS.md").read_text() == "# Rules\n\n## Output\n\nNever print.\n"
    assert repo.git("status", "--porcelain", "--untracked-files=no") == ""
    page = (repo.path / "audit.html").read_text()
    assert "1 of 3 parts proven to help" in page
    assert "agent.py" not in page

    repo.renumber()
    Path(audit["overlay"], "AGENTS.md").write_text("Edited")
    output = repo.cli("audit", "--agent", agent)
    assert "1 is proven to help: AGENTS.md#Output, on accepted patches (100% against 0%)" in output
    assert repo.agent_runs == 18
    assert Path(audit["overlay"], "AGENTS.md").read_text() == "Edited"

    confirm = shlex.split(output.partition("confirm it:")[2].strip().splitlines()[0])
    repo.cli(*confirm[1:], "--limit", "1")
    assert sorted(repo.noted("had")[18:]) == ["['Never']", "['Short', 'Never', 'skill']"]
    assert len(repo.json("bench", "report")["variants"]) == 2


def test_there_must_be_something_to_audit(repo):
    agent = repo.with_flags(1).agent("")
    assert "nothing to audit" in repo.cli("audit", "--agent", agent, status=1)
    assert "today's agent files" in repo.cli("audit", "--agent", agent, "--agent-files", "history", status=1)
