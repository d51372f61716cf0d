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

    shown = [each for each in selection.shown if each.scored]
    split = [name for name in selection.common if len({each.rate(name) for each in shown}) > 1]
    if split:
        yield from ("", f"<details><summary>{count(len(split), 'task')} on which they disagree</summary>", "")
        yield from (_row(["task", *(escaped(each.name) for each in shown)]), _row(["---"] + ["---:"] * len(shown)))
        for name in sorted(split, key=lambda name: tasks[name].date, reverse=True)[:MOST_TASKS]:
            yield _row([f"{name} {_code(tasks[name].title[:200])}", *(each.tally(name) for each in shown)])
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
    head, *body = (_row(list(map(escaped, row))) for row in rows)
    yield from (head, _row(["---"] + ["---" if is_text else "---:"] * (len(rows[0]) - 1)), *body, "")


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def escaped(text: str) -> str:
    """Escape Markdown's special characters. Two dollar signs would start a formula, and an @ would notify someone."""
    return re.sub(r"[\\`*_\[\]<>|&$~@]", lambda found: f"&#{ord(found[0])};", " ".join(printable(text).split()))


def prose(text: str) -> str:
    """Return one of our own sentences, with what it has in backticks as code."""
    return re.sub(r"&#96;(.+?)&#96;", r"<code>\1</code>", escaped(text))


def _code(text: str) -> str:
    """Wrap `text` in an HTML code element, inside which code hosts such as GitHub make no links or mentions."""
    return f"<code>{escaped(text)}</code>"


def fenced(text: str) -> list[str]:
    """Return `text` as a code block, inside a fence that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return [fence, printable(text).rstrip(), fence, ""]
