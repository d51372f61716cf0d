"""Any two variants of a report compared, and the difference between their files."""

import difflib
import io
import itertools
from collections.abc import Iterator, Mapping

from pytest_autogpt.analysis.checks import CheckScope, CheckUse
from pytest_autogpt.analysis.measures import Figures, Measure, compare_measures, reversed_measure
from pytest_autogpt.analysis.selection import Selection
from pytest_autogpt.core.config import Config
from pytest_autogpt.reports.measures import in_words
from pytest_autogpt.reports.report import Report

MOST_PAIRED = 12
"""With more variants than this, each is compared with the baseline alone."""


def compare_pairs(report: Report, selection: Selection, config: Config) -> dict[str, dict[str, dict[str, Measure]]]:
    """Return the measures of each variant against each other one, by that one first.

    Those against the baseline are the report's own. The rest share their error rate among all the pairs there are.
    """
    found = {(each.baseline, each.variant): each.measures for each in report.comparisons}
    others = [each for each in selection.shown if each.name in {variant for _, variant in found}]
    if 1 < len(others) < MOST_PAIRED:
        tasks, pairs = sorted(selection.common), len(others) * (len(others) + 1) // 2
        scope = CheckScope(config.checks, selection.shown, tasks)
        for one, other in itertools.combinations([Figures(each, scope, tasks) for each in others], 2):
            found[one.name, other.name] = compare_measures(one, other, report.objective, pairs)
    found |= {(b, a): {name: reversed_measure(m) for name, m in each.items()} for (a, b), each in found.items()}
    names = [each.name for each in selection.shown]
    by_first = {a: {b: found[a, b] for b in names if (a, b) in found} for a in names}
    return {name: against_it for name, against_it in by_first.items() if against_it}


def describe_pair(against: str, variant: str, measures: Mapping[str, Measure], uses: Mapping[str, CheckUse]) -> str:
    told = [
        f"proven {verdict} on {', '.join(proven)}"
        for verdict in ("better", "worse")
        if (proven := [in_words(name, each, uses) for name, each in measures.items() if each.verdict == verdict])
    ]
    if not told:
        return f"No difference between {variant} and {against} is proven on any measure."
    return f"Against {against}, {variant} is {'; and '.join(told)}."


def files_diff(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    """Yield the lines of a unified diff between two variants' files."""
    for path in sorted({*old, *new}):
        first, second = (path if path in side else "(no such file)" for side in (old, new))
        before, after = (
            [line.rstrip("\n") for line in io.StringIO(side.get(path, ""), newline=None)] for side in (old, new)
        )
        yield from difflib.unified_diff(before, after, first, second, lineterm="")
