"""Reports as plain text."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from pytest_autogpt.analysis.outcomes import Score
from pytest_autogpt.core.records import Revision, Task, Trial
from pytest_autogpt.core.text import columns, count, printable
from pytest_autogpt.reports import rules, tables
from pytest_autogpt.reports.add_ons import add_on_table
from pytest_autogpt.reports.checks import describe_findings
from pytest_autogpt.reports.mistakes import describe_mistakes
from pytest_autogpt.reports.report import Report
from pytest_autogpt.reports.variants import VariantRow

MOST_FAILURES_SHOWN = 5
NAME_WIDTH = 20

_REASONS = {
    "no_change": "the agent changed nothing",
    "tests_failed": "the task's tests do not pass",
    "regression": "the task's tests pass, but others broke",
    "timeout": "the agent ran out of time",
    "agent_unavailable": "the agent could not work, so this is not scored and will be tried again",
    "harness": "the benchmark could not finish this trial, so it is not scored and will be tried again",
}
_OFFER_OF_A_PAGE = "--html FILE writes a page with each task and patch."
_REGRESSION_SCOPES = {"suite": "the whole suite", "related": "the related test files"}


def score_table(scores: Sequence[Score]) -> list[str]:
    return columns(tables.plain(scores), [NAME_WIDTH, 5, 6, 9, 8, 8])


def render_report(
    report: Report, *, is_verbose: bool = False, with_totals: bool = False, has_page: bool = False
) -> Iterator[str]:
    """Yield one screen: the answer, the measures that moved, and the next step. The rest follows if `is_verbose`."""
    answer = report.recommendation
    yield from wrapped(answer.text)
    yield ""
    if answer.leads:
        yield from columns(tables.answer(report), [NAME_WIDTH])
        yield ""
        named = (answer.variant, answer.leads[0].rival)
        yield from _set_ups([variant for variant in report.variants if is_verbose or variant.name in named])
        if with_totals and not is_verbose:
            yield from ("", *score_table(report.variants))
    else:
        yield from _set_ups(report.variants)
        yield ""
        yield from score_table(report.variants)
    yield ""
    if lines := list(rules.first_screen(report.rules)):
        yield from (*lines, "")
    variants = report.variants if is_verbose else [report.chosen]
    for variant in variants:
        if variant.mistakes:
            yield from (*describe_mistakes(variant.name, variant.mistakes, is_verbose=is_verbose), "")
    for paragraph in report.beside_the_answer:
        yield from wrapped(paragraph)
    if answer.advice:
        yield from wrapped(f"Next: {answer.advice}")
    cautions = [warning for warning in report.warnings if warning not in report.beside_the_answer]
    if is_verbose:
        yield from _evidence(report, cautions)
        return
    more = "every measure"
    if cautions:
        more += f" and {count(len(cautions), 'note')}"
    line = f"--verbose has {more}."
    if has_page:
        yield line
    elif answer.advice:
        yield f"{_OFFER_OF_A_PAGE} {line}"
    else:
        yield f"Next: {_OFFER_OF_A_PAGE} {line}"


def _set_ups(variants: Sequence[VariantRow]) -> Iterator[str]:
    width = max(len(variant.name) for variant in variants)
    for variant in variants:
        yield f"{variant.name:<{width}}  {variant.setup}"


def _evidence(report: Report, cautions: Sequence[str]) -> Iterator[str]:
    if report.unflagged:
        yield from wrapped(report.unflagged.text)
    for comparison in report.comparisons:
        yield ""
        yield from columns(tables.measures(comparison, report), [NAME_WIDTH])
        for note in tables.measure_notes(comparison):
            yield from wrapped(note)
        if report.objective == "tests":
            yield from wrapped(comparison.summary)
    if report.recommendation.leads:
        yield ""
        yield from score_table(report.variants)
    yield ""
    yield from columns(tables.details(report.variants), [NAME_WIDTH])
    if report.checks:
        yield ""
        yield from columns(tables.checks(report), [NAME_WIDTH])
    if report.rules.measured:
        yield ""
        yield from columns(rules.table(report.rules.measured))
    if report.add_ons:
        yield ""
        yield from columns(add_on_table(report.add_ons))
    if report.sources:
        yield ""
        yield from columns(tables.sources(report), [NAME_WIDTH])
    for warning in cautions:
        yield ""
        yield from wrapped(warning)


def wrapped(text: str) -> list[str]:
    width = sys.maxsize
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.wrap(text, width, break_on_hyphens=False)


def describe_failure(task: Task, trial: Trial, files: Mapping[str, str]) -> str:
    verdict = trial.verdict
    assert verdict
    lines = [f"{verdict.reason}: {_REASONS[verdict.reason]}", f"task {task.id}: {task.title}", verdict.detail]
    for test, output in list(verdict.failures.items())[:MOST_FAILURES_SHOWN]:
        first_lines = "\n".join(output.splitlines()[:6])
        lines.append(f"  {test}")
        lines.append(textwrap.indent(first_lines, "      "))
    if verdict.failure_count > MOST_FAILURES_SHOWN:
        lines.append(f"  and {verdict.failure_count - MOST_FAILURES_SHOWN} more")
    if verdict.regression_check in _REGRESSION_SCOPES:
        lines.append(f"regressions were looked for in {_REGRESSION_SCOPES[verdict.regression_check]}")
    lines += describe_findings(trial)
    if trial.flags:
        lines.append(f"flags: {', '.join(trial.flags)}")
    if verdict.restored:
        lines.append(f"put back before grading: {', '.join(verdict.restored[:10])}")
    if trial.run:
        lines += trial.run.notes
    lines += [f"{label + ':':<12}{path}" for label, path in files.items()]
    return printable("\n".join(filter(None, lines)))


def describe_grading(trials: Sequence[Trial]) -> Iterator[str]:
    checks: Counter[str] = Counter(trial.verdict.regression_check for trial in trials if trial.verdict)
    done = []
    for scope, description in _REGRESSION_SCOPES.items():
        if checks[scope]:
            done.append(f"{description} for {count(checks[scope], 'trial')}")
    if done:
        yield f"Checked for regressions: {'; '.join(done)}."
    if any(trial.verdict and trial.verdict.graded_by == "exit_code" for trial in trials):
        yield "Graded by the exit code of test_cmd, not per test."
    flags = Counter(flag for trial in trials for flag in trial.flags)
    if flags:
        listed = ", ".join(f"{flag} ({times})" for flag, times in flags.most_common())
        yield f"Flags: {listed}."


def describe_regrading(regraded: Collection[tuple[Trial, Trial]]) -> str:
    """Say how many stored patches were graded again, given each trial before and after, and what came of it."""
    changed: Counter[str] = Counter()
    for before, after in regraded:
        if before.verdict and after.verdict and before.verdict.reason != after.verdict.reason:
            changed[f"{after.variant} {before.verdict.reason} -> {after.verdict.reason}"] += 1
    noun = "patch" if len(regraded) == 1 else "patches"
    opening = f"Graded {len(regraded):,} stored {noun} again, at no cost."
    if not changed:
        return f"{opening} No verdict changed."
    changes = "; ".join(f"{change} ({number})" for change, number in sorted(changed.items()))
    return f"{opening} Changed: {changes}."


def describe_difference(revision: Revision, other: Revision) -> str:
    """Say why two revisions of one variant are not the same."""
    return ", ".join(revision.differences(other)) or "--autogpt-fresh"
