"""A comparison or an audit as one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path

import jinja2

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.analysis.measures import AMOUNTS, Measure
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core import text
from pytest_autogpt.core.config import Config
from pytest_autogpt.reports import audit as audits
from pytest_autogpt.reports import measures as words
from pytest_autogpt.reports import tables
from pytest_autogpt.reports.html.charts import Axis, scatter
from pytest_autogpt.reports.html.tasks import TaskGrid, cut
from pytest_autogpt.reports.pairs import compare_pairs, describe_pair, files_diff
from pytest_autogpt.reports.report import Report
from pytest_autogpt.store.store import Store

_HERE = Path(__file__).parent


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
    pairs = compare_pairs(report, selection, config)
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
        spent={outcomes.name: _spent(outcomes) for outcomes in selection.shown},
        tables=tables,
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
            diffs[name] = cut("\n".join(files_diff(old, new)))
    return diffs


def _spent(outcomes: Outcomes) -> float:
    return sum(trial.run.cost_usd or 0 for trial in outcomes.trials if trial.run)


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


def _axes(comparisons: Iterable[Mapping[str, Measure]]) -> dict[bool, Axis]:
    """Return the scale for rates and the one for ratios, by whether it is for ratios."""
    measures = [measure for comparison in comparisons for measure in comparison.values()]
    return {of_ratios: Axis(measures, of_ratios=of_ratios) for of_ratios in (False, True)}


def _render(template: str, grid: TaskGrid, **values: object) -> str:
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
    environment.globals |= {"words": words, "amounts": AMOUNTS}
    return environment.get_template(template).render(
        **values,
        grid=grid,
        number={outcomes.name: position for position, outcomes in enumerate(grid.shown, 1)},
        today=date.today(),
        style=(_HERE / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(script_hash).decode(),
    )
