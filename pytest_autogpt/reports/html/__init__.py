"""A comparison or an audit as one HTML file that needs nothing else."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.measures import AMOUNTS, Measure
from pytest_autogpt.analysis.mistakes import cases_by_kind
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core import text
from pytest_autogpt.core.config import Config
from pytest_autogpt.reports import audit as audits
from pytest_autogpt.reports import measures as words
from pytest_autogpt.reports import rules, tables
from pytest_autogpt.reports import trend as trends
from pytest_autogpt.reports.add_ons import add_on_table
from pytest_autogpt.reports.html.charts import Axis, Growth, growth, scatter
from pytest_autogpt.reports.html.diffs import cut, fit_diff
from pytest_autogpt.reports.html.tasks import TaskGrid
from pytest_autogpt.reports.html.trend_charts import charts_of, marks_of
from pytest_autogpt.reports.mistakes import HOW_TO_TRY
from pytest_autogpt.reports.pairs import compare_pairs, describe_pair, files_diff
from pytest_autogpt.reports.report import Report
from pytest_autogpt.store.store import Store

_HERE = Path(__file__).parent
_CODE_SPAN = re.compile("`(.+?)`")


def render_comparison(
    report: Report,
    selection: Selection,
    store: Store,
    config: Config,
    grid: TaskGrid,
    *,
    project: str,
    skills: Sequence[object],
    changes: Sequence[object],
) -> str:
    contest = Contest(selection, config)
    pairs = compare_pairs(contest)
    files = {name: store.agent_files(history[-1]) for name, history in selection.histories.items()}
    baselines = set(pairs)
    if selection.shown:
        baselines.add(selection.shown[0].name)
    diffs = {name: _diffs_against(name, files) for name in files if name in baselines}
    comparisons = [measures for against in pairs.values() for measures in against.values()]
    return _render(
        "comparison.html",
        grid,
        project=project,
        report=report,
        pairs=pairs,
        describe_pair=describe_pair,
        axes=_axes(comparisons),
        files=files,
        diffs=diffs,
        set_ups={variant.name: variant.setup for variant in report.variants},
        growth=_growth(report, contest),
        cases={figures.name: cases_by_kind(figures.outcomes, contest.scope) for figures in contest.figures},
        how_to_try=HOW_TO_TRY,
        tables=tables,
        rules=rules,
        add_on_table=add_on_table,
        scatter=scatter(report.variants),
        skills=skills,
        changes=changes,
    )


def _diffs_against(baseline: str, files: Mapping[str, Mapping[str, str] | None]) -> dict[str, str]:
    """Return how each other variant's agent files differ from the baseline's, where both are stored."""
    old = files[baseline]
    if old is None:
        return {}
    diffs = {}
    for name, new in files.items():
        if name != baseline and new is not None:
            diffs[name] = fit_diff("\n".join(files_diff(old, new)))
    return diffs


def _growth(report: Report, contest: Contest) -> Growth | None:
    """Return the chart of the lead that is furthest from its proof, since the answer stands or falls with that."""
    answer = report.recommendation
    leads = [lead for lead in answer.leads if lead.decided_by]
    lead = min(leads, key=lambda lead: lead.evidence / (lead.evidence_needed or 1), default=None)
    if not (answer.variant and lead and lead.decided_by and lead.evidence_needed):
        return None
    by_name = {figures.name: figures for figures in contest.figures}
    matchup = contest.matchup(by_name[lead.rival], by_name[answer.variant])
    return growth(lead.rival, lead.decided_by, matchup.evidence_by_task(lead.decided_by), lead.evidence_needed)


def _prose(sentence: str) -> Markup:
    """Return one of our own sentences as HTML, with what it has in backticks as code."""
    html = str(escape(text.printable(sentence)))
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", html))


def render_audit(audit: audits.Audit, parts: Sequence[Part], grid: TaskGrid, *, project: str) -> str:
    return _render(
        "audit.html",
        grid,
        project=project,
        audit=audit,
        audits=audits,
        texts={part.name: cut(part.text) for part in parts},
        axes=_axes(row.measures for row in audit.parts),
        diffs={},
    )


def render_trend_page(trend: trends.Trend, *, project: str) -> str:
    points = trend.points
    sentences = []
    marks = []
    if points:
        sentences = list(trends.describe_point(points, len(points) - 1))
        marks = marks_of(points)
    return _render(
        "trend.html",
        None,
        project=project,
        trend=trend,
        sentences=sentences,
        charts=charts_of(points),
        marks=marks,
        table=trends.table,
        verdicts=trends.VERDICTS,
    )


def _axes(comparisons: Iterable[Mapping[str, Measure]]) -> dict[bool, Axis]:
    """Return the scale for rates and the one for ratios, by whether it is for ratios."""
    measures = [measure for comparison in comparisons for measure in comparison.values()]
    return {of_ratios: Axis(measures, of_ratios=of_ratios) for of_ratios in (False, True)}


def _render(template: str, grid: TaskGrid | None, **values: object) -> str:
    script = (_HERE / "report.js").read_text("utf-8")
    script_hash = hashlib.sha256(script.encode()).digest()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    names = ("count", "dollars", "percent", "points", "printable", "seconds")
    environment.filters |= {name: getattr(text, name) for name in names}
    environment.filters["prose"] = _prose
    environment.globals |= {"words": words, "amounts": AMOUNTS}
    shown = grid.shown if grid else []
    return environment.get_template(template).render(
        **values,
        grid=grid,
        number={outcomes.name: position for position, outcomes in enumerate(shown, 1)},
        today=date.today(),
        style=(_HERE / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(script_hash).decode(),
    )
