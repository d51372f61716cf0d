"""The sentences that open a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.measures import CHECK, Measure, Rate
from pytest_autogpt.analysis.recommendation import Choice, Lead
from pytest_autogpt.analysis.stats import MARGIN
from pytest_autogpt.core.text import count, dollars, percent
from pytest_autogpt.reports.measures import in_words

MOST_NAMED = 3
"""How many gains, and how many losses, a recommendation lists."""


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    variant: str | None
    proven: bool = False
    text: str
    advice: str = ""
    """What would settle a result that is open."""


def recommend(choice: Choice, objective: str, margin: float, uses: Mapping[str, CheckUse]) -> Recommendation:
    name = choice.variant.name
    if not choice.leads:
        figures = f"{percent(choice.variant.value('tests'))} of {count(len(choice.variant.tasks), 'task')}"
        text = f"There is nothing to compare {name} with yet. It solves {figures}."
        return Recommendation(variant=name, text=text, advice="Run another variant on the same tasks.")
    # The comparison that is least settled is the one to tell of.
    lead = min(choice.leads, key=lambda lead: lead.is_proven)
    sentences = [_claim(choice, lead, objective, margin, uses), _trade_off(name, lead, uses)]
    advice = [] if choice.is_proven else list(_what_would_settle(choice, lead, objective))
    if choice.runner_up:
        advice.append(f"`autogpt bench report --baseline {choice.runner_up}` compares it with the runner-up.")
    return Recommendation(
        variant=name, proven=choice.is_proven, text=" ".join(filter(None, sentences)), advice=" ".join(advice)
    )


def _claim(choice: Choice, lead: Lead, objective: str, margin: float, uses: Mapping[str, CheckUse]) -> str:
    name, rival, deciding = choice.variant.name, lead.rival.name, lead.decided_by
    opening = f"Use {name}:" if choice.is_proven else f"The best guess is {name}, but that is not proven:"
    if not choice.variant.value("tests"):
        return f"{opening} no variant solves any of the {count(len(choice.variant.tasks), 'task')}."
    if not deciding:
        return f"{opening} it is no better than {rival} on {in_words(objective, lead.measures[objective], uses)}."
    gain = in_words(deciding, lead.measures[deciding], uses)
    verb = "is proven better than" if lead.is_proven else "leads"
    if lead.is_ruled_out and objective != "tests":
        why = f"loses over {100 * margin:.0f} points on tests" if lead.rival.value("tests") else "solves nothing"
        return f"{opening} it {verb} {rival} on {gain}, and a variant that {why} is ruled out on any objective."
    if deciding not in (objective, "tests"):
        tie = in_words(objective, lead.measures[objective], uses)
        return f"{opening} it ties with {rival} on {tie}, and {verb.removesuffix(' than')} on {gain}."
    return f"{opening} it {verb} {rival} on {gain}."


def _trade_off(name: str, lead: Lead, uses: Mapping[str, CheckUse]) -> str:
    def proven(verdict: str) -> str:
        names = [each for each, found in lead.measures.items() if found.verdict == verdict and each != lead.decided_by]
        names.sort(key=lambda each: each.startswith(CHECK))
        told = [in_words(each, lead.measures[each], uses) for each in names[:MOST_NAMED]]
        return _listed([*told, *[count(len(names) - MOST_NAMED, "other measure")] * (len(names) > MOST_NAMED)])

    tests, parts = lead.measures["tests"], []
    if gains := proven("better"):
        parts.append(f"is {'also ' * lead.is_proven}proven better on {gains}")
    if losses := proven("worse"):
        parts.append(f"is proven worse on {losses}")
    if tests.interval and tests.verdict == "inconclusive" and (fall := round(-100 * tests.interval[0])) > 0:
        parts.append(f"may be up to {fall} points worse on tests passed")
    return f"It {'; it '.join(parts)}." if parts else "It is proven worse on nothing."


def _what_would_settle(choice: Choice, lead: Lead, objective: str) -> Iterator[str]:
    variant, deciding = choice.variant, lead.decided_by or objective
    measure = lead.measures[deciding]
    if lead.errors_in_the_way:
        yield f"{variant.name} falls behind if its errors and unchecked patches count as failures. Run it again."
    elif measure.note:
        yield measure.note
    elif is_narrow(measure):
        yield f"Any difference in {deciding} is under {'10 points' if isinstance(measure, Rate) else '10%'}."
    elif measure.tasks_needed and variant.value("tests"):
        # Where a measure counts on only some tasks, so will the new ones.
        more = round((measure.tasks_needed - measure.tasks) * len(variant.tasks) / measure.tasks)
        costs = [
            cost * len(each.outcomes.scored[variant.tasks[0]])
            for each in (variant, lead.rival)
            if (cost := each.value("cost")) is not None
        ]
        price = f"about {dollars(more * sum(costs))} for both variants" if len(costs) == 2 else "an unknown cost"
        yield f"Settling it would take about {count(more, 'more task')}, at {price}."


def is_narrow(measure: Measure) -> bool:
    """Return whether the interval already rules out the least difference that is worth planning for."""
    none = 0 if isinstance(measure, Rate) else 1
    return measure.interval is not None and all(abs(end - none) < MARGIN for end in measure.interval)


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
