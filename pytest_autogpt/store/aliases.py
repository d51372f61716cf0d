"""Following tasks to their ids of today, for their trials and for ``tasks.toml``, so that one change counts once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.changes import absorbed, same_changes
from pytest_autogpt.tasks.overlaps import Overlaps, with_overlaps
from pytest_autogpt.tasks.task_file import Entry, TaskFile, reworded

Aliases = Mapping[str, str]
"""For a task that is no longer there under its id, the id under which the same change counts.

That is empty for a task that does not count: it is excluded, or another that has been run holds the same work.
"""


@dataclass(frozen=True)
class TaskEdits:
    """What ``tasks.toml`` says of today's tasks."""

    entries: Mapping[str, Entry] = field(default_factory=dict)
    warnings: Sequence[str] = ()

    @property
    def excluded(self) -> set[str]:
        return {task for task, entry in self.entries.items() if entry.exclude}

    def applied_to(self, tasks: Sequence[Task]) -> list[Task]:
        excluded = self.excluded
        return [reworded(task, self.entries.get(task.id)) for task in tasks if task.id not in excluded]


def task_edits(git: Git, store: Store) -> TaskEdits:
    file = TaskFile(git.path)
    if not file.entries:
        return TaskEdits()
    known, live = store.all_tasks(), store.tasks()
    followed = file.followed(live, partial(_changes_now, git, store, known, live))
    # Tasks that are gone still count in reports, unless they are excluded.
    gone = {
        name: [task for task in known if task.startswith(name[:10].lower())] for name in followed if not followed[name]
    }
    warnings = [
        f"{file.where(name)}: there is no task {name} here, so this entry has no effect."
        for name, tasks in gone.items()
        if not tasks
    ]
    return TaskEdits(file.by_task(followed | gone), warnings)


def task_aliases(git: Git, store: Store, also: Collection[str] = ()) -> Aliases:
    """Find today's id for each rewritten task that has trials, and for those of `also`."""
    marks, excluded = store.marks_of_gone_tasks(), task_edits(git, store).excluded
    if not (marks or also or store.made_tasks()):
        return dict.fromkeys(excluded, "")
    live, known = store.tasks(), store.all_tasks()
    gone = [known[name] for name in sorted(({*marks, *also} & known.keys()) - {task.id for task in live})]
    aliases = _same_changes(git, live, gone, marks)
    tried = {aliases.get(name, name) for name in store.tried_tasks()} - excluded
    left, counted = ([task for task in tasks if task.id in tried] for tasks in (gone, live))
    dropped = {*excluded, *(absorbed(git, _mined(left), _mined(counted)) if _mined(left) else ())}
    # Such tasks are not run together, but they may have been run under other settings, or in another clone.
    rest = with_overlaps([task for task in (*counted, *left) if task.id not in dropped])
    overlaps = Overlaps(rest, lambda task: True)
    dropped.update(task.id for task in rest if overlaps.run_instead_of(task))
    return {name: "" if same in dropped else same for name, same in aliases.items()} | dict.fromkeys(dropped, "")


def _same_changes(
    git: Git, live: Sequence[Task], gone: Sequence[Task], marks: Mapping[str, set[str]]
) -> dict[str, str]:
    """Return the id of the same source under which each `gone` task counts, if that is another."""
    made = [task for task in (*sorted(gone, key=lambda task: task.date), *reversed(live)) if task.recipe]
    newest = {(task.source, task.change): task.id for task in made}
    aliases = {task.id: same for task in gone if task.recipe and (same := newest[task.source, task.change]) != task.id}
    return aliases | (same_changes(git, _mined(live), _mined(gone), marks) if _mined(gone) else {})


def _changes_now(
    git: Git, store: Store, known: Mapping[str, Task], live: Sequence[Task], ids: list[str]
) -> dict[str, str]:
    """Return the `change` that each of these ids has today, where this clone once had it as a task."""
    gone = {name: task for name in ids for task in known.values() if task.id.startswith(name[:10])}
    aliases = _same_changes(git, live, list(gone.values()), store.marks_of_gone_tasks())
    return {name: known[aliases.get(task.id, task.id)].change for name, task in gone.items()}


def _mined(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if not task.recipe]
