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
        lines = trial.run.final_message.splitlines() if trial.run else []
        # A command agent's last line is its report of its cost.
        last_words = one_line(" ".join(line for line in lines if not line.startswith("{")))
        yield "gave_up", f"Its last words were: {last_words}" if last_words else "It said nothing."
    elif verdict.reason == "timeout":
        yield "timeout", f"It was stopped after {seconds(trial.run.duration_s if trial.run else None)}."
    elif verdict.reason == "regression":
        yield "regression", describe_broken(list(verdict.failures), verdict.failure_count)
    yield from verdict.mistakes.items()


def _first_finding(trial: Trial, check: str) -> str:
    result = trial.checks[check]
    detail = one_line("".join(result.findings[:1]))
    if result.finding_count > 1:
        detail += f" (and {count(result.finding_count - 1, 'more finding')})"
    return detail
