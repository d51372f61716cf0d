"""A task whose answer an arm was given is left out for all arms."""

import pytest

from support import runs, shop

pytestmark = pytest.mark.usefixtures("_unsupervised")

LINE = "ON = ceiling(orders) + 17"
IDIOM = "logger = logging.getLogger(__name__).getChild(KIND)"


@pytest.fixture
def agent(repo):
    """Its history has two plain tasks, and then three: with a new line, a new name, and a line that is nothing new."""
    repo.with_flags(2)
    repo.commit("Add more", {f"shop/flag{n}.py": "ON = False\n" for n in (2, 3, 4)} | {"shop/log.py": IDIOM})
    repo.late = []
    for n, more in enumerate([f"{LINE}\nFLOOR = lowest(orders)", "def bulk_price(): pass", IDIOM], 2):
        files = {
            f"shop/flag{n}.py": f"ON = True\n{more}\n",
            f"tests/test_flag{n}.sh": f"grep -q True shop/flag{n}.py\n",
        }
        repo.late.append(repo.commit(f"Switch on flag {n}", files))
    return repo.agent(shop.SWITCH_ON)


@pytest.mark.parametrize("command", ["compare", "audit"])
def test_they_are_not_paid_for_and_are_listed_with_their_files(repo, agent, command):
    skill = "---\nname: s\n---\nCall bulk_price."
    repo.write({"AGENTS.md": f"Write\r\n\r\n    {LINE}\r\n    {IDIOM}\r\n", ".agents/skills/s/SKILL.md": skill})
    warnings = repo.json(command, "--agent", agent)["warnings"]
    assert f".agents/skills/s/SKILL.md for {repo.late[1]}; AGENTS.md for {repo.late[0]}. That leaves 3." in warnings[0]
    assert repo.agent_runs == 6


def test_nothing_is_run_if_no_task_is_left(repo, agent):
    repo.write({"AGENTS.md": f"{LINE} and bulk_price"})
    repo.git("reset", "--quiet", "--hard", "HEAD~1")
    assert "--without" in repo.cli("compare", "--agent", agent, "--limit", "2", status=1)
    assert repo.agent_runs == 0


def test_a_variant_that_is_run_alone_does_not_get_them_either(repo, agent):
    repo.write({"notes/hints.txt": LINE})
    repo.bench(agent, "--autogpt-variant=baseline")
    hinted = repo.bench(agent, "--autogpt-variant=hinted", "--autogpt-overlay=notes")
    assert len(hinted.items) == 4
    assert f"hints.txt for {repo.late[0]}" in hinted.output
    assert repo.json("bench", "report")["comparisons"][0]["tasks"] == 4


def test_trials_that_were_stored_with_the_answer_leave_the_variants_own_pass_rate(repo, agent, monkeypatch):
    repo.write({"AGENTS.md": LINE})
    with monkeypatch.context() as blind:
        blind.setattr("pytest_autogpt.run.planning.find_giveaways", lambda *_: [{}])
        assert runs.bench(repo, agent, agent_files="current").paid == 5
    assert runs.bench(repo, agent, agent_files="current").paid == 0
    report = repo.json("bench", "report")
    assert report["variants"][0]["passed"] == 4
    assert f"AGENTS.md for {repo.late[0]}" in report["left_out"][0]
