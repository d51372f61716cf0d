import json
from pathlib import Path

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.evolution import agent_files, lifecycle
from pytest_autogpt.evolution.skills.library import Library

from support.proofs import prove
from support.repo import Repo
from support.school import HINT, listed, skill, states


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path)
    repo.start_shop()
    return repo


def move(repo, action, name):
    with lifecycle.open_for_changes(repo.path) as library:
        return getattr(lifecycle, action)(Git(repo.path), library, name)


def promoted(repo, name, *args, **options):
    prove(repo, name, *args, **options)
    return move(repo, "promote", name)


def users_files(repo):
    """Return the content, mode and kind of each file that is the user's. A folder has None."""
    files = {}
    for path in repo.path.rglob("*"):
        if ".git" in path.parts or ".autogpt" in path.parts:
            continue
        if path.is_file():
            files[path] = (path.read_bytes(), path.stat().st_mode, path.is_symlink())
        else:
            files[path] = None
    return files


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(
    "files",
    [
        {},
        {"AGENTS.md": "For all.\n"},
        {"CLAUDE.md": ""},
        {"CLAUDE.md": "No last line end"},
        {"CLAUDE.md": b"\xef\xbb\xbfWindows\r\n\r\ncaf\xe9\r\n"},
        {"AGENTS.md": "Shared.\n", "CLAUDE.md": Path("AGENTS.md")},
    ],
)
def test_rolling_back_rules_in_any_order_leaves_the_files_as_they_were(repo, files, order):
    repo.write(files)
    before = users_files(repo)
    for name in "ab":
        assert promoted(repo, name, f"Rule {name}.", kind="policy", place="claude") == ["CLAUDE.md"]
    text = (repo.path / "CLAUDE.md").read_bytes()
    assert text.startswith(b"@AGENTS.md\n") == (list(files) == ["AGENTS.md"])
    assert b"Rule a." in text
    assert b"description" not in text
    for name in order:
        move(repo, "rollback", name)
    assert users_files(repo) == before


def test_the_users_text_around_a_block_is_kept_and_an_edit_inside_it_is_refused(repo):
    file = repo.path / "AGENTS.md"
    promoted(repo, "rule", kind="convention")
    block = file.read_text()
    file.write_text(f"Above.\n\n{block.replace('on.', 'off.')}Below.\n")
    assert "was edited after it was promoted" in repo.cli("skills", "rollback", status=1)
    assert states(repo) == {"rule": "production"}
    file.write_text(f"Above.\n\n{block}Below.\n")
    repo.cli("skills", "rollback")
    assert file.read_text() == "Above.\nBelow.\n"
    assert states(repo) == {"rule": "validated"}


def test_rollback_restores_the_version_before_and_spares_the_users_files(repo):
    folder = repo.path / ".claude/skills/hint"
    promoted(repo, "hint", place="claude", files={"notes/first.md": "One."})
    prove(repo, "hint", "Better words.", place="claude")
    assert listed(repo)["hint"]["state"] == "production"
    assert listed(repo)["hint"]["edit"] == "validated"
    move(repo, "promote", "hint")
    assert [path.name for path in folder.iterdir()] == ["SKILL.md"]
    (folder / "mine.md").write_text("Mine.")
    assert "to version" in repo.cli("skills", "rollback", "hint")
    assert (folder / "SKILL.md").read_text() == skill("hint")
    assert (folder / "notes/first.md").read_text() == "One."
    repo.cli("skills", "deprecate", "hint")
    assert [path.name for path in folder.iterdir()] == ["mine.md"]
    assert states(repo) == {"hint": "deprecated"}
    shown = repo.cli("skills", "show", "hint")
    for word in ("added", "+25 points", "promoted", "rolled back", "deprecated"):
        assert word in shown


def test_promote_overwrites_nothing_and_stays_in_the_repository(repo):
    repo.write(
        {".gitignore": ".agents/\n", ".agents/skills/hint/SKILL.md": "Mine.", "AGENTS.md": repo.notes / "home.md"}
    )
    (repo.notes / "home.md").write_text("Personal.")
    before = users_files(repo)
    with pytest.raises(AutogptError, match="autogpt did not write it"):
        promoted(repo, "hint")
    with pytest.raises(AutogptError, match="leads out of the repository"):
        promoted(repo, "rule", kind="policy")
    assert users_files(repo) == before


