"""Counting how many commits became tasks, and why the others did not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

FILTERS = {
    "in_task": "are part of a merged branch that is one task",
    "merge": "are merges, whose commits were looked at one by one",
    "root": "have no parent",
    "bot": "are by bots",
    "no_source": "change no source",
    "no_tests": "change no runnable test",
    "too_big": "change too many files (--max-files)",
    "revert": "revert another change",
    "duplicate": "repeat another change",
    "formatting": "change only formatting",
    "no_message": "have no message to make a prompt from",
}


@dataclass(frozen=True, kw_only=True)
class Funnel:
    """The number of commits that were read, that each filter dropped, and that became tasks."""

    commits: int = 0
    tasks: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    shallow: bool = False

    @classmethod
    def total(cls, funnels: Sequence[Self]) -> Self:
        return cls(
            commits=sum(each.commits for each in funnels),
            tasks=sum(each.tasks for each in funnels),
            dropped=dict(sum((Counter(each.dropped) for each in funnels), Counter())),
            shallow=any(each.shallow for each in funnels),
        )

    def lines(self) -> list[str]:
        lines = [f"{self.commits:>7}  commits read"]
        lines += [f"{-self.dropped[key]:>7}  {text}" for key, text in FILTERS.items() if self.dropped.get(key)]
        lines.append(f"{self.tasks:>7}  tasks")
        if self.shallow:
            lines.append("This is a shallow clone, so older commits are missing. Run `git fetch --unshallow`.")
        return lines

    def explain_no_tasks(self) -> str:
        lines = ["No tasks: a task is a commit that changes both source and runnable tests.", *self.lines()]
        if not self.commits:
            lines.append("Give `autogpt bench mine` an earlier --since, or none.")
        elif not self.shallow:
            lines.append(
                "If tests or source were not recognised, set test_cmd, test_globs or source_globs "
                "in .autogpt/config.toml."
            )
        return "\n".join(lines)
