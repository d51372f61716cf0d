"""Counting how many commits or functions became tasks, and why the others did not."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

FILTERS = {
    "in_task": "are part of a merged branch that is one task",
    "merge": "are merges, whose commits were looked at one by one",
    "root": "have no parent",
    "bot": "are by bots",
    "no_source": "change no source",
    "no_tests": "change no runnable test",
    "too_big": "change too many files (--max-files)",
    "long_message": "have a message of over 100,000 characters",
    "revert": "revert another change",
    "duplicate": "repeat another change",
    "formatting": "change only formatting",
    "no_message": "have no message to make a prompt from",
    "conflict": "no longer come out of today's code",
    "depended_on": "would leave names undefined",
    "trivial": "are trivial",
    "too_long": "are too long",
    "helper": "are helpers, which go with the function that they serve",
    "untested": "are reached by no test",
    "central": "are needed by nearly every test, or to import the code",
    "copied": "have a copy elsewhere in the repository",
    "unnoticed": "are not needed for their tests to pass",
    "overlap": "share a change or a function with an earlier task",
    "over_limit": "are over --limit",
}


@dataclass(frozen=True, kw_only=True)
class Funnel:
    """The number of things that a source looked at, that each filter dropped, and that became tasks."""

    commits: int = 0
    """How many it looked at."""
    looked_at: str = "commits read"
    tasks: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    shallow: bool = False

    def without(self, number: int, key: str) -> "Funnel":
        """Return the funnel with this many of its tasks dropped by the filter `key`."""
        if not number:
            return self
        return replace(self, tasks=self.tasks - number, dropped=self.dropped | {key: number})

    def lines(self) -> list[str]:
        lines = [f"{self.commits:>7}  {self.looked_at}"]
        for key, text in FILTERS.items():
            if self.dropped.get(key):
                lines.append(f"{self.dropped[key]:>7}  of them {text}")
        lines.append(f"{self.tasks:>7}  tasks")
        if self.shallow:
            lines.append("This is a shallow clone, so older commits are missing. Run `git fetch --unshallow`.")
        return lines


def more_sources(listed: Collection[str]) -> str:
    """Return the sentence that names the sources which would give more tasks, or "" if all are in use."""
    unused = [name for name in ("undone", "removed") if name not in listed]
    if not unused:
        return ""
    wanted = ", ".join(f'"{name}"' for name in (*listed, *unused))
    return f"For more tasks, made from today's code, set sources = [{wanted}] under [bench] in the config."


def describe_funnels(funnels: Mapping[str, Funnel]) -> Iterator[str]:
    for name, funnel in funnels.items():
        if list(funnels) != ["history"]:
            yield f"The source {name}:"
        yield from funnel.lines()


def explain_no_tasks(funnels: Mapping[str, Funnel]) -> str:
    history = funnels.get("history")
    opening = "No tasks."
    if history:
        opening = "No tasks: a task is a commit that changes both source and runnable tests."
    lines = [opening, *describe_funnels(funnels)]
    if history and not history.commits:
        lines.append("Give `autogpt bench mine` an earlier --since, or none.")
    elif not (history and history.shallow):
        lines.append(
            "If tests or source were not recognised, set test_cmd, test_globs or source_globs in .autogpt/config.toml."
        )
    if advice := more_sources(funnels):
        lines.append(advice)
    return "\n".join(lines)