def test_a_skill_promoted_to_an_ignored_folder_is_among_the_agent_files(repo):
    repo.write({".gitignore": ".agents/\n"})
    promoted(repo, "hint")
    assert list(agent_files.standing(Git(repo.path), Library(repo.path))) == [".agents/skills/hint/SKILL.md"]


@pytest.mark.parametrize("verdict", ["inconclusive", "worse"])
def test_only_what_is_proven_is_promoted(repo, verdict):
    with pytest.raises(AutogptError, match="not proven"):
        promoted(repo, "hint", verdict=verdict)


def test_an_edit_after_validation_is_a_new_candidate(repo):
    prove(repo, "hint")
    repo.write({".autogpt/skills/hint/SKILL.md": skill("hint", HINT + " Always.")})
    assert states(repo) == {"hint": "candidate"}
    assert "autogpt validate hint" in repo.cli("skills", "promote", "hint", status=1)


def test_a_broken_edit_holds_up_only_its_own_skill(repo):
    promoted(repo, "rule", kind="policy", place="claude")
    prove(repo, "hint")
    repo.write({".autogpt/skills/hint/SKILL.md": "Oops."})
    (repo.path / "CLAUDE.md").write_text("@AGENTS.md\n\n" + (repo.path / "CLAUDE.md").read_text())
    assert "front matter" in repo.cli("skills", "promote", "hint", status=1)
    repo.cli("skills", "rollback", "rule")
    assert (repo.path / "CLAUDE.md").read_text() == "@AGENTS.md\n"


@pytest.mark.parametrize("target", ["-promoted-", "hint/SKILL.md", "hint/notes.md"])
@pytest.mark.parametrize("fault", ["raise OSError(28, 'No space left')", "os._exit(9)"])
def test_a_promotion_that_is_cut_off_is_undone(repo, fault, target):
    prove(repo, "hint", files={"notes.md": "More."})
    before = users_files(repo)
    code = f"""\
import os, sys
from pytest_autogpt.cli import main
def watch(event, args):
    if event == "os.rename" and {target!r} in str(args[1]): {fault}
sys.addaudithook(watch)
main()
"""
    assert repo.start("-c", code, "skills", "promote", "hint").wait() in (1, 9)
    assert "nothing to roll back" in repo.cli("skills", "rollback", status=1)
    assert users_files(repo) == before
    assert list(repo.path.rglob("*.part")) == []
    assert "Promoted hint" in repo.cli("skills", "promote", "hint")


def test_histories_of_two_branches_merge_and_are_only_added_to(repo):
    repo.cli("init")
    for branch in ("", "left", "right"):
        if branch:
            repo.git("checkout", "--quiet", "-b", branch, "main")
            promoted(repo, branch, f"From the {branch}.")
        repo.git("add", "--all")
        repo.git("commit", "--quiet", "--message", "Skills")
    repo.git("merge", "--quiet", "--no-edit", "left")
    assert states(repo) == {"left": "production", "right": "production"}
    repo.cli("skills", "rollback", "left")
    assert {line[:2] for line in repo.git("status", "--porcelain", ".autogpt").splitlines()} == {"??"}


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 3}, "newer version"), ({"files": {"SKILL.md": "x"}}, "was edited"), ({"event": "?"}, "damaged")],
)
def test_a_history_that_cannot_be_trusted_is_named(repo, change, message):
    prove(repo, "hint")
    file = next(repo.path.glob(".autogpt/history/*added*"))
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    assert message in repo.cli("skills", "list", status=1)


def test_the_projects_own_skills_are_listed_and_left_alone(repo):
    own = {".claude/skills/sums/SKILL.md": skill("sums"), ".agents/skills": Path("../.claude/skills")}
    repo.write(own | {"pkg/.claude/skills/bare/SKILL.md": "No front matter."})
    promoted(repo, "hint", place="claude")
    rows = {name: (row["state"], row["own"], row["effect"]) for name, row in listed(repo).items()}
    assert rows == {
        "sums": ("production", True, None),
        "bare": ("production", True, None),
        "hint": ("production", False, 0.25),
    }
    assert HINT in repo.cli("skills", "show", "sums")
    for command in ("deprecate", "rollback"):
        assert "Delete it yourself" in repo.cli("skills", command, "sums", status=1)
    assert "tests that by taking it out" in repo.cli("skills", "add", ".claude/skills/sums", status=1)
