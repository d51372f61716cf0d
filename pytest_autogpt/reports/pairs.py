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
    proofs = []
    for verdict in ("better", "worse"):
        proven = [in_words(name, measure, uses) for name, measure in measures.items() if measure.verdict == verdict]
        if proven:
            proofs.append(f"proven {verdict} on {', '.join(proven)}")
    seen = [
        in_words(name, measure, uses, with_tally=True)
        for name, measure in measures.items()
        if measure.verdict == "inconclusive" and has_moved(measure)
    ]
    text = f"No difference between {variant} and {against} is proven on any measure."
    if proofs:
        text = f"Against {against}, {variant} is {'; and '.join(proofs)}."
    if seen:
        text += f" Seen, but not proven: {', '.join(seen)}."
    return text


def files_diff(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    """Yield the lines of a unified diff between two variants' files."""
    for path in sorted({*old, *new}):
        old_name, old_lines = _name_and_lines(old, path)
        new_name, new_lines = _name_and_lines(new, path)
        yield from difflib.unified_diff(old_lines, new_lines, old_name, new_name, lineterm="")


def _name_and_lines(files: Mapping[str, str], path: str) -> tuple[str, list[str]]:
    if path not in files:
        return "(no such file)", []
    return path, [line.rstrip("\n") for line in io.StringIO(files[path], newline=None)]
