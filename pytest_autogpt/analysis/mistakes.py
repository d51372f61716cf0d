"""Which trials of a variant share a mistake. No model is asked."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pytest_autogpt.analysis.checks import CheckScope
from pytest_autogpt.analysis.measures import CHECK
from pytest_autogpt.analysis.outcomes import Outcomes
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, one_line, seconds
from pytest_autogpt.grading.mistakes import describe_broken


class Case(NamedTuple):
    trial: Trial
    detail: str


def cases_by_kind(outcomes: Outcomes, scope: CheckScope) -> dict[str, list[Case]]:
    """Return the cases of each kind of mistake, with the most frequent kind first."""
    cases: dict[str, list[Case]] = defaultdict(list)
    for trials in outcomes.scored.values():
        for trial in trials:
            for kind, detail in own_mistakes(trial):
                cases[kind].append(Case(trial, detail))
            for name in trial.checks_failed:
                if trial.task in scope.counting.get(name, ()):
                    cases[CHECK + name].append(Case(trial, _first_finding(trial, name)))
    return dict(sorted(cases.items(), key=lambda item: (-len(item[1]), item[0])))


def own_mistakes(trial: Trial) -> Iterator[tuple[str, str]]:
    """Yield the kind and the detail of each of a trial's mistakes, other than its failed checks."""
    verdict = trial.verdict
    if verdict is None or verdict.passed:
        return
    if verdict.reason == "no_change":
        yield "gave_up", _last_words(trial)
    elif verdict.reason == "timeout":
        duration = trial.run.duration_s if trial.run else None
        yield "timeout", f"It was stopped after {seconds(duration)}."
    elif verdict.reason == "regression":
        yield "regression", describe_broken(list(verdict.failures), verdict.failure_count)
    yield from verdict.mistakes.items()


def _last_words(trial: Trial) -> str:
    message = trial.run.final_message if trial.run else ""
    # A command agent's last line is its report of its cost.
    lines = [line for line in message.splitlines() if not line.startswith("{")]
    if words := one_line(" ".join(lines)):
        return f"Its last words were: {words}"
    return "It said nothing."


def _first_finding(trial: Trial, check: str) -> str:
    result = trial.checks[check]
    detail = one_line("".join(result.findings[:1]))
    if result.finding_count > 1:
        detail += f" (and {count(result.finding_count - 1, 'more finding')})"
    return detail
