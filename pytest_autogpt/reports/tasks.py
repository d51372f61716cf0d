"""The list of tasks, and the funnel from commits to valid ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.core.text import count
from pytest_autogpt.reports.terminal import describe_lost_tasks
from pytest_autogpt.store import Store
from pytest_autogpt.tasks.funnel import Funnel


@dataclass(frozen=True, kw_only=True)
class Row:
    """One entry of ``bench tasks --json``."""

    id: str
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
    flags: tuple[str, ...]
    split: Literal["train", "held_out"]


def rows(tasks: Sequence[Task], verifications: Mapping[str, Verification], held_out: int) -> list[Row]:
    """The newest `held_out` tasks are held out."""
    return [_row(task, verifications.get(task.id), n < held_out) for n, task in enumerate(tasks)]


def _row(task: Task, found: Verification | None, is_held_out: bool) -> Row:
    known = found or Verification()
    return Row(
        id=task.id,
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
        environment=found.environment.kind if found else None,
        flags=known.flags,
        split="held_out" if is_held_out else "train",
    )


def table(listed: Sequence[Row]) -> Iterator[str]:
    yield f"{'task':<12}{'date':<12}{'status':<17}title"
    for row in listed:
        title = row.title if len(row.title) <= 70 else row.title[:67] + "..."
        flags = "".join(f" [{flag}]" for flag in (*row.flags, *["held out"] * (row.split == "held_out")))
        yield f"{row.id:<12}{row.date[:10]:<12}{row.reason or row.status:<17}{title}{flags}"


def funnel(tasks: Sequence[Task], mined: Funnel, store: Store, bench: Bench) -> Iterator[str]:
    stored = store.verifications(bench).newest()
    verified = {task.id: stored[task.id] for task in tasks if task.id in stored}
    lost = {task: found for task, found in verified.items() if not found.valid}
    dated = sum(found.valid and found.environment.kind == "dated" for found in verified.values())
    yield from mined.lines()
    if len(verified) < len(tasks):
        yield f"{len(verified) - len(tasks):>7}  are not verified yet"
    for reason, number in Counter(found.reason for found in lost.values()).most_common():
        yield f"{-number:>7}  {reason}"
    yield f"{len(verified) - len(lost):>7}  valid" + (f", {dated} with the dependencies of their day" if dated else "")
    yield ""
    yield from describe_lost_tasks(lost, store.verifications(bench).logs)
    yield from dict.fromkeys(note for found in verified.values() for note in found.notes)
    if quoting := [task for task, found in verified.items() if found.valid and found.flags]:
        yield (
            f"The prompt quotes lines of the fix in {count(len(quoting), 'task')} ({', '.join(quoting[:5])}). "
            "`autogpt bench mine --title-only` gives less away."
        )
    if len(verified) > len(lost):
        yield "Next: autogpt bench run --agent oracle -n auto"
    else:
        yield "Next: autogpt doctor" if verified else "Next: autogpt bench verify -n auto"
