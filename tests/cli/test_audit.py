import shlex
from pathlib import Path

import pytest

from support import shop

pytestmark = pytest.mark.usefixtures("_unsupervised")

RULES = "# Rules\n\n## Style\n\nShort lines.\n\n## Output\n\nAlways print.\n"
OBEYS = f"""{shop.SWITCH_ON}
rules = Path("AGENTS.md").read_text()
had = [word for word in ("Short", "Always") if word in rules]
if Path(".agents").exists(): had.append("skill")
note("had", had)
if "Always print" in rules: append("shop/cart.py", "print(1)\\n")
{shop.spend(1)}"""


def test_it_trims_the_part_that_harms_and_replays_after_a_rebase_and_a_new_commit(repo):
    repo.with_flags(11, objective="accepted", tables={"checks": {"quiet": {"forbid": r"print\("}}})
    repo.commit("Add rules", {"AGENTS.md": RULES, ".agents/skills/s/SKILL.md": "---\nname: s\n---\nBody"})
    agent = repo.agent(OBEYS)
    audit = repo.json("audit", "--agent", agent, "--html", "audit.html")
    findings = [(part["name"], part["finding"], part["kept"]) for part in audit["parts"]]
    assert findings[-1] == ("AGENTS.md#Output", "harms", False)
    assert sorted(findings[:-1]) == [
        (".agents/skills/s", "no gain seen", True),
        ("AGENTS.md#Style", "no gain seen", True),
    ]
    had = (repo.notes / "had").read_text()
    for word in ("Short", "Always", "skill"):
        assert had.count(word) == 11
    assert Path(audit["overlay"], "AGENTS.md").read_text().strip() == "# Rules\n\n## Style\n\nShort lines."
    assert repo.git("status", "--porcelain", "--untracked-files=no") == ""
    page = (repo.path / "audit.html").read_text()
    assert "0 of 3 parts proven to help" in page
    assert "agent.py" not in page
    assert "audit+half" not in page

    repo.renumber()
    repo.commit("Add a flag", {"shop/flag11.py": "ON = False\n"})
    repo.switch_on(11, shell=True)
    Path(audit["overlay"], "AGENTS.md").write_text("Edited")
    output = repo.cli("audit", "--agent", agent)
    assert "Proven to do harm: AGENTS.md#Output, on accepted patches (0% against 100%)" in output
    assert repo.agent_runs == 24
    assert Path(audit["overlay"], "AGENTS.md").read_text() == "Edited"

    confirm = shlex.split(output.partition("confirm it:")[2].strip().splitlines()[0])
    repo.cli(*confirm[1:], "--limit", "1")
    assert sorted(repo.noted("had")[24:]) == ["['Short', 'Always', 'skill']", "['Short', 'skill']"]
    assert len(repo.json("bench", "report")["variants"]) == 2


def test_there_must_be_something_to_audit(repo):
    agent = repo.with_flags(1).agent("")
    assert "nothing to audit" in repo.cli("audit", "--agent", agent, status=1)
    assert "today's agent files" in repo.cli("audit", "--agent", agent, "--agent-files", "history", status=1)
