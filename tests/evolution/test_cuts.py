from pathlib import Path

import pytest

from pytest_autogpt.agents.files.promoted import without_promotions
from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.git import Git
from pytest_autogpt.evolution import agent_files, lifecycle
from pytest_autogpt.evolution.skills import placement
from pytest_autogpt.evolution.skills.library import Library

from support.proofs import prove
from support.repo import Repo

TEXT = "# Notes\n\n## Style\n\nUse tabs, and never ever use spaces.\n\n## Testing\n\nRun every test (.*) three times.\n"


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path)
    repo.start_shop()
    return repo


def move(repo, action, name):
    with lifecycle.open_for_changes(repo.path) as library:
        return getattr(lifecycle, action)(Git(repo.path), library, name)


def cut(repo, name, part, body=""):
    prove(repo, name, body, kind=f'cut\n  part: "{part}"')
    move(repo, "promote", name)


@pytest.mark.parametrize(
    "saved", [TEXT.encode(), b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(), TEXT.strip().encode()]
)
@pytest.mark.parametrize("part", ["AGENTS.md#Style", "AGENTS.md#Testing", "AGENTS.md"])
def test_a_cut_is_undone_to_the_byte_whatever_was_promoted_around_it(repo, saved, part):
    repo.write({"AGENTS.md": saved, "CLAUDE.md": Path("AGENTS.md")})
    own = placement.users_own(agent_files.standing(Git(repo.path), Library(repo.path)), [])
    prove(repo, "rule", kind="policy")
    move(repo, "promote", "rule")
    cut(repo, "short", part, "Be brief.")
    text = (repo.path / "CLAUDE.md").read_text("utf-8-sig")
    assert ("tabs" in text) == part.endswith("Testing")
    assert ("three times" in text) == part.endswith("Style")
    assert "Be brief." in text
    assert "Flags must" in text

    library = Library(repo.path)
    assert placement.users_own(agent_files.standing(Git(repo.path), library), list(library.skills())) == own
    assert without_promotions(text, repo.path).strip() == TEXT.strip()
    move(repo, "rollback", "rule")
    move(repo, "rollback", "short")
    assert (repo.path / "AGENTS.md").read_bytes() == saved
    assert (repo.path / "CLAUDE.md").is_symlink() is True


@pytest.mark.parametrize(
    ("part", "body", "message"),
    [
        ("AGENTS.md#Nothing", "", "no section `Nothing`"),
        ("README.md", "", "no file of instructions"),
        (".claude/settings.json", "", "no file of instructions"),
        ("AGENTS.md#Style", "word " * 20, "no shorter"),
        ("AGENTS.md#Tests", "", "no text of the project's own"),
    ],
)
def test_a_cut_needs_a_part_to_shorten(repo, part, body, message):
    repo.write({"AGENTS.md": TEXT, ".claude/settings.json": "{}"})
    cut(repo, "first", "AGENTS.md#Testing", "## Tests\nOnce.")
    with pytest.raises(SkillError, match=message):
        cut(repo, "second", part, body)


def test_a_cut_is_not_applied_to_other_words(repo):
    repo.write({"AGENTS.md": TEXT})
    prove(repo, "short", "", kind="cut\n  part: AGENTS.md#Style")
    repo.write({"AGENTS.md": TEXT.replace("tabs", "blanks")})
    library = Library(repo.path)
    with pytest.raises(SkillError, match="does not have the text"):
        placement.install(agent_files.standing(Git(repo.path), library), next(library.skills()), "agents")


def test_a_cut_touches_only_its_own_file_and_is_undone_when_that_is_no_longer_imported(repo):
    mixed = TEXT.encode() + b"\r\n## Windows\r\n"
    repo.write({"AGENTS.md": "@docs/style.md\n", "docs/style.md": mixed, "GEMINI.md": TEXT})
    cut(repo, "short", "docs/style.md#Style")
    assert (repo.path / "GEMINI.md").read_text() == TEXT
    assert "tabs" not in (repo.path / "docs/style.md").read_text()
    repo.write({"AGENTS.md": "Nothing."})
    move(repo, "rollback", "short")
    assert (repo.path / "docs/style.md").read_bytes() == mixed
