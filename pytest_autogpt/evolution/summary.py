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
    beside.discard(screened.version)
    for measured in library.events(history.Measured):
        if measured.verdict in ("better", "cheaper") and measured.version in beside:
            return measured.name
    return None


def fates(library: Library, since: str, passed_over: Mapping[Version, str]) -> list[Fate]:
    """Return the fate of each skill that has an event after the time `since`, or was refused or passed over."""
    was_promoted = dict.fromkeys(passed_over, False)
    for event, _ in library.timeline:
        if event.time <= since or event.name not in library.entries:
            continue
        entry = library.entries[event.name]
        version = entry.own if event.own else entry.versions[event.version]
        if version and version.skill.version == event.version:
            was_promoted.setdefault(version, False)
            if isinstance(event, history.Promoted):
                was_promoted[version] = True
    all_fates = [
        _fate(library, version, passed_over.get(version), promoted) for version, promoted in was_promoted.items()
    ]
    all_fates.sort(key=lambda fate: not _needs_review(fate))

    refused: dict[str, str] = {}
    for learnt in library.events(history.Learnt):
        if learnt.time > since:
            refused.update(learnt.refused)
    for name, why in refused.items():
        all_fates.append(Fate(name=name, outcome="refused", why=why))
    return all_fates


def for_terminal(fates: list[Fate]) -> Iterator[str]:
    for fate in fates:
        yield f"  {fate.name}: {fate.outcome}. {fate.why}"


def title_of(fates: list[Fate]) -> str:
    """Return one line on what the skills that need a review are, and do."""
    changed = [(fate, fate.version.skill) for fate in fates if fate.version and _needs_review(fate)]
    if not changed:
        return "No skill was proven to help"
    phrases = [f"{_VERBS[fate.outcome]} the {skill.kind} {skill.name}" for fate, skill in changed]
    title = ", and ".join(phrases)
    if len(changed) == 1:
        _, skill = changed[0]
        title += f": {skill.description.rstrip('.')}"
    return one_line(title[0].upper() + title[1:], LONGEST_TITLE)


def for_commit(fates: list[Fate]) -> str:
    """Return the message of a commit that holds the promotions and deprecations among these."""
    committed = [fate for fate in fates if fate.outcome in ("promoted", "deprecated")]
    title = title_of(committed)
    paragraphs = []
    for fate in committed:
        assert fate.version
        description = fate.version.skill.description
        if description.rstrip(".") not in title:
            paragraphs.append(f"{fate.name}: {description}")
        paragraphs += [fate.why, *fate.details[-1:]]
    if others := [f"{fate.name} ({fate.outcome})" for fate in fates if fate not in committed]:
        paragraphs.append(f"Also tried: {', '.join(others)}.")
    if any(fate.outcome == "promoted" for fate in committed):
        paragraphs.append(_FOR_THE_REVIEWER)
    body = [textwrap.fill(printable(paragraph), 72, break_on_hyphens=False) for paragraph in paragraphs]
    return "\n\n".join([printable(title), *body]) + "\n"


def for_pull_request(fates: list[Fate], spent: str, *, is_paused: bool) -> Iterator[str]:
    yield from (f"### {escaped(title_of(fates))}", "")
    for fate in filter(_needs_review, fates):
        yield from _for_review(fate)
    if any(fate.outcome == "promoted" for fate in fates):
        yield from (_FOR_THE_REVIEWER, "")
    if others := [[fate.name, fate.outcome, fate.why] for fate in fates if not _needs_review(fate)]:
        yield from markdown_table([["skill", "outcome", "why"], *others], is_text=True)
    if is_paused:
        yield from ("The command was paused, so this round is not finished. Running it again goes on from here.", "")
    yield escaped(spent)


def _for_review(fate: Fate) -> Iterator[str]:
    """Yield the Markdown that shows one skill's text and its evidence."""
    assert fate.version
    skill = fate.version.skill
    yield from (f"**{escaped(skill.name)}**, {fate.outcome}. {escaped(fate.why)}", "")
    if skill.kind == "cut" and skill.body:
        yield f"It puts this in the place of {escaped(skill.part)}.\n"
    elif skill.kind == "cut":
        yield f"It takes out {escaped(skill.part)}.\n"
    text = skill.text if skill.kind == "skill" else skill.body
    if len(text) > MOST_SHOWN:
        text = f"{text[:MOST_SHOWN]}\n[...]"
    if text:
        yield from fenced(text)
    for line in fate.details:
        yield f"{escaped(line)}\n"
    if rows := measure_rows(fate.version):
        yield from markdown_table(rows)


def _needs_review(fate: Fate) -> bool:
    return fate.outcome in _VERBS


def _fate(library: Library, version: Version, problem: str | None, was_promoted: bool) -> Fate:
    last = version.last_look
    details = []
    if version.screening:
        details.append(describe_screening(version.screening))
    if version.measurement:
        details.append(describe_measurement(version.measurement))
    outcome, why = _outcome(library, version, was_promoted)
    if problem:
        outcome = "passed over"
        why = problem
    elif isinstance(last, history.Screened) and outcome not in ("promoted", "deprecated"):
        why = f"{describe_screening(last)} {why}"
    return Fate(name=version.skill.name, outcome=outcome, why=why, details=tuple(details), version=version)


def _outcome(library: Library, version: Version, was_promoted: bool) -> tuple[str, str]:
    """Return the word for what became of a version, and the sentence that says why."""
    if version.state == "production":
        return _outcome_in_production(version, was_promoted)
    last = version.last_look
    if version.is_harmful and version.measurement:
        return "deprecated", f"It is proven to do harm: {_result(version.measurement)}."
    if isinstance(last, history.Measured):
        if last.verdict == "inconclusive":
            return "not proven", _lack_of_proof(last)
        return version.state, _proof_of_help(last)
    if last and not last.passed:
        return "screened out", "That is not worth an attempt."
    if winner := winner_beside(library, version):
        return "not tested", f"Its wins are explained by {winner}, which it was screened with."
    return "waiting", "It has not been tested on held-out tasks yet."


def _outcome_in_production(version: Version, was_promoted: bool) -> tuple[str, str]:
    last = version.last_look
    measured = version.measurement
    if version.is_harmful and measured and last is measured:
        return "harmful", f"It is proven to do harm: {_result(measured)}."
    if was_promoted and measured:
        return "promoted", _proof_of_help(measured)
    if isinstance(last, history.Measured):
        if last.verdict == "inconclusive":
            return "kept", _lack_of_proof(last)
        return "kept", _proof_of_help(last)
    if last and last.passed:
        return "kept", "It waits for a test by removal."
    return "kept", "That is no reason to test it by removal."


def _proof_of_help(measured: history.Measured) -> str:
    return f"It is proven to help: {_result(measured)}."


def _lack_of_proof(measured: history.Measured) -> str:
    if measured.obstacle == "guard":
        return f"The tests are not shown to hold: {_result(measured)}."
    return f"No difference is proven: {_result(measured)}."


def _result(measured: history.Measured) -> str:
    tasks = count(measured.tasks, "held-out task")
    if measured.objective != "tests":
        return f"{headline(measured)} and {points(measured.effect)} points in tests passed, on {tasks}"
    if measured.verdict == "cheaper":
        return f"{headline(measured)}, on {tasks}, {cost_phrase(measured.cost_ratio)}"
    return f"{headline(measured)}, on {tasks}"
