"""A report as one HTML file that needs nothing else."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import jinja2

from pytest_autogpt.agents.transcripts import readable
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core import text
from pytest_autogpt.core.records import Task, Trial, Verification
from pytest_autogpt.reports import show, tables
from pytest_autogpt.reports.html.charts import scatter
from pytest_autogpt.reports.measures import MEANINGS
from pytest_autogpt.reports.report import Report
from pytest_autogpt.store import Store

PAGE_TEXT = 20_000_000
"""The characters of diffs and output that a page holds in all, shared out between its trials."""
LONGEST_TEXT = 40_000

REASONS = {
    "solved": "solved",
    "tests_failed": "tests failed",
    "regression": "broke other tests",
    "no_change": "changed nothing",
    "timeout": "timed out",
    "agent_unavailable": "agent unavailable",
    "harness": "harness error",
}
_HERE = Path(__file__).parent


def render_html(
    report: Report,
    selection: Selection,
    store: Store,
    *,
    project: str,
    skills: Sequence[object],
    changes: Sequence[object],
    tasks: list[Task],
    verifications: Mapping[str, Verification],
    fixes: Mapping[str, str],
) -> str:
    shown = selection.shown
    room = min(LONGEST_TEXT, PAGE_TEXT // (4 * sum(len(each.trials) for each in shown) + 2 * len(tasks) + 1))
    details = {
        task.id: {
            "prompt": _cut(task.prompt, room),
            "targets": _cut("\n".join(verifications.get(task.id, Verification()).fail_to_pass), room // 8),
            "fix": _cut(fixes.get(task.id, ""), room),
            "trials": [_detail(trial, store, room) for each in shown for trial in each.of(task.id)],
        }
        for task in tasks
    }
    script = (_HERE / "report.js").read_text("utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(text, name) for name in ("count", "percent", "points", "printable")}
    return environment.get_template("report.html").render(
        project=project,
        today=date.today(),
        report=report,
        shown=shown,
        common=selection.common,
        tasks=tasks,
        disagreements={
            task.id for task in tasks if len({_standing(e, task.id) for e in shown if task.id in e.scored}) > 1
        },
        refused=_refused,
        figures=[
            plain + more[1:]
            for plain, more in zip(tables.plain(report.variants), tables.details(report.variants), strict=True)
        ],
        measures=[(each, tables.measures(each, report), tables.measure_notes(each)) for each in report.comparisons],
        meanings=MEANINGS,
        checks=tables.checks(report),
        scatter=scatter(report.variants),
        reasons=REASONS,
        breakdown=[_breakdown(each, selection.common) for each in shown],
        details=details,
        skills=skills,
        changes=changes,
        style=(_HERE / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _refused(outcomes: Outcomes, task: str) -> int:
    """Return how many of a task's trials are solved and fail a check."""
    return sum(trial.passed and bool(trial.checks_failed) for trial in outcomes.scored[task])


def _standing(outcomes: Outcomes, task: str) -> tuple[float, float]:
    return outcomes.rate(task), _refused(outcomes, task) / len(outcomes.scored[task])


def _detail(trial: Trial, store: Store, room: int) -> dict[str, object]:
    assert trial.verdict
    files = store.files(trial)
    return {
        "name": show.label_of(trial),
        "reason": trial.verdict.reason,
        "label": REASONS[trial.verdict.reason],
        "facts": text.printable(" · ".join(f"{label} {value}" for label, value in show.facts_of(trial).items())),
        "why": _cut(show.why_it_failed(trial), room),
        "checks": _cut(show.checks_of(trial), room),
        "failedCheck": bool(trial.checks_failed),
        "patch": _cut(show.read_text(files.patch), room) if trial.run or trial.starts else "",
        "transcript": _cut(readable(show.read_text(files.transcript)), room) if trial.run or trial.starts else "",
    }


def _breakdown(outcomes: Outcomes, common: set[str]) -> dict[str, object]:
    """Of the trials behind its pass rate, and its errors."""
    trials = [trial for task in common for trial in outcomes.scored.get(task, [])]
    trials += [trial for errored in outcomes.errored.values() for trial in errored]
    return {
        "name": outcomes.name,
        "reasons": Counter(trial.verdict.reason for trial in trials if trial.verdict),
        "flags": Counter(flag for trial in trials if not trial.passed for flag in trial.flags).most_common(),
    }


def _cut(content: str, room: int) -> str:
    more = "\n... cut here; `autogpt bench show` has the rest" if len(content) > room else ""
    return text.printable(content[:room]) + more
