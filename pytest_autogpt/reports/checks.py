"""Checks' findings and tallies as plain text, for items, runs and ``autogpt doctor``."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_autogpt.core.checks import CheckResult
from pytest_autogpt.core.records import Trial
from pytest_autogpt.core.text import count, dollars

MOST_TRIALS_SHOWN = 10


def describe_findings(trial: Trial, most: int = 5) -> Iterator[str]:
    """Yield each failed check of a trial, with the first of its findings."""
    for name in trial.checks_failed:
        result = trial.checks[name]
        yield f"check {_title(name, result)} failed:"
        shown = result.findings[:most]
        for finding in shown:
            yield f"  {finding}"
        more = result.finding_count - len(shown)
        if more > 0:
            yield f"  and {more:,} more"


def describe_checks(trials: Sequence[Trial]) -> Iterator[str]:
    """Say how a run's trials fared with each check, and why solved ones were not accepted."""
    by_name: dict[str, list[CheckResult]] = {}
    for trial in trials:
        for name, result in trial.checks.items():
            by_name.setdefault(name, []).append(result)
    if not by_name:
        return
    scored = sum(trial.scored for trial in trials)
    accepted = sum(bool(trial.accepted) for trial in trials)
    yield f"Accepted, which is solved with every check passed: {accepted} of {count(scored, 'trial')}."
    for name, results in by_name.items():
        states = Counter(result.state for result in results)
        phrases = list(_exceptions(results, "trial"))
        judged = states["passed"] + states["failed"]
        if judged or not phrases:
            phrases.insert(0, f"passed {states['passed']} of {judged}")
        yield f"  {_title(name, results[0])}: {'; '.join(phrases)}"
    refused = [trial for trial in trials if trial.passed and trial.checks_failed]
    for trial in refused[:MOST_TRIALS_SHOWN]:
        yield f"Task {trial.task} is solved, but not accepted:"
        for line in describe_findings(trial, most=2):
            yield f"  {line}"
    if refused:
        rest = ""
        if len(refused) > MOST_TRIALS_SHOWN:
            rest = f"{len(refused) - MOST_TRIALS_SHOWN} more are not accepted. "
        yield f"{rest}`autogpt bench show TASK` has more of the findings."


def describe_calibration(results: Sequence[CheckResult]) -> str:
    """Say on what share of these real fixes a check counts."""
    counting = sum(result.state in ("passed", "idle") for result in results)
    share = f"counts on {counting} of the newest {count(len(results), 'valid task')}"
    return "\n".join([share, *_exceptions(results, "task")])


def describe_judging(costs: Sequence[float | None]) -> str:
    total = sum(cost for cost in costs if cost)
    sentence = f"The judge gave {count(len(costs), 'new answer')} for {dollars(total)}"
    if None in costs:
        sentence += f", and reported no cost for {costs.count(None)}"
    return f"{sentence}."


def broken_checks(trials: Sequence[Trial]) -> Mapping[str, str]:
    """Return why each check that gave no answer on some of these trials did not."""
    reasons = {}
    for trial in trials:
        for name, result in trial.checks.items():
            if result.state in ("broken", "waiting"):
                reasons[name] = result.detail
    return reasons


def _exceptions(results: Sequence[CheckResult], noun: str) -> Iterator[str]:
    if idle := sum(result.state == "idle" for result in results):
        yield f"had nothing to look at in {count(idle, noun)}"
    verbs = {
        "excused": "does not count on",
        "broken": "is broken, and blames nobody, on",
        "waiting": "is not asked yet for",
    }
    for state, verb in verbs.items():
        in_state = [result for result in results if result.state == state]
        if in_state:
            yield f"{verb} {count(len(in_state), noun)}: {in_state[0].detail.rstrip('.')}"


def _title(name: str, result: CheckResult) -> str:
    if result.kind == "ask":
        return f"{name} (model-judged)"
    return name
