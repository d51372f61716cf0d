"""What ``autogpt rules`` prints."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from pytest_autogpt.checks.rules.records import Rule
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.text import count, dollars, first_few, one_line, percent
from pytest_autogpt.reports.terminal import wrapped
from pytest_autogpt.run.first_config import as_toml, line_of
from pytest_autogpt.run.rules import RuleSurvey

LONGEST_RULE = 110


def survey_json(survey: RuleSurvey) -> dict[str, object]:
    keys = ("part", "says", "check", "followed", "fixes", "visible", "why")
    return {
        "rules": [{key: getattr(rule, key) for key in keys} for rule in survey.rules],
        "checks": "\n".join(map(as_toml, survey.new_checks)),
        "unasked": survey.unasked,
        "orphans": survey.orphans,
        "cost_usd": survey.spent,
    }


def describe_survey(survey: RuleSurvey, config: Config, *, written_to: Path | None) -> Iterator[str]:
    demands = {suggested.name: suggested.check for suggested in survey.new_checks} | config.checks
    for part, rules in itertools.groupby(survey.rules, key=lambda rule: rule.part):
        yield ""
        yield one_line(part)
        for rule in rules:
            yield f'  "{one_line(rule.says, LONGEST_RULE)}"'
            if rule.check:
                check = demands[rule.check]
                yield f"      check {rule.check}, {_standing(rule)}"
                for key in (check.kind, "paths", "when"):
                    if getattr(check, key):
                        yield f"      {one_line(line_of(check, key), LONGEST_RULE)}"
            elif rule.is_ignored:
                yield f"      your team does not follow it: {one_line(rule.why, 200)}"
            else:
                yield f"      no check: {one_line(rule.why, 200)}"
    yield ""
    for paragraph in (" ".join(_totals(survey)), *_next_steps(survey, config, written_to)):
        yield from wrapped(paragraph)


def _standing(rule: Rule) -> str:
    if rule.followed is None:
        return "which no real fix has tried"
    return f"followed by {percent(rule.followed)} of {count(rule.fixes, 'recent commit')}"


def _lacks_a_check(rule: Rule) -> bool:
    return rule.visible and not rule.check and not rule.is_ignored


def _totals(survey: RuleSurvey) -> Iterator[str]:
    checked = sum(rule.check is not None for rule in survey.rules)
    verb = "has" if checked == 1 else "have"
    yield f"Of {count(len(survey.rules), 'rule')}, {checked} {verb} a check."
    if ignored := sum(rule.is_ignored for rule in survey.rules):
        yield f"Your own commits mostly break {count(ignored, 'rule')}."
        yield "Unless the check is wrong, follow such a rule or cut it."
    if unseen := sum(not rule.visible for rule in survey.rules):
        yield f"No trial could show {unseen}."
    if survey.unpriced:
        yield f"Spent {dollars(survey.spent)}, and {count(survey.unpriced, 'run')} that reported no cost."
    else:
        yield f"Spent {dollars(survey.spent)}."


def _next_steps(survey: RuleSurvey, config: Config, written_to: Path | None) -> Iterator[str]:
    if survey.unasked:
        yield f"The budget or the time limit left out {first_few(survey.unasked)}. Run this again to go on."
    if survey.orphans:
        names = ", ".join(survey.orphans)
        yield f"The agent files no longer have the rules of these checks, so remove them from the config: {names}."
    if survey.may_retry:
        dropped = count(len(survey.may_retry), "proposal")
        yield f"--retry tells the agent why {dropped} did not hold, and pays for one more try."
    if not config.bench.judge and any(_lacks_a_check(rule) for rule in survey.rules):
        yield (
            "A rule that takes judgement can be a question to a model, which is paid for in every trial. "
            "To have those proposed too, set `judge` under [bench] to an agent."
        )
    new = count(len(survey.new_checks), "check")
    if survey.new_checks and not written_to:
        yield f"Next: add --write to put the {new} in the config. That costs nothing."
    elif survey.new_checks:
        yield f"Added {new} to {written_to}. A model proposed them, so read them before you commit."
        if config.bench.objective == "tests":
            yield 'With objective = "accepted" under [bench], checks also decide between variants.'
        yield "Next: `autogpt compare` shows which rules the agent follows."
