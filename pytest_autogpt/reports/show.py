"""One task in full, for ``bench show``."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.agents.transcripts import as_text
from pytest_autogpt.analysis.audit import parts_in
from pytest_autogpt.core.records import PARTS, Task, Trial, Verification
from pytest_autogpt.core.text import count, dollars, seconds
from pytest_autogpt.reports.checks import describe_findings
from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.store.store import Store

MOST_LINES = 120
MOST_TARGETS = 30


def show_task(
    task: Task, found: Verification | None, fix: str, trials: Sequence[tuple[str, Trial]], store: Store
) -> Iterator[str]:
    yield f"{task.id}  {task.date[:10]}  {task.title}"
    yield from _section("prompt", task.prompt)
    if not found:
        yield from _section("target tests", "Not verified yet: run `autogpt bench verify`.")
    elif found.valid:
        more = [f"and {len(found.fail_to_pass) - MOST_TARGETS} more"] * (len(found.fail_to_pass) > MOST_TARGETS)
        yield from _section("target tests", "\n".join([*found.fail_to_pass[:MOST_TARGETS], *more]))
    else:
        yield from _section(f"not scored: {found.reason}", f"{found.evidence}\n{found.advice}")
    yield from _section("the real fix", fix)
    for variant, trial in trials:
        assert trial.verdict
        files = store.files(trial)
        yield from ("", f"===== {label_of(variant, trial)}: {trial.verdict.reason} ".ljust(80, "="))
        yield from (f"{label}: {value}" for label, value in facts_of(trial).items())
        if why := why_it_failed(trial):
            yield from _section("why", why)
        if trial.checks:
            yield from _section("checks", checks_of(trial))
        if trial.run or trial.starts:
            yield from _section("patch", read_text(files.patch), files.patch)
            yield from _section("transcript", transcript_of(files), files.transcript)


def label_of(variant: str, trial: Trial) -> str:
    return variant + (f", repeat {trial.repeat}" if trial.repeat > 1 else "")


def facts_of(trial: Trial) -> dict[str, str]:
    run = trial.run
    if not run:
        return {}
    facts = {
        "accepted": {True: "yes", False: "no", None: ""}[trial.accepted],
        "flags": ", ".join(trial.flags),
        "time": seconds(run.duration_s),
        "cost": dollars(run.cost_usd) + " (estimated)" * bool(run.estimate and run.cost_usd),
        "model": run.model,
        "agent version": run.version,
        "tokens": run.input_tokens and f"{run.input_tokens:,} in, {run.output_tokens or 0:,} out",
        "model calls": run.model_calls,
        "tool calls": run.tool_calls,
        "skills loaded": ", ".join(run.skills),
        "denied": "; ".join(run.denied),
        "parts": ", ".join(parts_in(trial)) or "none" * (PARTS in trial.inputs),
        "put back": ", ".join(trial.verdict.restored) if trial.verdict else "",
    }
    return {label: str(value) for label, value in facts.items() if value}


def why_it_failed(trial: Trial) -> str:
    verdict = trial.verdict
    failures = (f"{test}\n{output}" for test, output in verdict.failures.items()) if verdict else ()
    return "\n\n".join(filter(None, [verdict.detail if verdict else "", *failures]))


def checks_of(trial: Trial) -> str:
    """Return the findings of the checks that a trial failed, and then what the others said."""
    others = (
        f"check {name} {'passed' if result.counts else 'does not count'}{f': {result.detail}' if result.detail else ''}"
        for name, result in trial.checks.items()
        if result.state != "failed"
    )
    return "\n".join([*describe_findings(trial, most=MOST_LINES), *others])


def transcript_of(files: TrialFiles) -> str:
    """Return what the agent said and did. Output in no known form is returned as it is."""
    if (work := files.read_work()) and work.steps:
        return as_text(work.steps)
    printed = read_text(files.transcript)
    for steps_in in dict.fromkeys(preset.steps_in for preset in PRESETS):
        # A command may print JSON that only resembles a preset's.
        with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
            if steps := list(steps_in(printed)):
                return as_text(steps)
    return printed


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="replace")
    except FileNotFoundError:
        return "(the file is gone)"


def _section(title: str, text: str, whole: Path | None = None) -> Iterator[str]:
    lines = text.rstrip().splitlines() or ["(empty)"]
    yield from ("", f"----- {title} ".ljust(80, "-"), *(lines[:MOST_LINES] if whole else lines))
    if whole and len(lines) > MOST_LINES:
        yield f"... {count(len(lines) - MOST_LINES, 'more line')} in {whole}"
