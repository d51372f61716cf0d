"""Any two variants of a report compared, and the difference between their files."""

import difflib
import io
import itertools
from collections.abc import Iterator, Mapping

from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.measures import Measure
from pytest_autogpt.reports.measures import has_moved, in_words

MOST_PAIRED = 12
"""With more variants than this, each is compared with the baseline alone."""


def compare_pairs(contest: Contest) -> dict[str, dict[str, dict[str, Measure]]]:
    """Return the measures of each variant against each other one, by that one first."""
    entrants = contest.entrants
    by_first: dict[str, dict[str, dict[str, Measure]]] = {}
    for against, variant in itertools.permutations(entrants, 2):
        if len(entrants) <= MOST_PAIRED or entrants[0] in (against, variant):
            matchup = contest.matchup(against, variant)
            if matchup.tasks:
                by_first.setdefault(against.name, {})[variant.name] = matchup.measures()
    return by_first


def describe_pair(against: str, variant: str, measures: Mapping[str, Measure], uses: Mapping[str, CheckUse]) -> str:
    told = [
        f"proven {verdict} on {', '.join(proven)}"
        for verdict in ("better", "worse")
        if (proven := [in_words(name, each, uses) for name, each in measures.items() if each.verdict == verdict])
    ]
    seen = [
        in_words(name, measure, uses, with_tally=True)
        for name, measure in measures.items()
        if measure.verdict == "inconclusive" and has_moved(measure)
    ]
    text = f"No difference between {variant} and {against} is proven on any measure."
    if told:
        text = f"Against {against}, {variant} is {'; and '.join(told)}."
    if seen:
        text += f" Seen, but not proven: {', '.join(seen)}."
    return text


def files_diff(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    """Yield the lines of a unified diff between two variants' files."""
    for path in sorted({*old, *new}):
        first, second = (path if path in side else "(no such file)" for side in (old, new))
        before, after = (
            [line.rstrip("\n") for line in io.StringIO(side.get(path, ""), newline=None)] for side in (old, new)
        )
        yield from difflib.unified_diff(before, after, first, second, lineterm="")
