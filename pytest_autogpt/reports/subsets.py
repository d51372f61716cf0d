"""A report's objective on parts of its tasks: those of each source, and those with no flag."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis import stats
from pytest_autogpt.analysis.comparison import Comparison
from pytest_autogpt.analysis.measures import Figures, Measure, compare_on, known_for_all
from pytest_autogpt.core.text import count
from pytest_autogpt.reports.measures import in_words


@dataclass(frozen=True, kw_only=True)
class SourceRow:
    name: str
    tasks: int
    pass_rates: dict[str, float | None]
    """By variant."""
    comparisons: dict[str, Measure]
    """The objective against the baseline, by variant. The sources share the error rate."""


@dataclass(frozen=True, kw_only=True)
class Unflagged:
    tasks: int
    flags: dict[str, int]
    """How many of the other tasks have each flag."""
    comparisons: dict[str, Measure]
    holds: bool
    """Whether every variant's verdict on the objective is the same as on all the tasks."""
    text: str


def by_source(compared: Sequence[Figures], made: Mapping[str, str], objective: str) -> list[SourceRow]:
    """`made` has the source of each task that is not from the history. With none, there are no rows."""
    groups: dict[str, list[str]] = {}
    for task in compared[0].tasks:
        groups.setdefault(made.get(task, "history"), []).append(task)
    return [
        SourceRow(
            name=name,
            tasks=len(tasks),
            pass_rates={each.name: each.value("tests", tasks) for each in compared},
            comparisons=_compare(compared, objective, set(tasks), len(groups)),
        )
        for name, tasks in sorted(groups.items())
        if list(groups) != ["history"]
    ]


def without_flagged(
    compared: Sequence[Figures], comparisons: Sequence[Comparison], flags: Mapping[str, Sequence[str]], objective: str
) -> Unflagged | None:
    """Return None if there is nothing to compare, or no task is flagged."""
    flagged = {task for task in compared[0].tasks if flags.get(task)}
    if not (flagged and comparisons):
        return None
    rest, tally = set(compared[0].tasks) - flagged, Counter(flag for task in flagged for flag in flags[task])
    found, before = (
        _compare(compared, objective, rest, 1),
        {each.variant: each.measures[objective] for each in comparisons},
    )
    changed = [name for name in before if name not in found or found[name].verdict != before[name].verdict]
    which = ", ".join(
        f"{flag} {number}" for flag, number in sorted(tally.items(), key=lambda item: (-item[1], item[0]))
    )
    opening = f"Without the {count(len(flagged), 'flagged task')} ({which})"
    if not found:
        text = f"Every task is flagged ({which}), so the verdict cannot be checked without them."
    elif changed:
        told = (
            f"{name} is {found[name].verdict}, not {before[name].verdict}, on {in_words(objective, found[name], {})}"
            for name in changed
            if name in found
        )
        text = f"{opening}, the verdict does not hold: on the other {len(rest)}, {'; '.join(told)}."
    else:
        same = "is still inconclusive" if all(each.verdict == "inconclusive" for each in found.values()) else "holds"
        text = f"{opening}, the verdict {same}, on the other {len(rest)}."
    text += " `autogpt bench tasks --flag any` lists them."
    return Unflagged(tasks=len(rest), flags=dict(tally), comparisons=found, holds=not changed, text=text)


def _compare(compared: Sequence[Figures], objective: str, tasks: Collection[str], looks: int) -> dict[str, Measure]:
    baseline, *others = compared
    paired = {each: sorted(known_for_all(objective, [baseline, each]).intersection(tasks)) for each in others}
    return {
        each.name: compare_on(baseline, each, objective, known, stats.ALPHA / len(others) / looks)
        for each, known in paired.items()
        if known
    }
