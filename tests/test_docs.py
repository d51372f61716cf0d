"""The manual stays in step with the product."""

import re
from dataclasses import fields
from pathlib import Path

import click
import pytest

import pytest_autogpt
from pytest_autogpt.cli import autogpt
from pytest_autogpt.config import Bench, Builtin, Evolve
from pytest_autogpt.options import OPTIONS, PREFIX
from pytest_autogpt.plugin import hookspecs
from pytest_autogpt.reports.comparison import Comparison
from pytest_autogpt.reports.scores import Score
from pytest_autogpt.reports.skills import Measurement, SkillRow
from pytest_autogpt.reports.tasks import Row

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(group, prefix):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from commands(command, f"{prefix} {name}") if isinstance(command, click.Group) else [f"{prefix} {name}"]


def test_reference_has_every_option_command_and_key():
    text = (ROOT / "docs/reference.md").read_text()
    keys = [
        field.name
        for record in (Bench, Builtin, Evolve, Score, Comparison, Row, SkillRow, Measurement)
        for field in fields(record)
    ]
    names = [*(PREFIX + name for name in OPTIONS), *commands(autogpt, "autogpt"), *keys]
    assert [name for name in names if f"`{name}`" not in text] == []


def test_every_public_name_and_hook_exists_and_is_documented():
    text = (ROOT / "docs/extending.md").read_text()
    assert all(getattr(pytest_autogpt, name) for name in pytest_autogpt.__all__)
    hooks = [name for name in vars(hookspecs) if name.startswith("pytest_")]
    assert [name for name in [*pytest_autogpt.__all__, *hooks] if f"`{name}" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_are_real(page):
    text = page.read_text()
    assert [
        link for link in re.findall(r"\]\(([^)#]+)", text) if "//" not in link and not (page.parent / link).exists()
    ] == []
    assert set(re.findall(rf"{PREFIX}([a-z-]+)", text)) <= set(OPTIONS)
