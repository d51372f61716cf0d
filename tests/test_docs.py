"""The manual stays in step with the product."""

import re
from dataclasses import fields
from pathlib import Path

import click
import pytest

from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.comparison import Comparison
from pytest_autogpt.analysis.measures import Rate, Ratio
from pytest_autogpt.analysis.trend import Change, Point
from pytest_autogpt.cli import autogpt
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.config import Bench, Builtin, Evolve, Variant
from pytest_autogpt.core.options import OPTIONS, PREFIX
from pytest_autogpt.evolution.report import Measurement, SkillRow
from pytest_autogpt.reports.audit import Audit, PartRow
from pytest_autogpt.reports.mistakes import Mistake
from pytest_autogpt.reports.plan import AnswerPrice, Quote
from pytest_autogpt.reports.recommendation import LeadRow, Recommendation
from pytest_autogpt.reports.report import Report
from pytest_autogpt.reports.tasks import Row
from pytest_autogpt.reports.trend import Trend
from pytest_autogpt.reports.variants import SetUp, VariantRow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(group, prefix):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}"
            flags = (each.opts[0] for each in command.params if isinstance(each, click.Option) and not each.hidden)
            yield from (flag for flag in flags if flag != "--repo" and flag[2:] not in OPTIONS)


def test_reference_has_every_option_command_and_key():
    text = (ROOT / "docs/reference.md").read_text()
    keys = [
        field.name
        for record in (
            Bench,
            Builtin,
            Evolve,
            Check,
            Report,
            Recommendation,
            LeadRow,
            Quote,
            AnswerPrice,
            VariantRow,
            SetUp,
            Mistake,
            Trend,
            Point,
            Change,
            CheckUse,
            Rate,
            Ratio,
            Comparison,
            Row,
            SkillRow,
            Variant,
            Audit,
            PartRow,
            Measurement,
        )
        for field in fields(record)
    ]
    names = [*(PREFIX + name for name in OPTIONS), *commands(autogpt, "autogpt"), *keys]
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_are_real(page):
    text = page.read_text()
    assert [
        link for link in re.findall(r"\]\(([^)#]+)", text) if "//" not in link and not (page.parent / link).exists()
    ] == []
    assert set(re.findall(rf"{PREFIX}([a-z-]+)", text)) <= set(OPTIONS)
