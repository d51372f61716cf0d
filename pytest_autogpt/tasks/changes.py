"""Recognising one change under several commit ids, so that it counts once however often it was rewritten.

A task has two marks. Its patch survives a rebase, a cherry-pick and a new message. Its origin, the author and the
time of writing, survives an amend and a resolved conflict as well, but scripts give it to many commits.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.tasks.history.files import changed_lines, diffs, source_diffs, with_commits

_PATCH = "patch:"
_ORIGIN = "origin:"
_WORD_CHARACTER = re.compile(r"\w")


def marks_of(git: Git, task: Task) -> set[str]:
    """A made task needs none, since its `change` is the same after a refresh."""
    if task.recipe:
        return set()
    return {*_patch_marks(git, [task]).values(), *_origin_marks(git, [task]).values()}


def same_changes(
    git: Git, live: Sequence[Task], gone: Sequence[Task], stored: Mapping[str, set[str]]
) -> dict[str, str]:
    """Return, for each `gone` task that is the same change as another, the id under which that change counts.

    `live` are today's tasks, which are never joined to each other. `stored` has the marks that trials recorded.
    """
    files = {path for task in gone for path in task.source_files}
    near = [task for task in live if not files.isdisjoint(task.source_files)]
    marks = _all_marks(git, near, gone, stored)
    rewritten = _rewritten(git, gone, live)

    counted_as: dict[object, str] = {}
    for task in near:
        for key in _strong_keys(task, marks[task.id]):
            counted_as.setdefault(key, task.id)
    aliases = {}
    for task in sorted(gone, key=lambda task: task.date, reverse=True):
        keys = _strong_keys(task, marks[task.id])
        same = next((counted_as[key] for key in keys if key in counted_as), None)
        if not same and task.commit in rewritten:
            same = _amended_to(task, near, marks)
        for key in keys:
            counted_as.setdefault(key, same or task.id)
        if same:
            aliases[task.id] = same
    return aliases


def _all_marks(
    git: Git, near: Sequence[Task], gone: Sequence[Task], stored: Mapping[str, set[str]]
) -> dict[str, set[str]]:
    """Return the marks by task id: those that are stored, and those of other tasks that may match."""
    marks: dict[str, set[str]] = defaultdict(set)
    for task_id, stored_marks in stored.items():
        marks[task_id].update(stored_marks)
    unmarked = [task for task in gone if not marks[task.id]]
    file_sets = {task.source_files for task in gone}
    same_files = [task for task in near if task.source_files in file_sets]
    for task_id, mark in _patch_marks(git, [*unmarked, *same_files]).items():
        marks[task_id].add(mark)
    for task_id, mark in _origin_marks(git, [*unmarked, *near]).items():
        marks[task_id].add(mark)
    return marks


def _strong_keys(task: Task, marks: set[str]) -> list[object]:
    """Return the keys that identify a change. An origin does so only with the title and the files."""
    keys: list[object] = []
    for mark in marks:
        if mark.startswith(_PATCH):
            keys.append(mark)
        else:
            keys.append((mark, task.title, task.source_files))
    return sorted(keys, key=str)


def absorbed(git: Git, gone: Sequence[Task], counted: Sequence[Task]) -> set[str]:
    """Return the `gone` tasks whose work is also that of another, as after a squash, a merge or a split.

    The other is one of `counted`, or a later one of `gone`.
    """
    files = {path for task in gone for path in task.source_files}
    others = [task for task in counted if not files.isdisjoint(task.source_files)]
    lines = _source_lines(git, [*gone, *others])
    rewritten = _rewritten(git, gone, counted)

    def overlap(task: Task, other: Task) -> bool:
        if task.id in lines and other.id in lines:
            shared = len(lines[task.id] & lines[other.id])
            return shared > 0 and 2 * shared >= min(len(lines[task.id]), len(lines[other.id]))
        # Once git has pruned a commit, its files are all that is known of it.
        is_within = {*task.source_files, *task.test_files} < {*other.source_files, *other.test_files}
        return is_within and task.commit in rewritten and task.date <= other.date

    absorbed_ids = set()
    for task in sorted(gone, key=lambda task: task.date, reverse=True):
        if any(overlap(task, other) for other in others):
            absorbed_ids.add(task.id)
        else:
            others.append(task)
    return absorbed_ids


def _source_lines(git: Git, tasks: Sequence[Task]) -> dict[str, set[tuple[str, str]]]:
    """Return the lines with a word in them that each task adds, or if it adds none removes, each with its file."""
    lines_by_task = {}
    for task_id, diff in source_diffs(git, with_commits(git, tasks)).items():
        lines = set(_lines_with_words(diff))
        added = {(path, line) for path, line in lines if line.startswith("+")}
        lines_by_task[task_id] = added or lines
    return lines_by_task


def _lines_with_words(diff: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each changed line that has a word in it."""
    for file_diff in diff.split("\ndiff --git "):
        header, _, rest = file_diff.partition("\n")
        path = header.rpartition(" b/")[2]
        hunks = rest.partition("\n@@")[2]
        for line in changed_lines(hunks):
            if _WORD_CHARACTER.search(line):
                yield path, line


def _amended_to(task: Task, live: Sequence[Task], marks: Mapping[str, set[str]]) -> str | None:
    """Return the one later task on the same source that has its origin, or else its title."""
    sources = set(task.source_files)
    tests = set(task.test_files)
    later = [other for other in live if other.date >= task.date and sources.intersection(other.source_files)]
    same_origin = [other for other in later if marks[other.id] & marks[task.id]]
    if len(same_origin) == 1:
        return same_origin[0].id
    same_title = [other for other in later if other.title == task.title and tests.intersection(other.test_files)]
    if len(same_title) == 1:
        return same_title[0].id
    return None


def _rewritten(git: Git, gone: Sequence[Task], live: Sequence[Task]) -> set[str]:
    """Return the commits that today's tasks do not descend from. The others were only left out by mining."""
    commits = {task.commit for task in gone}
    present = git.sizes([*commits, *(task.commit for task in live)]).keys()
    rewritten: set[str] = set()
    if revisions := list(commits & present):
        revisions += [f"^{task.commit}" for task in live if task.commit in present]
        output = git.run("rev-list", "--stdin", stdin="\n".join(revisions).encode())
        rewritten.update(output.decode().split())
    is_shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    if not is_shallow:
        rewritten.update(commits - present)
    return rewritten


def _patch_marks(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    tasks = with_commits(git, tasks)
    changes = [(task.commit, task.parent, (*task.source_files, *task.test_files)) for task in tasks]
    diff_by_commit = diffs(git, changes, 0)
    marks = {}
    for task in tasks:
        if lines := changed_lines(diff_by_commit[task.commit]):
            marks[task.id] = _PATCH + digest(lines)
    return marks


def _origin_marks(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    tasks = with_commits(git, tasks)
    if not tasks:
        return {}
    commits = "\n".join(task.commit for task in tasks).encode()
    output = git.run("rev-list", "--stdin", "--no-walk", "--format=%at %ae", stdin=commits)
    lines = output.decode(errors="replace").split("\n")
    origins = {}
    for header, origin in zip(lines[::2], lines[1::2], strict=False):
        origins[header.removeprefix("commit ")] = origin
    return {task.id: _ORIGIN + digest(origins[task.commit]) for task in tasks}
