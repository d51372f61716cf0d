from pathlib import Path

import pytest

from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.evolution.skills.format import read_skill

from support.school import add, skill

GOOD = skill("good")


def read(repo, content, folder="good", **others):
    repo.write({f"{folder}/{name}": each for name, each in {"SKILL.md": content, **others}.items()})
    return read_skill(repo.path / folder)


def test_line_ends_and_a_byte_order_mark_make_no_other_skill(repo):
    assert read(repo, "\ufeff" + GOOD.replace("\n", "\r\n")) == read(repo, GOOD)


def test_values_stay_text(repo):
    found = read(repo, "---\nname: 123\ndescription: yes\nmetadata:\n  evidence: 12e4567890\n---\nBody", folder="123")
    assert (found.kind, found.description, found.front_matter["metadata"]) == (
        "skill",
        "yes",
        {"evidence": "12e4567890"},
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Just text.", "must start with front matter"),
        ("---\n- a list\n---\nBody", "key: value"),
        (skill("good", description="Use when: always"), "not valid YAML"),
        (skill("good", description="''"), "no `description`"),
        (skill("good", description="x" * 1025), "at most 1024"),
        (skill("../good"), "name '../good' is not valid"),
        (skill("Good--one"), "is not valid"),
        (skill("other"), "not that of its folder"),
        (skill("good", extra="hooks: x\n"), "`hooks` is not a key"),
        (skill("good", kind="[a, b]"), "no lists"),
        (skill("good", kind="rule"), "Use skill, convention or policy"),
        (skill("good", ""), "no instructions"),
        (skill("good", "line\n" * 500), "over 500 lines"),
        (skill("good", "x" * 300_000), "too large"),
        (skill("good", "x" * 2001, kind="policy"), "too long for a policy"),
        (skill("good", "<!-- autogpt:end good -->", kind="policy"), "marker"),
        (skill("good", "Do \u202ethis"), "hidden character"),
        (GOOD.encode("utf-16"), "not UTF-8"),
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
