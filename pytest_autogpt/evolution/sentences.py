"""What a screening or a held-out test found, in words."""

from collections.abc import Iterator

from pytest_autogpt.analysis.comparison import cost_phrase
from pytest_autogpt.analysis.sequential import ACCEPTED_GUARD
from pytest_autogpt.core.config import Objective
from pytest_autogpt.core.text import count, dollars, percent, points
from pytest_autogpt.evolution.skills import history

NOUNS: dict[Objective, str] = {"tests": "tests passed", "accepted": "accepted patches", "cost": "cost", "time": "time"}


def size_of_gain(objective: Objective, gain: float) -> str:
    if objective in ("cost", "time"):
        return f"a saving of {gain:.0%}"
    return f"a gain of {round(100 * gain)} points"


def gain_of(figure: history.Figure) -> float:
    """Return the share of an amount that was saved, or the rise in a rate."""
    if figure.ratio is not None:
        return 1 - figure.ratio
    return figure.difference or 0


def change_of(figure: history.Figure) -> str:
    if figure.ratio is not None:
        return f"{points(figure.ratio - 1)}%"
    if figure.difference is None:
        return "no figure"
    return f"{points(figure.difference)} points"


def interval_of(figure: history.Figure) -> str:
    if not figure.interval:
        return ""
    low, high = figure.interval
    if figure.ratio is None:
        return f"{points(low)} to {points(high)}"
    return f"{points(low - 1)}% to {points(high - 1)}%"


def headline(measured: history.Measured) -> str:
    """Return the change in the objective, such as ``+40 points in accepted patches``."""
    figure = _objective_figure(measured)
    noun = NOUNS[measured.objective]
    if figure.ratio is not None:
        direction = "more" if figure.ratio > 1 else "less"
        return f"{abs(figure.ratio - 1):.0%} {direction} {noun}"
    if measured.objective == "tests":
        return change_of(figure)
    return f"{change_of(figure)} in {noun}"


def _objective_figure(measured: history.Measured) -> history.Figure:
    return measured.measures.get(measured.objective, history.Figure())


def describe_measurement(measured: history.Measured) -> str:
    return " ".join(_sentences(measured))


def describe_screening(screened: history.Screened) -> str:
    if screened.question == "add":
        tasks = count(screened.tasks, "training task")
    else:
        tasks = count(screened.tasks, "held-out task")
    if screened.pairs is None:
        return f"In screening it won {screened.wins} and lost {screened.losses} of {tasks}."
    if not screened.pairs:
        return "Screening had no fair pair of trials for it."
    cost = ""
    if screened.cost_ratio is not None:
        cost = f", {cost_phrase(screened.cost_ratio)}"
    return (
        f"In screening, the side that had it won {screened.wins} and lost {screened.losses} of "
        f"{count(screened.pairs, 'pair')} of trials on {tasks}{cost}."
    )


def _sentences(measured: history.Measured) -> Iterator[str]:
    yield _result_sentence(measured)
    if measured.tests_floor is not None:
        if measured.objective == "accepted":
            confidence = 1 - ACCEPTED_GUARD
        else:
            confidence = (1 + measured.confidence) / 2
        yield (
            f"Tests passed changed by {points(measured.effect)} points, "
            f"and by at least {points(measured.tests_floor)} at {round(100 * confidence, 2):g}% confidence."
        )
    obstacle = _obstacle_sentence(measured)
    if obstacle:
        yield obstacle
    yield _expense_sentence(measured)
    if measured.loaded is not None:
        yield f"The skill was loaded in {percent(measured.loaded)} of the trials that had it."
    if measured.left_out:
        yield f"Left out {count(measured.left_out, 'task')} whose fix the skill or your agent files give away."
    if measured.tasks_needed and measured.question == "add" and measured.obstacle in (None, "gain", "guard"):
        seen = gain_of(_objective_figure(measured))
        gain = size_of_gain(measured.objective, max(seen, 0.1))
        yield f"Proving {gain} would take about {measured.tasks_needed:,} held-out tasks."


def _result_sentence(measured: history.Measured) -> str:
    claims = {
        "better": "helps",
        "cheaper": "saves money",
        "worse": "does harm",
        "inconclusive": "is not proven to help",
    }
    if measured.question == "remove":
        claims["better"] = "still helps"
        claims["inconclusive"] = "is not proven to help or to do harm"
    tasks = count(measured.tasks, "held-out task")
    text = f"{measured.name} {claims[measured.verdict]}: {headline(measured)} on {tasks}"
    figure = _objective_figure(measured)
    if figure.interval and figure.ratio is None:
        text += f" ({round(100 * measured.confidence, 2):g}% interval {interval_of(figure)})"
    elif figure.interval:
        text += f" (interval {interval_of(figure)})"
    if measured.objective != "cost" and measured.cost_ratio is not None:
        text += f", {cost_phrase(measured.cost_ratio)}"
    return f"{text}."


def _expense_sentence(measured: history.Measured) -> str:
    agent = measured.agent
    if measured.model:
        agent += f" ({measured.model})"
    text = f"That took {count(measured.trials, 'trial')} of {agent}"
    if measured.cost_usd is not None:
        text += f", for {dollars(measured.cost_usd)}"
    if measured.reused:
        text += f", and reused {measured.reused:,} of the baseline's"
    return f"{text}."


def _obstacle_sentence(measured: history.Measured) -> str:
    if measured.obstacle == "guard":
        gain = "A saving" if measured.objective == "tests" else "The gain"
        return f"{gain} looks real, but the tests' pass rate may fall by over {100 * measured.margin:g} points."
    if measured.obstacle == "total":
        return "It saves on a typical task, but is not shown to save in total."
    if measured.obstacle == "unreported":
        return f"The agent did not report its {measured.objective}."
    return ""
