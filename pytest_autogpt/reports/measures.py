"""Measures in words and figures."""

from collections.abc import Mapping

from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.measures import AMOUNTS, CHECK, WIDEST_RATIO, Measure, Rate, Ratio
from pytest_autogpt.analysis.stats import MARGIN
from pytest_autogpt.core.text import count, dollars, one_line, percent, points, seconds

_MEANINGS = {
    "tests": "the share of tasks whose tests pass",
    "accepted": "the share of tasks solved with every check passed",
    "cost": "dollars for a trial",
    "tokens": "tokens for a trial",
    "time": "the agent's own time for a trial",
    "patch_size": "lines changed in a solved task, against the real fix's",
    "tool_calls": "tool calls in a trial, commands and sub-agents' calls included",
}
_NOUNS = {
    "tests": "tests passed",
    "accepted": "accepted patches",
    "patch_size": "patch size",
    "tool_calls": "tool calls",
}


def meaning(name: str) -> str:
    return _MEANINGS.get(name, "the share of patches that pass this check")


def label(name: str, uses: Mapping[str, CheckUse]) -> str:
    text = name
    if name.startswith(CHECK) and (says := uses[name.removeprefix(CHECK)].says):
        text = quoted(says, 48)
    if _is_judged(name, uses):
        text += " (model-judged)"
    return text


def noun(name: str, uses: Mapping[str, CheckUse]) -> str:
    if not name.startswith(CHECK):
        return _NOUNS.get(name, name)
    use = uses[name.removeprefix(CHECK)]
    judged = "model-judged " if _is_judged(name, uses) else ""
    if use.says:
        return f"the {judged}rule {quoted(use.says)}"
    return f"the {judged}check {use.name}"


def quoted(says: str, length: int = 70) -> str:
    """Return a rule as a name for its check."""
    return f'"{one_line(says, length).removesuffix(".")}"'


def value(name: str, figure: float | None) -> str:
    if figure is None:
        return "-"
    forms = {
        "cost": dollars(figure),
        "time": seconds(figure),
        "tokens": f"{figure:,.0f}",
        "patch_size": f"{figure:.2f}x",
        "tool_calls": f"{figure:.1f}",
    }
    return forms.get(name) or percent(figure)


def both_values(name: str, measure: Measure) -> tuple[str, str]:
    """Return the variant's value and the baseline's. Two costs get the digits that it takes to show a difference."""
    ours = measure.variant_value
    theirs = measure.baseline_value
    if name == "cost" and ours and theirs and min(ours, theirs) < 0.1 and round(100 * ours / theirs) != 100:
        digits = 4 if min(ours, theirs) < 0.02 else 3
        return f"${ours:,.{digits}f}", f"${theirs:,.{digits}f}"
    return value(name, ours), value(name, theirs)


def change(measure: Measure) -> str:
    if isinstance(measure, Rate) and measure.difference is not None:
        return f"{points(measure.difference)} points"
    if isinstance(measure, Ratio) and measure.ratio is not None:
        return f"{points(measure.ratio - 1)}%"
    return "-"


def size_of(name: str, effect: float) -> str:
    """Return a gain in a rate, or the share of an amount that is saved, in words."""
    if name in AMOUNTS:
        return f"a saving of {effect:.0%} in {name}"
    return f"a gain of {100 * effect:.0f} points in {name}"


def cost_change(ratio: float | None) -> str:
    """Say how one mean cost stands to another, or return "" if that cannot be said."""
    if ratio is None:
        return ""
    if ratio >= 2:
        return f"{ratio:,.1f} times as much"
    share = round(abs(ratio - 1) * 100)
    if not share:
        return "the same"
    if ratio > 1:
        return f"{share}% more"
    return f"{share}% less"


def interval(measure: Measure) -> str:
    if not measure.interval:
        return "-"
    low, high = measure.interval
    if isinstance(measure, Rate):
        return f"{points(low)} to {points(high)}"
    if round(high) >= WIDEST_RATIO and measure.verdict == "inconclusive":
        return "too few tasks"
    return f"{points(low - 1)}% to {points(high - 1)}%"


def tally(measure: Measure) -> str:
    """Say what was seen, whether or not it is proven."""
    tasks = count(measure.tasks, "task")
    if measure.wins and measure.losses:
        return f"better on {measure.wins} of {tasks}, worse on {measure.losses}"
    if measure.wins:
        return f"better on {measure.wins} of {tasks}"
    if measure.losses:
        return f"worse on {measure.losses} of {tasks}"
    return f"the same on {tasks}"


def verdict(measure: Measure) -> str:
    if measure.ceiling:
        return "at the ceiling"
    if measure.verdict != "inconclusive":
        return f"proven {measure.verdict}"
    if measure.note:
        return "withheld"
    return "not proven"


def has_moved(measure: Measure) -> bool:
    """Return whether a measure is worth a line on the first screen: it has a verdict, or goes mostly one way."""
    if measure.missing:
        return False
    if measure.verdict != "inconclusive" or measure.note:
        return True
    if measure.is_narrow or (isinstance(measure, Ratio) and abs((measure.ratio or 1) - 1) < MARGIN):
        return False
    # A lead of two standard deviations in a sign test.
    return (measure.wins - measure.losses) ** 2 >= 4 * (measure.wins + measure.losses) > 0


def in_words(name: str, measure: Measure, uses: Mapping[str, CheckUse], *, with_tally: bool = False) -> str:
    """Return a measure with its figures, such as ``cost ($0.80 against $1.00)``."""
    figures = " against ".join(both_values(name, measure))
    if with_tally:
        figures += f"; {tally(measure)}"
    return f"{noun(name, uses)} ({figures})"


def _is_judged(name: str, uses: Mapping[str, CheckUse]) -> bool:
    return name.startswith(CHECK) and uses[name.removeprefix(CHECK)].kind == "ask"
