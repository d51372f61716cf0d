"""The answer that opens a report: the choice of `analysis.recommendation`, in figures and in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_autogpt.analysis.checks import CheckUse
from pytest_autogpt.analysis.comparison import cost_ratio
from pytest_autogpt.analysis.contest import Contest
from pytest_autogpt.analysis.evidence import PROOF
from pytest_autogpt.analysis.measures import CHECK, Measure, Rate
from pytest_autogpt.analysis.recommendation import Choice, Lead, large_loss
from pytest_autogpt.core.text import count, dollars, percent
from pytest_autogpt.reports import measures as words

MOST_NAMED = 3
"""How many gains, and how many losses, a recommendation lists."""


@dataclass(frozen=True, kw_only=True)
class LeadRow:
    """The recommended variant against one other. docs/reference.md describes each field."""

    rival: str
    decided_by: str | None
    proven: bool
    evidence: float
    evidence_needed: float | None
    measures: dict[str, Measure]


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    variant: str | None
    proven: bool = False
    text: str
    advice: str = ""
    """What would settle a result that is open."""
    tasks_needed: int | None = None
    leads: list[LeadRow] = field(default_factory=list)
    """Against every other variant, with the runner-up first."""


def recommend(choice: Choice, contest: Contest) -> Recommendation:
    name = choice.variant.name
    if not choice.leads:
        tasks = choice.variant.outcomes.scored
        figures = f"{percent(choice.variant.value('tests', tasks))} of {count(len(tasks), 'task')}"
        text = f"There is nothing to compare {name} with yet. It solves {figures}."
        return Recommendation(variant=name, text=text, advice="Run another variant on the same tasks.")
    first = choice.leads[0]
    if first.hold == "unpaired":
        text = f"No variant can be recommended: {name} cannot be compared with {first.rival}"
        text += f" on {words.noun(first.held_on, contest.scope.uses)}."
        return Recommendation(variant=None, text=text, advice=_how_to_pair(first))

    open_lead = next((lead for lead in choice.leads if not lead.is_proven), None)
    needed = _tasks_needed(open_lead) if open_lead else None
    advice = _what_would_settle(open_lead, needed, contest) if open_lead else ()
    return Recommendation(
        variant=name,
        proven=choice.is_proven,
        text=" ".join(_sentences(choice, contest)),
        advice=" ".join(advice),
        tasks_needed=needed,
        leads=[_row(lead) for lead in choice.leads],
    )


def _row(lead: Lead) -> LeadRow:
    return LeadRow(
        rival=lead.rival,
        decided_by=lead.decided_by,
        proven=lead.is_proven,
        evidence=round(lead.evidence, 2),
        evidence_needed=round(lead.proof, 2) if lead.decided_by else None,
        measures=lead.matchup.measures(),
    )


def _sentences(choice: Choice, contest: Contest) -> Iterator[str]:
    name = choice.variant.name
    first, *others = choice.leads
    uses = contest.scope.uses
    rival = f"the runner-up, {first.rival}," if others else first.rival
    standing = _standing(first, rival, contest)
    if choice.is_proven:
        yield f"Use {name}: {standing}."
    elif not first.decided_by and first.ties:
        yield f"No choice is proven, so keep {name}: {standing}."
    elif first.is_proven:
        yield f"The best guess is {name}, but that is not proven against every variant: {standing}."
    else:
        yield f"The best guess is {name}, but that is not proven: {standing}."
    if first.keeps_files:
        yield "A tie is no reason to drop agent files whose rules no check sees."
    if first.decided_by != "cost":
        yield from _price(first)
    yield from _other_measures(first, uses)
    tests = first.matchup.measure("tests")
    if first.is_proven and first.decided_by != "tests" and tests.lead <= 0 and tests.worst_loss > contest.margin:
        yield f"On so few tasks, a loss of up to {100 * tests.worst_loss:.0f} points on tests is not ruled out."
    if beaten := [lead.rival for lead in others if lead.is_proven]:
        yield f"It is {'also ' if first.is_proven else ''}proven better than {_listed(beaten)}."
    if unbeaten := [lead.rival for lead in others if not lead.is_proven]:
        yield f"It is not proven better than {_listed(unbeaten)}."


def _standing(lead: Lead, rival: str, contest: Contest) -> str:
    """Return a clause that says how the chosen variant stands against a rival."""
    matchup = lead.matchup
    uses = contest.scope.uses
    clauses = []
    if lead.ties:
        tie = matchup.measure(lead.ties[0])
        on = words.in_words(lead.ties[0], tie, uses)
        if tie.ceiling:
            clauses.append(f"these tasks cannot tell it from {rival} on {on}")
        else:
            clauses.append(f"it ties with {rival} on {on}")
    if lead.hold == "suspect_rival":
        on = words.in_words(lead.held_on, matchup.mirror.measure(lead.held_on), uses)
        clauses.append(f"{rival} does as well or better on {on} only by its suspect trials")
    elif lead.decided_by:
        measure = matchup.measure(lead.decided_by)
        verb = "trails" if lead.hold == "behind" else "leads"
        if lead.is_proven:
            verb = "is proven better than"
        subject = f"it {verb.removesuffix(' than')}" if lead.ties else f"it {verb} {rival}"
        clauses.append(f"{subject} on {words.in_words(lead.decided_by, measure, uses, with_tally=True)}")
    if lead.is_ruled_out and contest.objective != "tests":
        why = f"loses over {100 * contest.margin:.0f} points on tests"
        if not matchup.measure("tests").baseline_value:
            why = "solves nothing"
        clauses.append(f"a variant that {why} is ruled out on any objective")
    return ", and ".join(clauses) or f"neither it nor {rival} solves any of the {count(len(matchup.tasks), 'task')}"


def _price(lead: Lead) -> Iterator[str]:
    cost = lead.matchup.measure("cost")
    if cost.missing:
        return
    ours, theirs = words.both_values("cost", cost)
    text = f"A trial costs {ours}, against {theirs} with {lead.rival}"
    if change := words.cost_change(cost_ratio(cost)):
        text += f": {change}"
    if cost.verdict != "inconclusive":
        text += ", a proven difference"
    yield f"{text}."


def _other_measures(lead: Lead, uses: Mapping[str, CheckUse]) -> Iterator[str]:
    measures = lead.matchup.measures()
    for verdict in ("better", "worse"):
        names = [name for name, measure in measures.items() if measure.verdict == verdict]
        names = [name for name in names if name not in (lead.decided_by, "cost")]
        names.sort(key=lambda name: name.startswith(CHECK))
        told = [words.noun(name, uses) for name in names[:MOST_NAMED]]
        if len(names) > MOST_NAMED:
            told.append(count(len(names) - MOST_NAMED, "other measure"))
        if told:
            also = "also " if lead.is_proven and verdict == "better" else ""
            yield f"It is {also}proven {verdict} on {_listed(told)}."


def _tasks_needed(lead: Lead) -> int | None:
    """Return how many tasks in all would settle a lead, if more of them are the remedy."""
    matchup = lead.matchup
    name = lead.decided_by
    if lead.hold == "open_tie" or (not name and lead.ties):
        name = lead.held_on or lead.ties[0]
    if not name or lead.hold in ("unpaired", "doubt", "suspect_rival"):
        return None
    if lead.hold == "open_ceiling" and lead.evidence >= lead.proof:
        return None
    if name == lead.decided_by and matchup.doubt(name) and sum(matchup.gains(name)) <= 0:
        return None
    measure = matchup.measure(name)
    if measure.note or measure.ceiling or (measure.is_narrow and name in lead.ties):
        return None
    needed = matchup.tasks_needed(name, lead.proof if name == lead.decided_by else PROOF)
    # Where a measure counts on only some tasks, so will the new ones.
    return round(needed * len(matchup.tasks) / measure.tasks)


def _what_would_settle(lead: Lead, needed: int | None, contest: Contest) -> Iterator[str]:
    matchup = lead.matchup
    uses = contest.scope.uses
    if lead.hold == "unpaired":
        yield f"It cannot be compared with {lead.rival}. {_how_to_pair(lead)}"
        yield "Or name only the variants that you are asking about."
        return
    if lead.hold == "suspect_rival":
        yield f"This counts as failures {matchup.mirror.doubt(lead.held_on)}"
        return
    if lead.hold == "doubt":
        on = words.noun(lead.held_on, uses)
        yield f"The choice does not survive, on {on}, counting as failures {matchup.doubt(lead.held_on)}"
        return
    deciding = matchup.measure(lead.decided_by) if lead.decided_by else None
    if deciding and deciding.note:
        yield deciding.note
    elif lead.decided_by and (doubt := matchup.doubt(lead.decided_by)):
        yield f"Its evidence counts as failures {doubt}"
    elif deciding and deciding.verdict == "better" and not lead.hold:
        yield "That lead is proven by itself. A choice takes more, since other measures and variants could have won."
    if lead.hold == "open_tie":
        yield f"The tie on {words.noun(lead.held_on, uses)} may be chance, and that comes first."
    if lead.hold == "open_ceiling":
        loss = f"{100 * large_loss(contest.margin):.0f} points on {words.noun(lead.held_on, uses)}"
        yield f"A saving decides once a loss of {loss} is ruled out, which takes more tasks."
    if needed:
        yield _price_of_more(lead, needed)
    if lead.ties:
        yield from _about_tie(lead.ties[0], matchup.measure(lead.ties[0]), contest)


def _how_to_pair(lead: Lead) -> str:
    if lead.matchup.tasks:
        return lead.matchup.measure(lead.held_on).note
    return "Run them side by side, with `autogpt compare`."


def _price_of_more(lead: Lead, needed: int) -> str:
    matchup = lead.matchup
    more = needed - len(matchup.tasks)
    cost = matchup.measure("cost")
    price = "an unknown cost"
    if not cost.missing:
        total = more * matchup.repeats * ((cost.baseline_value or 0) + (cost.variant_value or 0))
        price = f"about {dollars(total)} for it and {lead.rival}"
    return (
        f"Settling it would take about {count(more, 'more task')}, at {price}. "
        "Run the comparison again, with a higher --limit or --budget if need be."
    )


def _about_tie(name: str, measure: Measure, contest: Contest) -> Iterator[str]:
    if measure.ceiling:
        remedies = ["a check for each rule of your agent files", "a cheaper model"]
        if not all(revision.hides_tests for revision in contest.revisions.values()):
            remedies.append("hide_tests = true")
        yield f"Both pass nearly everything. What could tell them apart: {', or '.join(remedies)}."
    elif measure.is_narrow:
        margin = "10 points" if isinstance(measure, Rate) else "10%"
        yield f"Run no more tasks for {words.noun(name, contest.scope.uses)}: any difference is under {margin}."


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
