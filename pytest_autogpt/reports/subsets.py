"""A report's objective on parts of its tasks: those of each source, and those with no flag."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.matchup import Matchup
from pytest_autogpt.analysis.measures import Measure
from pytest_autogpt.core.text import count
from pytest_autogpt.reports.measures import in_words
from pytest_autogpt.tasks.flags import MEANINGS


@dataclass(frozen=True, kw_only=True)
class SourceRow:
    name: str
    tasks: int
    pass_rates: dict[str, float | None]
    """By variant."""
    comparisons: dict[str, Measure]
    """The objective against the baseline, by variant."""


@dataclass(frozen=True, kw_only=True)
class Unflagged:
    tasks: int
    flags: dict[str, int]
    """How many of the other tasks have each flag."""
    comparisons: dict[str, Measure]
    holds: bool
    """Whether every variant's verdict on the objective is the same as on all the tasks."""
    text: str


def by_source(
    contest: Contest, matchups: Sequence[Matchup], tasks: Collection[str], made: Mapping[str, str]
) -> list[SourceRow]:
    """`made` has the source of each task that is not from the history. With none, there are no rows."""
    groups: dict[str, set[str]] = {}
    for task in tasks:
        groups.setdefault(made.get(task, "history"), set()).add(task)
    if list(groups) == ["history"]:
        return []
    rows = []
    for source, of_source in sorted(groups.items()):
        pass_rates = {figures.name: figures.value("tests", of_source) for figures in contest.entrants}
        comparisons = _compare(matchups, contest.objective, of_source)
        rows.append(SourceRow(name=source, tasks=len(of_source), pass_rates=pass_rates, comparisons=comparisons))
    return rows


def without_flagged(
    matchups: Sequence[Matchup], flags: Mapping[str, Sequence[str]], objective: str
) -> Unflagged | None:
    """Return None if no task that is compared has a flag."""
    tasks = {task for matchup in matchups for task in matchup.tasks}
    flagged = {task for task in tasks if flags.get(task)}
    if not flagged:
        return None
    rest = tasks - flagged
    tally = Counter(flag for task in sorted(flagged) for flag in flags[task])
    before = {matchup.variant.name: matchup.measure(objective).verdict for matchup in matchups}
    after = _compare(matchups, objective, rest)
    changed = [name for name in before if name not in after or after[name].verdict != before[name]]
    which = ", ".join(_describe_flag(flag, number) for flag, number in tally.most_common())
    opening = f"Without the {count(len(flagged), 'task')} that may be poor ones"
    if not after:
        text = "Every task may be a poor one, so the verdict cannot be checked without such tasks."
    elif changed:
        changes = []
        for name in changed:
            if name in after:
                figures = in_words(objective, after[name], {})
                changes.append(f"{name} is {after[name].verdict}, not {before[name]}, on {figures}")
            else:
                changes.append(f"{name} cannot be compared")
        text = f"{opening}, the verdict does not hold: on the other {len(rest)}, {'; '.join(changes)}."
    elif all(measure.verdict == "inconclusive" for measure in after.values()):
        text = f"{opening}, the verdict is still inconclusive, on the other {len(rest)}."
    else:
        text = f"{opening}, the verdict holds, on the other {len(rest)}."
    text += f" Of those tasks, {which}. `autogpt bench tasks --flag any` lists them."
    return Unflagged(tasks=len(rest), flags=dict(tally), comparisons=after, holds=not changed, text=text)


def _describe_flag(flag: str, tasks: int) -> str:
    verb = "is" if tasks == 1 else "are"
    text = f"{tasks} {verb} {flag}"
    if flag in MEANINGS:
        text += f" ({MEANINGS[flag]})"
    return text


def _compare(matchups: Sequence[Matchup], objective: str, tasks: Collection[str]) -> dict[str, Measure]:
    measures = {matchup.variant.name: matchup.only_on(tasks).measure(objective) for matchup in matchups}
    return {name: measure for name, measure in measures.items() if not measure.missing}
