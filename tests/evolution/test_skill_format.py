from pathlib import Path

import pytest

from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.evolution.skills.format import departures, read_skill
from pytest_autogpt.evolution.skills.library import Library

from support.school import add, skill

GOOD = skill("good")


def read(repo, content, folder="good", **others):
    files = {"SKILL.md": content, **others}
    repo.write({f"{folder}/{name}": file for name, file in files.items()})
    return read_skill(repo.path / folder)


def test_line_ends_and_a_byte_order_mark_make_no_other_skill(repo):
    assert read(repo, "\ufeff" + GOOD.replace("\n", "\r\n")) == read(repo, GOOD)


def test_values_stay_text(repo):
    parsed = read(repo, "---\nname: 123\ndescription: yes\nmetadata:\n  evidence: 12e4567890\n---\nBody", folder="123")
    assert parsed.kind == "skill"
    assert parsed.description == "yes"
    assert parsed.front_matter["metadata"] == {"evidence": "12e4567890"}


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (skill("good", description="Use when: always"), "not valid YAML"),
        (skill("good", extra="argument-hint: [file] [line]\n"), "not valid YAML"),
        (skill("good", description="''"), "no `description`"),
        (GOOD.replace("name: good\n", ""), "no `name`"),
        (skill("good", description="x" * 1025), "at most 1024"),
        (skill("Good Skill"), "goes by `good`"),
        (skill("good", extra="argument-hint: x\n"), "no `argument-hint`"),
        (skill("good", extra="allowed-tools: [Read, Grep]\n"), "`allowed-tools` be text"),
        (skill("good", kind="[a, b]"), "no lists"),
        (skill("good", kind="rule"), "taken as a skill"),
        (skill("good", ""), "no instructions"),
        (skill("good", "line\n" * 500), "over 500 lines"),
        (skill("good", "x" * 1_100_000), "1.1 MB"),
        (skill("good", "x" * 2001, kind="policy"), "over 2,000 characters"),
        (skill("good", "Do \u202ethis"), "hidden character"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_what_an_agent_would_load_is_taken_with_a_warning(repo, content, warning):
    assert list(departures(read(repo, GOOD))) == []
    parsed = read(repo, content)
    assert parsed.name == "good"
    assert parsed.text == content
    assert parsed.body in parsed.visible
    assert warning in " ".join(departures(parsed))


def test_a_skill_with_binary_files_is_kept_whole(repo):
    repo.start_shop()
    font = bytes(range(256))
    repo.write({"my fonts/SKILL.md": skill("fonts", extra="model: any\n"), "my fonts/a.ttf": font})
    assert "Warning: The Agent Skills format has no `model`" in repo.cli("skills", "add", "my fonts")
    assert Library(repo.path).entry("fonts").latest.skill.files["a.ttf"].data == font


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Just text.", "must start with front matter"),
        ("---\n- a list\n---\nBody", "key: value"),
        ("---\nname: good\n\t{\n---\nBody", "not valid YAML"),
        (skill("../good"), "name '../good' is not valid"),
        (skill("good", "", description="''"), "no instructions"),
        (skill("good", "", kind="policy"), "needs instructions"),
        (skill("good", kind="cut"), "needs `metadata.part`"),
        (skill("good", "<!-- autogpt:end good -->", kind="policy"), "marker"),
        (GOOD.encode("utf-16"), "not UTF-8"),
        (GOOD.encode("utf-16-le"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_malformed_skills_are_refused(repo, content, message):
    with pytest.raises(SkillError, match=message):
        read(repo, content)


def test_a_link_out_of_the_folder_is_not_followed(repo):
    repo.write({"secret": "x"})
    with pytest.raises(SkillError, match="is a link"):
        read(repo, GOOD, notes=Path("../secret"))


def test_add_refuses_duplicates(repo):
    repo.start_shop()
    add(repo, "first")
    repo.write({"second/SKILL.md": skill("second", description="Other words.")})
    assert "duplicate of `first`" in repo.cli("skills", "add", "second", status=1)
    assert "has just this text" in repo.cli("skills", "add", "drafts/first/SKILL.md", status=1)
    assert "There are: first" in repo.cli("skills", "show", "second", status=1)
