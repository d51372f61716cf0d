"""What became of each skill in a run of ``evolve``: for the terminal, and as the text of a pull request."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_autogpt.analysis.comparison import cost_phrase
from pytest_autogpt.analysis.screening import is_worth_testing
from pytest_autogpt.core.text import count, one_line, points, printable
from pytest_autogpt.evolution.report import measure_rows
from pytest_autogpt.evolution.sentences import describe_measurement, describe_screening, headline
from pytest_autogpt.evolution.skills import history
from pytest_autogpt.evolution.skills.library import Library, Version
from pytest_autogpt.reports.markdown import escaped, fenced, markdown_table

MOST_SHOWN = 4000
"""The most characters of a skill that the summary quotes, since a pull request's text is limited."""
LONGEST_TITLE = 100

_VERBS = {"promoted": "add", "validated": "consider", "deprecated": "take out", "harmful": "consider taking out"}
_FOR_THE_REVIEWER = (
    "The test was on tasks that the learner never saw, and shows only what it measures, so read the text before you "
    "merge. `autogpt skills rollback NAME` undoes a promotion."
)


@dataclass(frozen=True, kw_only=True)
class Fate:
    name: str
    outcome: str
    why: str
    details: tuple[str, ...] = ()
    version: Version | None = None


def winner_beside(library: Library, version: Version) -> str | None:
    """Return the skill that was screened with this candidate and then proven, if that explains the candidate's wins."""
    screened = version.screening
    if not (screened and screened.batch) or is_worth_testing(screened.odds, after_a_winner=True):
        return None
    beside = {event.version for event in library.events(history.Screened) if event.batch == screened.batch}
    proven = (each for each in library.events(history.Measured) if each.verdict in ("better", "cheaper"))
    return next((each.name for each in proven if each.version in beside - {screened.version}), None)


def fates(library: Library, since: str, passed_over: Mapping[Version, str]) -> list[Fate]:
    """Return the fate of each skill that has an event after the time `since`, or was refused or passed over."""
    touched = dict.fromkeys(passed_over, False)
    for event in (event for event, _ in library.timeline if event.time > since and event.name in library.entries):
        entry = library.entries[event.name]
        version = entry.own if event.own else entry.versions[event.version]
        if version and version.skill.version == event.version:
            touched[version] = touched.get(version, False) or isinstance(event, history.Promoted)
    found = [_fate(library, version, passed_over.get(version), is_new) for version, is_new in touched.items()]
    found.sort(key=lambda fate: not _needs_review(fate))
    refused = {
        name: why for each in library.events(history.Learnt) if each.time > since for name, why in each.refused.items()
    }
    return [*found, *(Fate(name=name, outcome="refused", why=why) for name, why in refused.items())]


def for_terminal(found: list[Fate]) -> Iterator[str]:
    yield from (f"  {fate.name}: {fate.outcome}. {fate.why}" for fate in found)


def title_of(found: list[Fate]) -> str:
    """Return one line on what the skills that need a review are, and do."""
    changed = [(fate, fate.version.skill) for fate in found if fate.version and _needs_review(fate)]
    if not changed:
        return "No skill was proven to help"
    phrases = [f"{_VERBS[fate.outcome]} the {skill.kind} {skill.name}" for fate, skill in changed]
    title = ", and ".join(phrases)
    if len(changed) == 1:
        title += f": {changed[0][1].description.rstrip('.')}"
    return one_line(title[0].upper() + title[1:], LONGEST_TITLE)


def for_commit(found: list[Fate]) -> str:
    """Return the message of a commit that holds the promotions and deprecations among these."""
    committed = [fate for fate in found if fate.outcome in ("promoted", "deprecated")]
    title = title_of(committed)
    paragraphs = []
    for fate in committed:
        assert fate.version
        description = fate.version.skill.description
        if description.rstrip(".") not in title:
            paragraphs.append(f"{fate.name}: {description}")
        paragraphs += [fate.why, *fate.details[-1:]]
    if others := [f"{fate.name} ({fate.outcome})" for fate in found if fate not in committed]:
        paragraphs.append(f"Also tried: {', '.join(others)}.")
    if any(fate.outcome == "promoted" for fate in committed):
        paragraphs.append(_FOR_THE_REVIEWER)
    body = [textwrap.fill(printable(paragraph), 72, break_on_hyphens=False) for paragraph in paragraphs]
    return "\n\n".join([printable(title), *body]) + "\n"


