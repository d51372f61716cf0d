"""Explaining why a task has no fail-to-pass test: the reason, the decisive line of its log, and what to change."""

from collections.abc import Collection

from pytest_autogpt.core.records import Environment, InvalidReason, Verification
from pytest_autogpt.core.trees import SUBMODULE, Tree
from pytest_autogpt.execution.logs import MISSING_DEPENDENCY, decisive_line
from pytest_autogpt.runners.results import Results

_ADVICE: dict[InvalidReason, str] = {
    "flaky": "Its tests give different results on the same code. Only steadier tests can mend that.",
    "environment": "Install or declare what is missing, or provide it with setup_cmd in .autogpt/config.toml; "
    "then run `autogpt bench verify`.",
    "fix_fails": "If the tests need a service, a file or a build step, provide it with setup_cmd.",
    "already_passing": "Nothing to change: these tests cannot tell the fix from the code before it.",
}


def explain_invalid(fixed: Results, unsteady: Collection[str], tree: Tree) -> tuple[InvalidReason, str, str]:
    """Return the first reason that fits, its evidence, and advice. `fixed` is a test run with the real fix."""
    reason, evidence = _reason(fixed, unsteady)
    advice = _ADVICE[reason]
    if fixed.timed_out:
        advice = "Raise test_timeout in .autogpt/config.toml."
    elif reason in ("environment", "fix_fails"):
        if submodules := [path for path, file in tree.items() if file.mode == SUBMODULE]:
            advice = f"Snapshots lack submodules ({', '.join(submodules[:3])}): clone or copy them in setup_cmd."
        elif any(file.data.startswith(b"version https://git-lfs.") for file in tree.values()):
            advice = "Snapshots hold Git LFS pointers, not their content: copy those files in setup_cmd."
    return reason, evidence[:300], advice


def unloadable(before: Results, environment: Environment) -> Verification:
    """Return the verification of a task whose tests cannot even be loaded once its function is taken out."""
    return Verification(
        reason="breaks_import",
        evidence=decisive_line("\n".join(before.broken.values()) or before.log)[:300],
        advice="Nothing to change: the code does not load or build without these functions.",
        environment=environment,
    )


def _reason(fixed: Results, unsteady: Collection[str]) -> tuple[InvalidReason, str]:
    if unsteady:
        return "flaky", f"{min(unsteady)} both passed and failed"
    if fixed.setup_error:
        return "environment", fixed.setup_error
    if fixed.timed_out:
        return "fix_fails", "the tests do not finish within test_timeout"
    for output in [*fixed.broken.values(), *filter(MISSING_DEPENDENCY.search, fixed.failed.values())]:
        return "environment", decisive_line(output)
    if not fixed.ran:
        skipped = [f"every test is skipped: {why}" for why in fixed.skipped.values()]
        return "environment", skipped[0] if skipped else decisive_line(fixed.log.partition("\n")[2])
    for test, output in fixed.failed.items():
        return "fix_fails", f"{test}: {decisive_line(output)}"
    return "already_passing", f"all {len(fixed.passed)} tests that pass with the fix also pass without it"
