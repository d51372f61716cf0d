"""The list of tasks, and the funnel from commits to valid ones."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.core.text import count, printable
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.flags import MEANINGS, flags_of, is_thin
from pytest_autogpt.tasks.funnel import Funnel, describe_funnels

CHECK_THE_TASKS = "autogpt bench run --agent oracle --limit 5 -n auto, which checks your tasks at no cost"

Status = Literal["unverified", "valid", "invalid"]


@dataclass(frozen=True, kw_only=True)
class Row:
    """One entry of ``bench tasks --json``."""

    id: str
    source: str
    commit: str
    date: str
    title: str
    prompt: str
    test_files: tuple[str, ...]
    source_files: tuple[str, ...]
    status: Status
    reason: str | None
    evidence: str
    targets: tuple[str, ...]
    environment: str | None
    size: int | None = None
    """The lines that its fix adds and removes in the source. None if that was not read."""
    flags: tuple[str, ...]
    split: Literal["train", "held_out"]


@dataclass(frozen=True, kw_only=True)
class Filter:
    """The options of ``bench tasks``."""

    sources: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    status: str | None = None
    min_size: int | None = None
    max_size: int | None = None

    @property
    def needs_fixes(self) -> bool:
        return bool(self.flags) or self.min_size is not None or self.max_size is not None

    def takes(self, row: Row) -> bool:
        if self.sources and row.source not in self.sources:
            return False
        flags = {*row.flags, "any"} if row.flags else {"none"}
        if self.flags and flags.isdisjoint(self.flags):
            return False
        if self.status not in (None, row.status):
            return False
        size = row.size or 0
        if self.max_size is not None and size > self.max_size:
            return False
        return size >= (self.min_size or 0)


def _status(verification: Verification | None) -> Status:
    if not verification:
        return "unverified"
    if verification.valid:
        return "valid"
    return "invalid"


def row_of(task: Task, verification: Verification | None, *, is_held_out: bool) -> Row:
    known = verification or Verification()
    environment = None
    if verification and verification.reason != "duplicate":
        environment = verification.environment.kind
    return Row(
        id=task.id,
        source=task.source,
        commit=task.commit,
        date=task.date,
        title=task.title,
        prompt=task.prompt,
        test_files=task.test_files,
        source_files=task.source_files,
        status=_status(verification),
        reason=known.reason,
        evidence=known.evidence,
        targets=known.fail_to_pass,
        environment=environment,
        flags=("thin_prompt",) if is_thin(task.prompt) else (),
        split="held_out" if is_held_out else "train",
    )


def with_fix(row: Row, task: Task, fix: Fix) -> Row:
    return replace(row, size=fix.size, flags=tuple(flags_of(task, fix)))


def table(listed: Sequence[Row]) -> Iterator[str]:
    yield f"{'task':<12}{'source':<9}{'date':<12}{'size':>5}  {'status':<17}title"
    for row in listed:
        title = row.title
        if len(title) > 70:
            title = title[:67] + "..."
        for flag in row.flags:
            title += f" [{flag}]"
        if row.split == "held_out":
            title += " [held out]"
        size = "-" if row.size is None else row.size
        status = row.reason or row.status
        yield f"{row.id:<12}{row.source:<9}{row.date[:10]:<12}{size:>5}  {status:<17}{title}"


def legend(listed: Sequence[Row]) -> Iterator[str]:
    yield "Size is the lines that the real fix adds and removes. `autogpt bench tasks ID` shows what the agent gets."
    for flag, number in Counter(flag for row in listed for flag in row.flags).most_common():
        yield f"{number:>7}  {flag}: {MEANINGS[flag]}"
    yield ""


def preview(row: Row, prompt: str, context: TaskContext, unstated: Sequence[str]) -> Iterator[str]:
    """Yield one task as its agent will get it, with nothing of its fix."""
    task = context.task
    yield f"{row.id}  {row.source}  {count(row.size or 0, 'line')}  {row.reason or row.status}  {row.title}"
    for flag in row.flags:
        yield f"{flag}: {MEANINGS[flag]}"
    for detail in unstated:
        yield f"The hidden tests need this, which the prompt does not say: {detail}"
    yield ""
    yield "----- the prompt ".ljust(80, "-")
    yield prompt.rstrip("\n")
    yield ""
    yield "----- the snapshot ".ljust(80, "-")
    changed = ""
    if task.recipe:
        changed = f", without the answer in {', '.join(task.source_files)}"
    yield f"The code of the commit {task.parent[:10]}{changed}, with no history. Each variant adds its agent files."
    tests = ", ".join(task.test_files)
    if not context.settings.hide_tests:
        yield f"It has the task's tests: {tests}"
    elif task.recipe:
        yield f"It lacks these test files: {tests}"
    else:
        yield f"It lacks the changes to these test files: {tests}"


def describe_pin(git: Git, commit: str, rev: str) -> Iterator[str]:
    if not commit:
        return
    line = f"Tasks from today's code were made from the commit {commit[:10]}, and stay pinned to it."
    if git.resolve(rev) != commit:
        line += " `autogpt bench mine --refresh` makes new ones, whose trials are paid for anew."
    yield line


_LOST = {
    "flaky": "have only tests that both pass and fail",
    "environment": "have tests that cannot run",
    "fix_fails": "have tests that fail with the real fix",
    "already_passing": "have no test that needs the fix",
    "breaks_import": "leave code that does not load",
    "duplicate": "share a change or a function with a valid task",
}


def funnel(
    tasks: Sequence[Task],
    funnels: Mapping[str, Funnel],
    verified: Mapping[str, Verification],
    *,
    excluded: int,
    logs: Path,
    notes: Sequence[str],
) -> Iterator[str]:
    valid = {task: verification for task, verification in verified.items() if verification.valid}
    lost = {task: verification for task, verification in verified.items() if not verification.valid}
    yield from describe_funnels(funnels)
    if len(funnels) > 1:
        yield from ("All sources:", f"{len(tasks) + excluded:>7}  tasks")
    if excluded:
        yield f"{excluded:>7}  of them are excluded in .autogpt/tasks.toml"
    if len(verified) < len(tasks):
        yield f"{len(tasks) - len(verified):>7}  of them are not verified yet"
    reasons = Counter(verification.reason for verification in lost.values())
    for reason, number in reasons.most_common():
        yield f"{number:>7}  of them {_LOST[str(reason)]} ({reason})"
    by_source = Counter(task.source for task in tasks if task.id in valid)
    dated = sum(verification.environment.kind == "dated" for verification in valid.values())
    yield _valid_line(by_source, dated)
    yield ""
    faulty = {task: verification for task, verification in lost.items() if verification.reason != "duplicate"}
    yield from describe_lost_tasks(faulty, logs)
    own_notes = [note for verification in verified.values() for note in verification.notes]
    yield from dict.fromkeys([*own_notes, *notes])
    quoting = [task for task, verification in valid.items() if "prompt_quotes_fix" in verification.flags]
    if quoting:
        yield (
            f"The prompt quotes lines of the fix in {count(len(quoting), 'task')} ({', '.join(quoting[:5])}). "
            'prompts = "full" takes such lines out, and `autogpt bench mine --title-only` gives less away.'
        )
    if by_source:
        yield f"Next: {CHECK_THE_TASKS}"
    elif verified:
        yield "Next: autogpt doctor"
    else:
        yield "Next: autogpt bench verify -n auto"


def _valid_line(by_source: Counter[str], dated: int) -> str:
    """Return the funnel's last line, which counts the valid tasks."""
    line = f"{by_source.total():>7}  valid"
    if len(by_source) > 1:
        shares = ", ".join(f"{number} {name}" for name, number in by_source.items())
        line += f" ({shares})"
    if dated:
        line += f", {dated} with the dependencies of their day"
    return line


def describe_lost_tasks(lost: Mapping[str, Verification], logs: Path) -> Iterator[str]:
    """Say why tasks are invalid, grouped by what would fix them."""
    groups: dict[tuple[str | None, str], list[str]] = {}
    for task, verification in lost.items():
        group = groups.setdefault((verification.reason, verification.advice), [])
        group.append(f"  {task}  {verification.evidence}")
    for (reason, advice), lines in groups.items():
        yield f"{count(len(lines), 'task')} not scored, {reason}. {advice}"
        yield from map(printable, lines)
    if lost:
        yield f"Their logs are in {shlex.quote(str(logs))}"