def for_pull_request(found: list[Fate], spent: str, *, is_paused: bool) -> Iterator[str]:
    yield from (f"### {escaped(title_of(found))}", "")
    for fate in filter(_needs_review, found):
        assert fate.version
        skill = fate.version.skill
        yield from (f"**{escaped(skill.name)}**, {fate.outcome}. {escaped(fate.why)}", "")
        if skill.kind == "cut":
            yield f"It {'puts this in the place of' if skill.body else 'takes out'} {escaped(skill.part)}.\n"
        text = skill.text if skill.kind == "skill" else skill.body
        if len(text) > MOST_SHOWN:
            text = f"{text[:MOST_SHOWN]}\n[...]"
        if text:
            yield from fenced(text)
        yield from (f"{escaped(line)}\n" for line in fate.details)
        if rows := measure_rows(fate.version):
            yield from markdown_table(rows)
    if any(fate.outcome == "promoted" for fate in found):
        yield from (_FOR_THE_REVIEWER, "")
    if others := [[fate.name, fate.outcome, fate.why] for fate in found if not _needs_review(fate)]:
        yield from markdown_table([["skill", "outcome", "why"], *others], is_text=True)
    if is_paused:
        yield from ("The command was paused, so this round is not finished. Running it again goes on from here.", "")
    yield escaped(spent)


def _needs_review(fate: Fate) -> bool:
    return fate.outcome in _VERBS


def _fate(library: Library, version: Version, problem: str | None, was_promoted: bool) -> Fate:
    last, measured = version.last_look, version.measurement
    details = [describe_screening(version.screening)] if version.screening else []
    details += [describe_measurement(measured)] if measured else []
    outcome, why = _outcome(library, version, was_promoted)
    if problem:
        outcome, why = "passed over", problem
    elif isinstance(last, history.Screened) and outcome not in ("promoted", "deprecated"):
        why = f"{describe_screening(last)} {why}"
    return Fate(name=version.skill.name, outcome=outcome, why=why, details=tuple(details), version=version)


def _outcome(library: Library, version: Version, was_promoted: bool) -> tuple[str, str]:
    last, is_in_use = version.last_look, version.state == "production"
    if version.is_harmful and (harm := version.measurement) and (last is harm or not is_in_use):
        return "harmful" if is_in_use else "deprecated", f"It is proven to do harm: {_result(harm)}."
    if was_promoted and is_in_use and (proof := version.measurement):
        return "promoted", f"It is proven to help: {_result(proof)}."
    if isinstance(last, history.Measured):
        if last.verdict != "inconclusive":
            return "kept" if is_in_use else version.state, f"It is proven to help: {_result(last)}."
        lacks = "The tests are not shown to hold" if last.obstacle == "guard" else "No difference is proven"
        return "kept" if is_in_use else "not proven", f"{lacks}: {_result(last)}."
    if is_in_use:
        return (
            "kept",
            "It waits for a test by removal." if last and last.passed else "That is no reason to test it by removal.",
        )
    if last and not last.passed:
        return "screened out", "That is not worth an attempt."
    if winner := winner_beside(library, version):
        return "not tested", f"Its wins are explained by {winner}, which it was screened with."
    return "waiting", "It has not been tested on held-out tasks yet."


def _result(found: history.Measured) -> str:
    tests = "" if found.objective == "tests" else f" and {points(found.effect)} points in tests passed"
    cheaper = f", {cost_phrase(found.cost_ratio)}" if found.verdict == "cheaper" and not tests else ""
    return f"{headline(found)}{tests}, on {count(found.tasks, 'held-out task')}{cheaper}"
