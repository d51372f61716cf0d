"""Measures in words and figures."""

from collections.abc import Mapping

from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.measures import CHECK, WIDEST_RATIO, Measure, Rate, Ratio
from pytest_autogpt.core.text import dollars, percent, points, seconds

_MEANINGS = {
    "tests": "the share of tasks whose tests pass",
    "accepted": "the share of tasks solved with every check passed",
    "cost": "dollars for a trial",
    "tokens": "tokens for a trial",
    "time": "the agent's own time for a trial",
    "patch_size": "lines changed in a solved task, against the real fix's",
    "tool_calls": "tool calls in a trial, commands and sub-agents' calls included",
}


def meaning(name: str) -> str:
    return _MEANINGS.get(name, "the share of patches that pass this check")


def label(name: str, uses: Mapping[str, CheckUse]) -> str:
    is_judged = name.startswith(CHECK) and uses[name.removeprefix(CHECK)].kind == "ask"
    return f"{name} (model-judged)" if is_judged else name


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


def change(measure: Measure) -> str:
    if isinstance(measure, Rate) and measure.difference is not None:
        return f"{points(measure.difference)} points"
    return f"{points(measure.ratio - 1)}%" if isinstance(measure, Ratio) and measure.ratio is not None else "-"


def interval(measure: Measure) -> str:
    if not measure.interval:
        return "-"
    if round(measure.interval[1]) >= WIDEST_RATIO and measure.verdict == "inconclusive":
        return "too few tasks"
    ends = (points(end) if isinstance(measure, Rate) else f"{points(end - 1)}%" for end in measure.interval)
    return " to ".join(ends)


def level(confidence: float | None) -> str:
    return "-" if confidence is None else f"{round(100 * confidence, 1):g}%"


def in_words(name: str, measure: Measure, uses: Mapping[str, CheckUse]) -> str:
    """Return a measure with its figures, such as ``cost ($0.80 against $1.00)``."""
    words = {
        "tests": "tests passed",
        "accepted": "accepted patches",
        "patch_size": "patch size",
        "tool_calls": "tool calls",
    }
    noun = words.get(name) or name.replace(CHECK, "the check ")
    noun = noun.replace("the check", "the model-judged check") if label(name, uses) != name else noun
    return f"{noun} ({value(name, measure.variant_value)} against {value(name, measure.baseline_value)})"
