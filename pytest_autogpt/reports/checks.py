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
        yield from (f"  {finding}" for finding in result.findings[:most])
        if (more := result.finding_count - len(result.findings[:most])) > 0:
            yield f"  and {more:,} more"


def describe_checks(trials: Sequence[Trial]) -> Iterator[str]:
    """Say how a run's trials fared with each check, and why solved ones were not accepted."""
    by_name: dict[str, list[CheckResult]] = {}
    for trial in trials:
        for name, result in trial.checks.items():
            by_name.setdefault(name, []).append(result)
    if not by_name:
        return
    scored, accepted = (sum(map(test, trials)) for test in (lambda t: t.scored, lambda t: bool(t.accepted)))
    yield f"Accepted, which is solved with every check passed: {accepted} of {count(scored, 'trial')}."
    for name, results in by_name.items():
        states = Counter(each.state for each in results)
        tally = f"passed {states['passed']} of {states['passed'] + states['failed']}"
        yield f"  {_title(name, results[0])}: {'; '.join([tally, *_exceptions(results, 'trial')])}"
    refused = [trial for trial in trials if trial.passed and trial.checks_failed]
    for trial in refused[:MOST_TRIALS_SHOWN]:
        yield f"Task {trial.task} is solved, but not accepted:"
        yield from (f"  {line}" for line in describe_findings(trial, most=2))
    if refused:
        rest = f"{len(refused) - MOST_TRIALS_SHOWN} more are not accepted. " * (len(refused) > MOST_TRIALS_SHOWN)
        yield f"{rest}`autogpt bench show TASK` has more of the findings."


def describe_calibration(results: Sequence[CheckResult]) -> str:
    """Say on what share of these real fixes a check counts."""
    counting = sum(result.state in ("passed", "idle") for result in results)
    share = f"counts on {counting} of the newest {count(len(results), 'valid task')}"
    return "\n".join([share, *_exceptions(results, "task")])


def describe_judging(costs: Sequence[float | None]) -> str:
    unknown = f", and reported no cost for {costs.count(None)}" if None in costs else ""
    return f"The judge gave {count(len(costs), 'new answer')} for {dollars(sum(filter(None, costs)))}{unknown}."


def broken_checks(trials: Sequence[Trial]) -> Mapping[str, str]:
    """Return why each check that gave no answer on some of these trials did not."""
    results = (item for trial in trials for item in trial.checks.items())
    return {name: result.detail for name, result in results if result.state in ("broken", "waiting")}


def _exceptions(results: Sequence[CheckResult], noun: str) -> Iterator[str]:
    if idle := sum(result.state == "idle" for result in results):
        yield f"had nothing to look at in {count(idle, noun)}"
    verbs = {
        "excused": "does not count on",
        "broken": "is broken, and blames nobody, on",
        "waiting": "is not asked yet for",
    }
    for state, verb in verbs.items():
        if found := [each for each in results if each.state == state]:
            yield f"{verb} {count(len(found), noun)}: {found[0].detail.rstrip('.')}"


def _title(name: str, result: CheckResult) -> str:
    return f"{name} (model-judged)" if result.kind == "ask" else name
