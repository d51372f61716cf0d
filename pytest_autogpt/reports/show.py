"""One task in full, for ``bench show``."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.agents.transcripts import as_text
from pytest_autogpt.core.records import PARTS, Task, Trial, Verification
from pytest_autogpt.core.text import count, dollars, seconds
from pytest_autogpt.reports.add_ons import describe_use
from pytest_autogpt.reports.checks import describe_findings
from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.store.store import Store

MOST_LINES = 120
MOST_TARGETS = 30


def show_task(
    task: Task, verification: Verification | None, fix: str, trials: Sequence[tuple[str, Trial]], store: Store
) -> Iterator[str]:
    yield f"{task.id}  {task.date[:10]}  {task.title}"
    yield from _section("prompt", task.prompt)
    if not verification:
        yield from _section("target tests", "Not verified yet: run `autogpt bench verify`.")
    elif verification.valid:
        yield from _section("target tests", _first_targets(verification.fail_to_pass))
    else:
        yield from _section(f"not scored: {verification.reason}", f"{verification.evidence}\n{verification.advice}")
    yield from _section("the real fix", fix)
    for variant, trial in trials:
        yield from _show_trial(variant, trial, store.files(trial))


def _first_targets(targets: Sequence[str]) -> str:
    lines = list(targets[:MOST_TARGETS])
    if len(targets) > MOST_TARGETS:
        lines.append(f"and {len(targets) - MOST_TARGETS} more")
    return "\n".join(lines)


def _show_trial(variant: str, trial: Trial, files: TrialFiles) -> Iterator[str]:
    assert trial.verdict
    yield ""
    yield f"===== {label_of(variant, trial)}: {trial.verdict.reason} ".ljust(80, "=")
    for label, value in facts_of(trial).items():
        yield f"{label}: {value}"
    why = why_it_failed(trial)
    if why:
        yield from _section("why", why)
    if trial.checks:
        yield from _section("checks", checks_of(trial))
    if trial.run or trial.starts:
        yield from _section("patch", read_text(files.patch), files.patch)
        yield from _section("transcript", transcript_of(files), files.transcript)


def label_of(variant: str, trial: Trial) -> str:
    if trial.repeat > 1:
        return f"{variant}, repeat {trial.repeat}"
    return variant


def facts_of(trial: Trial) -> dict[str, str]:
    run = trial.run
    if not run:
        return {}
    cost = dollars(run.cost_usd)
    if run.estimate and run.cost_usd:
        cost += " (estimated)"
    tokens = ""
    if run.input_tokens:
        tokens = f"{run.input_tokens:,} in, {run.output_tokens or 0:,} out"
    parts = ", ".join(trial.parts)
    if not parts and PARTS in trial.inputs:
        parts = "none"
    facts = {
        "accepted": {True: "yes", False: "no", None: ""}[trial.accepted],
        "flags": ", ".join(trial.flags),
        "time": seconds(run.duration_s),
        "cost": cost,
        "model": run.model,
        "agent version": run.version,
        "tokens": tokens,
        "model calls": run.model_calls,
        "tool calls": run.tool_calls,
        "skills loaded": ", ".join(run.skills),
        "add-ons": ", ".join(map(describe_use, run.add_ons)),
        "denied": "; ".join(run.denied),
        "parts": parts,
        "put back": ", ".join(trial.verdict.restored) if trial.verdict else "",
    }
    return {label: str(value) for label, value in facts.items() if value}


def why_it_failed(trial: Trial) -> str:
    verdict = trial.verdict
    if not verdict:
        return ""
    paragraphs = []
    if verdict.detail:
        paragraphs.append(verdict.detail)
    for test, output in verdict.failures.items():
        paragraphs.append(f"{test}\n{output}")
    return "\n\n".join(paragraphs)


def checks_of(trial: Trial) -> str:
    """Return the findings of the checks that a trial failed, and then what the others said."""
    lines = list(describe_findings(trial, most=MOST_LINES))
    for name, result in trial.checks.items():
        if result.state == "failed":
            continue
        outcome = "passed" if result.counts else "does not count"
        line = f"check {name} {outcome}"
        if result.detail:
            line += f": {result.detail}"
        lines.append(line)
    return "\n".join(lines)


def transcript_of(files: TrialFiles) -> str:
    """Return what the agent said and did. Output in no known form is returned as it is."""
    work = files.read_work()
    if work and work.steps:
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
    """Yield a text under its title. A long one is cut short if `whole` names the file that has all of it."""
    lines = text.rstrip().splitlines() or ["(empty)"]
    yield ""
    yield f"----- {title} ".ljust(80, "-")
    if whole and len(lines) > MOST_LINES:
        yield from lines[:MOST_LINES]
        yield f"... {count(len(lines) - MOST_LINES, 'more line')} in {whole}"
    else:
        yield from lines
