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
    known = store.all_tasks()
    live = store.tasks()
    followed = file.followed(live, partial(_changes_now, git, store, known, live))
    gone = {}
    warnings = []
    for name in followed:
        if followed[name]:
            continue
        # Tasks that are gone still count in reports, unless they are excluded.
        gone[name] = [task_id for task_id in known if task_id.startswith(name[:10].lower())]
        if not gone[name]:
            warnings.append(f"{file.where(name)}: there is no task {name} here, so this entry has no effect.")
    return TaskEdits(file.by_task(followed | gone), warnings)


def task_aliases(git: Git, store: Store, also: Collection[str] = ()) -> Aliases:
    """Find today's id for each rewritten task that has trials, and for those of `also`."""
    marks = store.marks_of_gone_tasks()
    excluded = task_edits(git, store).excluded
    if not (marks or also or store.made_tasks()):
        return dict.fromkeys(excluded, "")

    live = store.tasks()
    known = store.all_tasks()
    gone_ids = {*marks, *also} - {task.id for task in live}
    gone = [known[task_id] for task_id in sorted(gone_ids) if task_id in known]
    aliases = _same_changes(git, live, gone, marks)

    tried = {aliases.get(task_id, task_id) for task_id in store.tried_tasks()} - excluded
    tried_live = [task for task in live if task.id in tried]
    tried_gone = [task for task in gone if task.id in tried]
    dropped = excluded | _held_by_others(git, tried_live, tried_gone)
    for task_id, same in aliases.items():
        if same in dropped:
            aliases[task_id] = ""
    return aliases | dict.fromkeys(dropped, "")


def _held_by_others(git: Git, live: Sequence[Task], gone: Sequence[Task]) -> set[str]:
    """Return the ids of the tasks whose work another of these tasks holds."""
    held: set[str] = set()
    if _mined(gone):
        held.update(absorbed(git, _mined(gone), _mined(live)))
    # Such tasks are not run together, but they may have been run under other settings, or in another clone.
    rest = with_overlaps([task for task in (*live, *gone) if task.id not in held])
    overlaps = Overlaps(rest, lambda task: True)
    held.update(task.id for task in rest if overlaps.run_instead_of(task))
    return held


def _same_changes(
    git: Git, live: Sequence[Task], gone: Sequence[Task], marks: Mapping[str, set[str]]
) -> dict[str, str]:
    """Return the id of the same source under which each `gone` task counts, if that is another."""
    oldest_first = [*sorted(gone, key=lambda task: task.date), *reversed(live)]
    newest = {(task.source, task.change): task.id for task in oldest_first if task.recipe}
    aliases = {}
    for task in gone:
        if not task.recipe:
            continue
        same = newest[task.source, task.change]
        if same != task.id:
            aliases[task.id] = same
    if _mined(gone):
        aliases |= same_changes(git, _mined(live), _mined(gone), marks)
    return aliases


def _changes_now(
    git: Git, store: Store, known: Mapping[str, Task], live: Sequence[Task], ids: list[str]
) -> dict[str, str]:
    """Return the `change` that each of these ids has today, where this clone once had it as a task."""
    gone = {}
    for name in ids:
        for task in known.values():
            if task.id.startswith(name[:10]):
                gone[name] = task
    aliases = _same_changes(git, live, list(gone.values()), store.marks_of_gone_tasks())
    changes = {}
    for name, task in gone.items():
        todays_id = aliases.get(task.id, task.id)
        changes[name] = known[todays_id].change
    return changes


def _mined(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if not task.recipe]
