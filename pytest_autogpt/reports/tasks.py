"""The list of tasks, and the funnel from commits to valid ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.core.text import count
from pytest_autogpt.reports.terminal import describe_lost_tasks
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.flags import MEANINGS, flags_of, is_thin
from pytest_autogpt.tasks.funnel import Funnel, describe_funnels

CHECK_THE_TASKS = "autogpt bench run --agent oracle --limit 10 -n auto, which checks your tasks at no cost"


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
    status: Literal["unverified", "valid", "invalid"]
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
        return bool(self.flags) or (self.min_size, self.max_size) != (None, None)

    def takes(self, row: Row) -> bool:
        size = row.size or 0
        return (
            (not self.sources or row.source in self.sources)
            and (not self.flags or not {*row.flags, "any" if row.flags else "none"}.isdisjoint(self.flags))
            and self.status in (None, row.status)
            and (self.min_size or 0) <= size <= (size if self.max_size is None else self.max_size)
        )


def row_of(task: Task, found: Verification | None, *, is_held_out: bool) -> Row:
    known = found or Verification()
    return Row(
        id=task.id,
        source=task.source,
        commit=task.commit,
        date=task.date,
        title=task.title,
        prompt=task.prompt,
        test_files=task.test_files,
        source_files=task.source_files,
        status="unverified" if not found else "valid" if found.valid else "invalid",
        reason=known.reason,
        evidence=known.evidence,
        targets=known.fail_to_pass,
        environment=found.environment.kind if found and found.reason != "duplicate" else None,
        flags=("thin_prompt",) * is_thin(task.prompt),
        split="held_out" if is_held_out else "train",
    )


def with_fix(row: Row, task: Task, fix: Fix) -> Row:
    return replace(row, size=fix.size, flags=tuple(flags_of(task, fix)))


def table(listed: Sequence[Row]) -> Iterator[str]:
    yield f"{'task':<12}{'source':<9}{'date':<12}{'size':>5}  {'status':<17}title"
    for row in listed:
        title = row.title if len(row.title) <= 70 else row.title[:67] + "..."
        flags = "".join(f" [{flag}]" for flag in (*row.flags, *["held out"] * (row.split == "held_out")))
        size = "-" if row.size is None else row.size
        yield f"{row.id:<12}{row.source:<9}{row.date[:10]:<12}{size:>5}  {row.reason or row.status:<17}{title}{flags}"


def legend(listed: Sequence[Row]) -> Iterator[str]:
    yield "Size is the lines that the real fix adds and removes. `autogpt bench tasks ID` shows what the agent gets."
    for flag, number in Counter(flag for row in listed for flag in row.flags).most_common():
        yield f"{number:>7}  {flag}: {MEANINGS[flag]}"
    yield ""


def preview(row: Row, prompt: str, context: TaskContext, unstated: Sequence[str]) -> Iterator[str]:
    """Yield one task as its agent will get it, with nothing of its fix."""
    task = context.task
    yield f"{row.id}  {row.source}  {count(row.size or 0, 'line')}  {row.reason or row.status}  {row.title}"
    yield from (f"{flag}: {MEANINGS[flag]}" for flag in row.flags)
    yield from (f"The hidden tests need this, which the prompt does not say: {each}" for each in unstated)
    yield from ("", "----- the prompt ".ljust(80, "-"), prompt.rstrip("\n"), "", "----- the snapshot ".ljust(80, "-"))
    changed = f", without the answer in {', '.join(task.source_files)}" if task.recipe else ""
    yield f"The code of the commit {task.parent[:10]}{changed}, with no history. Each variant adds its agent files."
    tests = ", ".join(task.test_files)
    if not context.settings.hide_tests:
        yield f"It has the task's tests: {tests}"
    else:
        yield f"It lacks {'these' if task.recipe else 'the changes to these'} test files: {tests}"


def describe_pin(git: Git, commit: str, rev: str) -> Iterator[str]:
    if commit:
        is_old = git.resolve(rev) != commit
        remedy = " `autogpt bench mine --refresh` makes new ones, whose trials are paid for anew." * is_old
        yield f"Tasks from today's code were made from the commit {commit[:10]}, and stay pinned to it.{remedy}"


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
    lost = {task: found for task, found in verified.items() if not found.valid}
    dated = sum(found.valid and found.environment.kind == "dated" for found in verified.values())
    yield from describe_funnels(funnels)
    if len(funnels) > 1:
        yield from ("All sources:", f"{len(tasks) + excluded:>7}  tasks")
    if excluded:
        yield f"{excluded:>7}  of them are excluded in .autogpt/tasks.toml"
    if len(verified) < len(tasks):
        yield f"{len(tasks) - len(verified):>7}  of them are not verified yet"
    for reason, number in Counter(found.reason for found in lost.values()).most_common():
        yield f"{number:>7}  of them {_LOST[str(reason)]} ({reason})"
    valid = Counter(task.source for task in tasks if task.id in verified and task.id not in lost)
    by_source = f" ({', '.join(f'{number} {name}' for name, number in valid.items())})" * (len(valid) > 1)
    yield f"{valid.total():>7}  valid{by_source}" + (f", {dated} with the dependencies of their day" if dated else "")
    yield ""
    yield from describe_lost_tasks({task: found for task, found in lost.items() if found.reason != "duplicate"}, logs)
    yield from dict.fromkeys([*(note for found in verified.values() for note in found.notes), *notes])
    if quoting := [task for task, found in verified.items() if found.valid and "prompt_quotes_fix" in found.flags]:
        yield (
            f"The prompt quotes lines of the fix in {count(len(quoting), 'task')} ({', '.join(quoting[:5])}). "
            'prompts = "full" takes such lines out, and `autogpt bench mine --title-only` gives less away.'
        )
    if valid:
        yield f"Next: {CHECK_THE_TASKS}"
    else:
        yield "Next: autogpt doctor" if verified else "Next: autogpt bench verify -n auto"
