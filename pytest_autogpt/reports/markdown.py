"""A report for a job summary or a pull-request comment."""

import re
from collections.abc import Iterator, Mapping

from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.text import count, printable
from pytest_autogpt.reports import rules, tables
from pytest_autogpt.reports.add_ons import add_on_table
from pytest_autogpt.reports.mistakes import MOST_ON_FIRST_SCREEN
from pytest_autogpt.reports.report import Report

HEADING = "### Agent benchmark"
MOST_TASKS = 50
"""The most tasks that the report lists, because a comment on GitHub holds only 65,536 characters."""

_SPECIAL_CHARACTER = re.compile(r"[\\`*_\[\]<>|&$~@]")
_ESCAPED_CODE_SPAN = re.compile(r"&#96;(.+?)&#96;")
_BACKTICKS = re.compile("`+")


def render_markdown(report: Report, selection: Selection, tasks: Mapping[str, Task]) -> Iterator[str]:
    yield from (HEADING, "")
    answer = report.recommendation
    yield from (f"**{prose(answer.text)}** {prose(answer.advice)}".strip(), "")
    if answer.leads:
        yield from markdown_table(tables.answer(report))
    else:
        yield from markdown_table(tables.plain(report.variants))
    for variant in report.variants:
        yield f"- {_code(variant.name)}: {prose(str(variant.setup))}"
    yield ""
    if summary := rules.sum_up(report.rules):
        yield from (summary, "")
    if report.rules.measured:
        yield from markdown_table(rules.table(report.rules.measured), is_text=True)
    if mistakes := report.chosen.mistakes[:MOST_ON_FIRST_SCREEN]:
        yield from (f"What {_code(report.chosen.name)} gets wrong most often:", "")
        for mistake in mistakes:
            yield f"- **{count(mistake.trials, 'trial')}.** {escaped(mistake.text)} {prose(mistake.advice)}"
        yield ""
    for warning in report.warnings:
        yield from (f"> {prose(warning)}", "")
    yield from ("<details><summary>Every measure, with intervals, errors and checks</summary>", "")
    yield from _evidence(report)
    yield "</details>"
    yield from _disagreements(selection, tasks)


def _disagreements(selection: Selection, tasks: Mapping[str, Task]) -> Iterator[str]:
    """Yield the table of the newest tasks on which the variants' pass rates differ."""
    shown = [outcomes for outcomes in selection.shown if outcomes.scored]
    disputed = []
    for task_id in selection.common:
        rates = {outcomes.rate(task_id) for outcomes in shown}
        if len(rates) > 1:
            disputed.append(task_id)
    if not disputed:
        return
    disputed.sort(key=lambda task_id: (tasks[task_id].date, task_id), reverse=True)
    yield from ("", f"<details><summary>{count(len(disputed), 'task')} on which they disagree</summary>", "")
    yield _row(["task", *(escaped(outcomes.name) for outcomes in shown)])
    yield _row(["---"] + ["---:"] * len(shown))
    for task_id in disputed[:MOST_TASKS]:
        title = _code(tasks[task_id].title[:200])
        tallies = [outcomes.tally(task_id) for outcomes in shown]
        yield _row([f"{task_id} {title}", *tallies])
    yield from ("", "</details>")


def _evidence(report: Report) -> Iterator[str]:
    if report.unflagged:
        yield from (prose(report.unflagged.text), "")
    for comparison in report.comparisons:
        if report.objective == "tests":
            yield from (f"**{comparison.verdict.capitalize()}.** {escaped(comparison.summary)}", "")
        yield from markdown_table(tables.measures(comparison, report))
        for note in tables.measure_notes(comparison):
            yield from (prose(note), "")
    if report.recommendation.leads:
        yield from markdown_table(tables.plain(report.variants))
    yield from markdown_table(tables.details(report.variants))
    if report.checks:
        yield from markdown_table(tables.checks(report))
    if report.add_ons:
        yield from markdown_table(add_on_table(report.add_ons))
    if report.sources:
        yield from markdown_table(tables.sources(report))


def markdown_table(rows: tables.Rows, *, is_text: bool = False) -> Iterator[str]:
    head, *body = rows
    alignment = "---" if is_text else "---:"
    yield _row([escaped(cell) for cell in head])
    yield _row(["---"] + [alignment] * (len(head) - 1))
    for row in body:
        yield _row([escaped(cell) for cell in row])
    yield ""


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def escaped(text: str) -> str:
    """Escape Markdown's special characters. Two dollar signs would start a formula, and an @ would notify someone."""
    line = " ".join(printable(text).split())
    return _SPECIAL_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", line)


def prose(text: str) -> str:
    """Return one of our own sentences, with what it has in backticks as code."""
    return _ESCAPED_CODE_SPAN.sub(r"<code>\1</code>", escaped(text))


def _code(text: str) -> str:
    """Wrap `text` in an HTML code element, inside which code hosts such as GitHub make no links or mentions."""
    return f"<code>{escaped(text)}</code>"


def fenced(text: str) -> list[str]:
    """Return `text` as a code block, inside a fence that it cannot close."""
    longest_run = max(map(len, _BACKTICKS.findall(text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return [fence, printable(text).rstrip(), fence, ""]
