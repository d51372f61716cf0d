import itertools
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.discovery import discover
from pytest_autogpt.agents.files.loading import seen_by
from pytest_autogpt.agents.files.parts import parts_of, trim
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.config import Config

from support.agent_files import MARKED, marks_in
from support.trees import texts_of, tree_of

CLAUDE = agent_named("claude", Config())
GUIDE = """\
---
title: x
---
# Guide

Intro.

## Style

```sh
# no heading
```

### Detail

> # Quoted

Tests
-----

    # indented

## Style

<!--
# commented
-->
Again.
"""


def current(texts):
    project = tree_of(texts)
    return AgentFiles(mode="current", current=discover(project)), project


def part_names(texts):
    return [part.name for part in parts_of(CLAUDE, *current(texts))]


@pytest.mark.parametrize(
    "saved",
    [GUIDE, "\ufeff" + GUIDE, GUIDE.replace("\n", "\r\n"), GUIDE.replace("\n", "  \n").rstrip()],
)
def test_sections_are_those_of_markdown_however_the_file_was_saved(saved):
    assert part_names({"CLAUDE.md": saved}) == [
        f"CLAUDE.md#{title}" for title in ("(top)", "Style", "Tests", "Style (2)")
    ]
    files, project = current({"CLAUDE.md": saved})
    left = replace(files, without=("CLAUDE.md#Style",)).given(project)["CLAUDE.md"].text
    assert left == re.sub(r"(?s)## Style.*?(?=Tests)", "", saved.removeprefix("\ufeff"), count=1)


def test_any_heading_can_be_left_out():
    files, project = current({"CLAUDE.md": GUIDE})
    left = replace(files, without=("CLAUDE.md#Detail",)).given(project)["CLAUDE.md"].text
    assert "no heading" in left
    assert "Quoted" not in left
    assert "indented" in left


def test_what_is_not_loaded_or_has_no_words_is_no_part():
    texts = {
        "CLAUDE.md": "# Rules\n\n## A\n\n@a.md\n",
        "a.md": "a",
        "AGENTS.md": "x",
        ".claude/settings.json": "{}",
    }
    assert part_names(texts) == ["a.md"]


def test_a_long_import_is_divided_and_a_link_is_named_by_its_target():
    long = "".join(f"## {title}\n" + "Words.\n" * 40 for title in "AB")
    texts = {"CLAUDE.md": Path("AGENTS.md"), "AGENTS.md": "Rules. @long.md", "long.md": long}
    assert part_names(texts) == ["AGENTS.md", "long.md#A", "long.md#B"]


def test_a_skill_costs_the_tokens_of_its_description():
    skill = "---\nname: s\ndescription: Twelve letters\n---\n" + "Body. " * 1000
    [part] = parts_of(CLAUDE, *current({".claude/skills/s/SKILL.md": skill, ".claude/skills/s/run.py": "x"}))
    assert part.name == ".claude/skills/s"
    assert part.kind == "skill"
    assert part.tokens == 11


def halves():
    """Yield some ways to cut MARKED: the names of the parts that go, and the marks that stay."""
    parts = parts_of(CLAUDE, *current(MARKED))
    all_marks = sorted(mark for part in parts for mark in marks_in(part.text))
    assert all_marks == [f"mark{number}" for number in range(1, 10)]
    choices = []
    for size in (0, 1, 8, 9):
        choices += itertools.combinations(parts, size)
    rng = random.Random(0)
    for _ in range(30):
        choices.append(rng.sample(parts, rng.randrange(2, 8)))
    for kept in choices:
        cut = tuple(part.name for part in parts if part not in kept)
        yield cut, {mark for part in kept for mark in marks_in(part.text)}


def loaded_marks(files, project):
    snapshot = files.applied_to(project)
    return marks_in(str(texts_of(seen_by(CLAUDE, AgentFiles(), snapshot))))


def test_any_parts_can_be_left_out_and_all_the_others_stay():
    files, project = current(MARKED)
    for cut, marks in halves():
        assert loaded_marks(replace(files, parts_left_out=cut), project) == marks, cut


def test_the_trimmed_overlay_gives_just_the_kept_parts():
    files, project = current(MARKED)
    for cut, marks in halves():
        overlay, without = trim(files, cut)
        assert loaded_marks(replace(files, overlay=overlay, without=tuple(without)), project) == marks, cut


@pytest.mark.parametrize(
    "texts",
    [
        {"CLAUDE.md": "## A\nmark1 @Makefile\n## B\nmark2", "Makefile": "mark3"},
        {"c#/CLAUDE.md": "## C#\nmark1\n## a/b.md\nmark2", "c#/.claude/rules/a.md": "mark3"},
        {
            "CLAUDE.md": "mark1 @a\\_b.md and _@c.md_",
            "a_b.md": "mark2",
            "c.md": "mark3",
            "README.md": "a_b.md c.md",
        },
        {"CLAUDE.md": "## E\nmark1\n## E\nmark2\n## E (2)\nmark3"},
        {"CLAUDE.md": "---\n## A\nmark1\n\n---\n## mark2\n## B\nmark3"},
    ],
    ids=["no dot", "# in names", "escaped", "like titles", "rules and a bare heading"],
)
def test_each_part_of_odd_files_goes_alone(texts):
    files, project = current(texts)
    parts = parts_of(CLAUDE, files, project)
    assert len(parts) == 3
    for part in parts:
        left = loaded_marks(replace(files, parts_left_out=(part.name,)), project)
        assert marks_in(part.text)
        assert left == {"mark1", "mark2", "mark3"} - marks_in(part.text)


def test_a_file_of_thousands_of_like_sections_is_divided_and_cut():
    sections = [f"## Rule\n\nDo {number}.\n\n### Why\n\nBecause.\n\n" for number in range(2000)]
    files, project = current({"CLAUDE.md": "".join(sections)})
    parts = parts_of(CLAUDE, files, project)
    assert [part.text for part in parts] == sections
    assert parts[-1].name == "CLAUDE.md#Rule (2000)"
    overlay, without = trim(files, [part.name for part in parts[1::2]])
    assert texts_of(overlay) == {"CLAUDE.md": "".join(sections[::2])}
    assert without == []
