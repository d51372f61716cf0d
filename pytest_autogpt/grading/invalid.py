"""Explaining why a task has no fail-to-pass test: the reason, the decisive line of its log, and what to change."""

import re
from collections.abc import Collection

from pytest_autogpt.core.records import Environment, InvalidReason, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.logs import MISSING_DEPENDENCY, decisive_line
from pytest_autogpt.tasks.listing import LARGEST_FILE
from pytest_autogpt.tasks.outside import how_to_fetch

_ADVICE: dict[InvalidReason, str] = {
    "flaky": "Its tests give different results on the same code. Only steadier tests can fix that.",
    "environment": "Check test_cmd, and provide what is missing with install_cmd or setup_cmd.",
    "fix_fails": "If the tests need a file or a build step, use setup_cmd; for a service, use services_cmd.",
    "already_passing": "Nothing to change: these tests cannot tell the fix from the code before it.",
}
_NO_SERVICE = r"connection refused|ECONNREFUSED|could not connect|can't connect|connection to server"
_REMEDIES = {
    r"^install_cmd": "Fix install_cmd. It sees only manifests and lock files; what needs more goes in setup_cmd.",
    r"^setup_cmd": "Fix setup_cmd.",
    _NO_SERVICE: "Start the service that the tests need with services_cmd.",
    r"DJANGO_SETTINGS_MODULE|settings are not configured|Apps aren't loaded": (
        "Name Django's settings in test_cmd, as in `python -m django test --settings=tests.settings {tests}`."
    ),
    r"KeyError: '(?-i:[A-Z_0-9]+)'|environment variable": "Set the variable in test_cmd, as in `NAME=value pytest`.",
    r"No module named|Cannot find (module|package)|fixture '.*' not found": (
        "Declare what is missing among the project's test dependencies, or install it with install_cmd."
    ),
    r": (command )?not found": "Install that program, or name another in test_cmd.",
    r"^no results came": "test_cmd hides our reporter from the runner. Have it write JUnit XML to {junit}.",
    r"report is over the limit": "Have the tests print less, or have test_cmd leave their output out of the report.",
}
_THEN = "The keys are in .autogpt/config.toml; afterwards, run `autogpt bench verify`."


def explain_invalid(fixed: Results, unsteady: Collection[str], tree: Tree) -> tuple[InvalidReason, str, str]:
    """Return the first reason that fits, its evidence, and advice. `fixed` is a test run with the real fix."""
    reason, evidence = _reason(fixed, unsteady)
    advice = _ADVICE[reason]
    if fixed.timed_out:
        advice = "Raise test_timeout in .autogpt/config.toml."
    elif reason in ("environment", "fix_fails"):
        remedy = _remedy_for(evidence) or advice
        advice = " ".join(filter(None, [how_to_fetch(tree), remedy, _THEN]))
    if fixed.refusal and reason != "flaky":
        advice = f"{fixed.refusal} Otherwise: {advice[0].lower()}{advice[1:]}"
    return reason, evidence[:300], advice


def left_out_by_seal(refusal: str) -> str:
    return f"Some tests do not pass with the real fix, so no patch is held to them. {refusal}"


def lacks_service(*outputs: str) -> bool:
    """Return whether there are failures, and each is of a service that cannot be reached."""
    return bool(outputs) and all(re.search(_NO_SERVICE, output, re.IGNORECASE) for output in outputs)


def unloadable(before: Results, environment: Environment) -> Verification:
    """Return the verification of a task whose tests cannot even be loaded once its function is taken out."""
    return Verification(
        reason="breaks_import",
        evidence=decisive_line("\n".join(before.broken.values()) or before.log)[:300],
        advice="Nothing to change: the code does not load or build without these functions.",
        environment=environment,
    )


def too_large(path: str) -> Verification:
    return Verification(
        reason="environment",
        evidence=f"{path} is over the limit of {LARGEST_FILE // 10**6} MB for one file",
        advice="Only commits without so large a file can be tasks. `autogpt bench mine --since` chooses those.",
    )


def _remedy_for(evidence: str) -> str:
    for sign, remedy in _REMEDIES.items():
        if re.search(sign, evidence, re.IGNORECASE):
            return remedy
    return ""


def _reason(fixed: Results, unsteady: Collection[str]) -> tuple[InvalidReason, str]:
    if unsteady:
        return "flaky", f"{min(unsteady)} both passed and failed"
    if fixed.setup_error:
        return "environment", fixed.setup_error
    if fixed.timed_out:
        return "fix_fails", "the tests do not finish within test_timeout"
    if fixed.broken:
        first_error = next(iter(fixed.broken.values()))
        return "environment", decisive_line(first_error)
    for output in fixed.failed.values():
        if MISSING_DEPENDENCY.search(output):
            return "environment", decisive_line(output)
    if not fixed.ran and fixed.skipped:
        why = next(iter(fixed.skipped.values()))
        return "environment", f"every test is skipped: {why}"
    if not fixed.ran and (summary := re.search(r"\b[1-9]\d* (passed|passing)\b", fixed.log)):
        return "environment", f"no results came from test_cmd, though it printed `{summary[0]}`"
    if not fixed.ran:
        return "environment", decisive_line(fixed.log.partition("\n")[2])
    if fixed.failed:
        test = next(iter(fixed.failed))
        return "fix_fails", f"{test}: {decisive_line(fixed.failed[test])}"
    return "already_passing", f"all {len(fixed.passed)} tests that pass with the fix also pass without it"
