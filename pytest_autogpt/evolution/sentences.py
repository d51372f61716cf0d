"""What a screening or a held-out test found, in words."""

from collections.abc import Iterator

from pytest_autogpt.analysis.comparison import cost_phrase
from pytest_autogpt.analysis.sequential import ACCEPTED_GUARD
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.text import count, dollars, percent, points
from pytest_autogpt.evolution.skills import history

NOUNS: dict[Objective, str] = {"tests": "tests passed", "accepted": "accepted patches", "cost": "cost", "time": "time"}


def size_of_gain(objective: Objective, gain: float) -> str:
    return f"a saving of {gain:.0%}" if objective in ("cost", "time") else f"a gain of {round(100 * gain)} points"


def change_of(figure: history.Figure) -> str:
    if figure.ratio is not None:
        return f"{points(figure.ratio - 1)}%"
    return "no figure" if figure.difference is None else f"{points(figure.difference)} points"


def interval_of(figure: history.Figure) -> str:
    ends = (points(end) if figure.ratio is None else f"{points(end - 1)}%" for end in figure.interval or ())
    return " to ".join(ends)


def headline(found: history.Measured) -> str:
    """Return the change in the objective, such as ``+40 points in accepted patches``."""
    figure = found.measures.get(found.objective, history.Figure())
    if figure.ratio is not None:
        return f"{abs(figure.ratio - 1):.0%} {'more' if figure.ratio > 1 else 'less'} {NOUNS[found.objective]}"
    change = change_of(figure)
    return change if found.objective == "tests" else f"{change} in {NOUNS[found.objective]}"


def describe_measurement(found: history.Measured) -> str:
    return " ".join(_sentences(found))


def describe_screening(found: history.Screened) -> str:
    tasks = count(found.tasks, "training task" if found.question == "add" else "held-out task")
    if found.pairs is None:
        return f"In screening it won {found.wins} and lost {found.losses} of {tasks}."
    if not found.pairs:
        return "Screening had no fair pair of trials for it."
    cost = "" if found.cost_ratio is None else f", {cost_phrase(found.cost_ratio)}"
    return (
        f"In screening, the side that had it won {found.wins} and lost {found.losses} of "
        f"{count(found.pairs, 'pair')} of trials on {tasks}{cost}."
    )


def _sentences(found: history.Measured) -> Iterator[str]:
    claim = {"better": "helps", "cheaper": "saves money", "worse": "does harm", "inconclusive": "is not proven to help"}
    if found.question == "remove":
        claim |= {"better": "still helps", "inconclusive": "is not proven to help or to do harm"}
    figure = found.measures.get(found.objective, history.Figure())
    level = f"{round(100 * found.confidence, 2):g}% " * (figure.ratio is None)
    yield (
        f"{found.name} {claim[found.verdict]}: {headline(found)} on {count(found.tasks, 'held-out task')}"
        + (f" ({level}interval {interval_of(figure)})" if figure.interval else "")
        + ("." if found.objective == "cost" or found.cost_ratio is None else f", {cost_phrase(found.cost_ratio)}.")
    )
    if found.tests_floor is not None:
        sure = 1 - ACCEPTED_GUARD if found.objective == "accepted" else (1 + found.confidence) / 2
        yield (
            f"Tests passed changed by {points(found.effect)} points, "
            f"and by at least {points(found.tests_floor)} at {round(100 * sure, 2):g}% confidence."
        )
    if why := _obstacle(found):
        yield why
    agent = " ".join(filter(None, [found.agent, found.model and f"({found.model})"]))
    yield (
        f"That took {count(found.trials, 'trial')} of {agent}"
        + ("" if found.cost_usd is None else f", for {dollars(found.cost_usd)}")
        + (f", and reused {found.reused:,} of the baseline's." if found.reused else ".")
    )
    if found.loaded is not None:
        yield f"The skill was loaded in {percent(found.loaded)} of the trials that had it."
    if found.left_out:
        yield f"It names or quotes the fix of {count(found.left_out, 'further task')}, left out for that."
    if found.tasks_needed and found.question == "add" and found.obstacle in (None, "gain", "guard"):
        seen = 1 - figure.ratio if figure.ratio is not None else figure.difference or 0
        gain = size_of_gain(found.objective, max(seen, 0.1))
        yield f"Proving {gain} would take about {found.tasks_needed:,} held-out tasks."


def _obstacle(found: history.Measured) -> str:
    gain = "A saving" if found.objective == "tests" else "The gain"
    return {
        "guard": f"{gain} looks real, but the tests' pass rate may fall by over {100 * found.margin:g} points.",
        "total": "It saves on a typical task, but is not shown to save in total.",
        "unreported": f"The agent did not report its {found.objective}.",
    }.get(found.obstacle or "", "")
