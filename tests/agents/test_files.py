from pathlib import Path

import pytest

from pytest_autogpt.agents.files import AgentFiles, read_agent_files
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.trees import SYMLINK, File

HISTORY = {"a.py": File(b"code"), "CLAUDE.md": File(b"old"), "sub/AGENTS.md": File(b"old")}


def texts(repo, mode, without=(), overlay=None):
    files = read_agent_files(Git(repo.path), mode, without, overlay and repo.path / overlay)
    return {path: file.text for path, file in files.applied_to(HISTORY).items()}


@pytest.fixture
def checkout(repo):
    repo.commit("Start", {"CLAUDE.md": "old", "sub/AGENTS.md": "old", ".gitignore": "CLAUDE.local.md\n"})
    repo.git("worktree", "add", "--quiet", ".claude/worktrees/other")
    repo.write({"CLAUDE.md": "new", "CLAUDE.local.md": "mine", "sub/AGENTS.md": None, ".claude/skills/s/SKILL.md": "s"})
    return repo


def test_history_none_and_current(checkout):
    assert texts(checkout, "history") == {"a.py": "code", "CLAUDE.md": "old", "sub/AGENTS.md": "old"}
    assert texts(checkout, "none") == {"a.py": "code"}
    assert texts(checkout, "current") == {"a.py": "code", "CLAUDE.md": "new", ".claude/skills/s/SKILL.md": "s"}


@pytest.mark.parametrize("name", ["s", ".claude", "./.claude/skills/s/", ".claude/skills/s/SKILL.md"])
def test_without_takes_a_file_a_folder_or_a_skill(checkout, name):
    assert texts(checkout, "current", [name]) == {"a.py": "code", "CLAUDE.md": "new"}


def test_overlay_comes_last_and_its_links_become_files(checkout):
    checkout.write({"try/CLAUDE.md": Path("../.gitignore")})
    assert texts(checkout, "history", ["CLAUDE.md"], "try")["CLAUDE.md"] == "CLAUDE.local.md\n"


def test_overlay_adds_to_a_linked_skills_folder():
    tree = {".agents/skills/a/SKILL.md": File(b"a"), ".claude/skills": File(b"../.agents/skills", SYMLINK)}
    result = AgentFiles(overlay={".claude/skills/b/SKILL.md": File(b"b")}).applied_to(tree)
    assert set(result) == {".agents/skills/a/SKILL.md", ".claude/skills/a/SKILL.md", ".claude/skills/b/SKILL.md"}


@pytest.mark.parametrize(
    ("without", "overlay", "message"),
    [
        (["CLUADE.md"], None, "no agent file `CLUADE.md`"),
        ([], "missing", "not a folder"),
        ([], "empty", "is empty"),
        ([], ".", "holds the repository"),
        ([], "..", "holds the repository"),
        ([], "linked", "holds the repository"),
    ],
)
def test_bad_input(checkout, without, overlay, message):
    checkout.write({"linked/all": checkout.path, "empty/x": None})
    with pytest.raises(AutogptError, match=message):
        texts(checkout, "history", without, overlay)
