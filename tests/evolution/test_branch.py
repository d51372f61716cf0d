"""``autogpt evolve --branch``."""

from pathlib import Path

import pytest

from support import school
from support.school import agent, learner, skill, states


@pytest.fixture(autouse=True)
def _committer(repo):
    repo.git("config", "user.name", "Dev")
    repo.git("config", "user.email", "dev@example.invalid")


def evolve(repo, branch="learnt", status=0, **skills):
    teacher = learner(repo, **skills or {"hint": skill("hint"), "idle": skill("idle", "Be kind.")})
    return repo.cli("evolve", "--agent", agent(repo), "--learner", teacher, "--branch", branch, status=status)


def test_the_commit_has_the_skill_and_one_record_and_can_be_merged_and_rolled_back(repo):
    evolve(repo)
    skill_file, record = repo.git("diff", "--name-only", "main", "learnt").split()
    assert skill_file == ".agents/skills/hint/SKILL.md"
    assert record.startswith(".autogpt/history/")
    assert "Be kind" not in repo.git("show", "learnt")
    subject, proof, *_ = repo.git("log", "-1", "--format=%B", "learnt").split("\n\n")
    assert subject == "Add the skill hint: Use on any change"
    assert proof.startswith("It is proven to help: +100 points")
    assert (repo.path / ".autogpt/data/summary.md").read_text().startswith(f"### {subject}")
    assert repo.git("status", "--porcelain", "--branch") == "## main\n?? .autogpt/"
    assert states(repo)["hint"] == "validated"

    runs = repo.agent_runs
    assert "`learnt` exists" in evolve(repo, status=1)
    assert "`learnt` exists" in evolve(repo, "learnt/more", status=1)
    assert "cannot name a branch" in evolve(repo, "a..b", status=1)
    evolve(repo, "again")
    assert repo.git("show", f"again:{skill_file}") == skill("hint").strip()
    assert repo.agent_runs == runs

    repo.git("merge", "--quiet", "learnt")
    assert states(repo)["hint"] == "production"
    assert "no branch was made" in evolve(repo, "later")
    clone = repo.folder / "clone"
    repo.git("clone", "--quiet", ".", clone)
    repo.cli("skills", "rollback", "hint", cwd=clone)
    assert not (clone / ".agents").exists()
    repo.cli("skills", "promote", "hint", cwd=clone)


def test_uncommitted_changes_stay_out_of_the_commit_and_a_link_is_written_through(repo):
    repo.commit("Add rules", {"docs/rules.md": "Be brief.\n", "AGENTS.md": Path("docs/rules.md")})
    repo.write({"docs/rules.md": "Be brief.\nMy draft.\n", "staged.txt": "x"})
    repo.git("add", "staged.txt")
    evolve(repo, hint=skill("hint", kind="convention"))
    assert repo.git("diff", "--name-only", "main", "learnt").split()[1:] == ["docs/rules.md"]
    committed = repo.git("show", "learnt:docs/rules.md")
    assert committed.startswith("Be brief.")
    assert school.HINT in committed
    assert "My draft" not in committed
    assert (repo.path / "docs/rules.md").read_text() == "Be brief.\nMy draft.\n"
    assert repo.git("diff", "--cached", "--name-only") == "staged.txt"


def test_nothing_proven_makes_no_branch(repo):
    assert "no branch was made" in evolve(repo, idle=skill("idle", "Be kind."))
    assert repo.git("branch", "--format=%(refname:short)") == "main"


def test_a_new_version_of_a_committed_skill_can_be_merged_as_the_command_says(repo):
    school.add(repo, "hint", "A first draft.")
    repo.git("add", ".autogpt")
    repo.git("commit", "--quiet", "--message", "Add a draft")
    repo.write({".autogpt/skills/hint/SKILL.md": skill("hint")})
    stash = evolve(repo, idle=skill("idle", "Be kind.")).partition("pull them, run: git ")[2].splitlines()[0]
    repo.git(*stash.split())
    repo.git("merge", "--quiet", "learnt")
    assert school.listed(repo)["hint"]["state"] == "production"
    assert school.listed(repo)["hint"]["edit"] is None
