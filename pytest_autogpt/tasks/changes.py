"""Recognising one change under several commit ids, so that it counts once however often it was rewritten.

A task has two marks. Its patch survives a rebase, a cherry-pick and a new message. Its origin, the author and the
time of writing, survives an amend and a resolved conflict as well, but scripts give it to many commits.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.tasks.history.files import changed_lines, diffs, source_diffs, with_commits

_PATCH, _ORIGIN = "patch:", "origin:"


def marks_of(git: Git, task: Task) -> set[str]:
    """A made task needs none, since its `change` is the same after a refresh."""
    return set() if task.recipe else {*_patch_marks(git, [task]).values(), *_origin_marks(git, [task]).values()}


def same_changes(
    git: Git, live: Sequence[Task], gone: Sequence[Task], stored: Mapping[str, set[str]]
) -> dict[str, str]:
    """Return, for each `gone` task that is the same change as another, the id under which that change counts.

    `live` are today's tasks, which are never joined to each other. `stored` has the marks that trials recorded.
    """
    files, file_sets = {path for task in gone for path in task.source_files}, {task.source_files for task in gone}
    near = [task for task in live if not files.isdisjoint(task.source_files)]
    marks: dict[str, set[str]] = defaultdict(set, {name: set(each) for name, each in stored.items()})
    unmarked = [task for task in gone if not marks[task.id]]
    same_files = [task for task in near if task.source_files in file_sets]
    for name, mark in (
        *_patch_marks(git, [*unmarked, *same_files]).items(),
        *_origin_marks(git, [*unmarked, *near]).items(),
    ):
        marks[name].add(mark)

    def strong_keys(task: Task) -> set[object]:
        return {mark if mark.startswith(_PATCH) else (mark, task.title, task.source_files) for mark in marks[task.id]}

    counted_as = {key: task.id for task in reversed(near) for key in strong_keys(task)}
    rewritten, aliases = _rewritten(git, gone, live), {}
    for task in sorted(gone, key=lambda task: task.date, reverse=True):
        same = next((counted_as[key] for key in sorted(strong_keys(task), key=str) if key in counted_as), None)
        if not same and task.commit in rewritten:
            same = _amended_to(task, near, marks)
        counted_as = dict.fromkeys(strong_keys(task), same or task.id) | counted_as
        if same:
            aliases[task.id] = same
    return aliases


def absorbed(git: Git, gone: Sequence[Task], counted: Sequence[Task]) -> set[str]:
    """Return the `gone` tasks whose work is also that of another, as after a squash, a merge or a split.

    The other is one of `counted`, or a later one of `gone`.
    """
    files = {path for task in gone for path in task.source_files}
    others = [task for task in counted if not files.isdisjoint(task.source_files)]
    lines, rewritten = _source_lines(git, [*gone, *others]), _rewritten(git, gone, counted)

    def overlap(task: Task, other: Task) -> bool:
        if task.id in lines and other.id in lines:
            shared = len(lines[task.id] & lines[other.id])
            return shared > 0 and 2 * shared >= min(len(lines[task.id]), len(lines[other.id]))
        # Once git has pruned a commit, its files are all that is known of it.
        is_within = {*task.source_files, *task.test_files} < {*other.source_files, *other.test_files}
        return is_within and task.commit in rewritten and task.date <= other.date

    found = set()
    for task in sorted(gone, key=lambda task: task.date, reverse=True):
        if any(overlap(task, other) for other in others):
            found.add(task.id)
        else:
            others.append(task)
    return found


def _source_lines(git: Git, tasks: Sequence[Task]) -> dict[str, set[tuple[str, str]]]:
    """Return the lines with a word in them that each task adds, or if it adds none removes, each with its file."""
    found: dict[str, set[tuple[str, str]]] = {}
    for task, diff in source_diffs(git, with_commits(git, tasks)).items():
        files = (part.partition("\n") for part in diff.split("\ndiff --git "))
        lines = {
            (header.rpartition(" b/")[2], line)
            for header, _, rest in files
            for line in changed_lines(rest.partition("\n@@")[2])
            if re.search(r"\w", line)
        }
        found[task] = {each for each in lines if each[1].startswith("+")} or lines
    return found


def _amended_to(task: Task, live: Sequence[Task], marks: Mapping[str, set[str]]) -> str | None:
    """Return the one later task on the same source that has its origin, or else its title."""
    later = [each for each in live if each.date >= task.date and set(each.source_files) & set(task.source_files)]
    for alike in (
        [each for each in later if marks[each.id] & marks[task.id]],
        [each for each in later if each.title == task.title and set(each.test_files) & set(task.test_files)],
    ):
        if len(alike) == 1:
            return alike[0].id
    return None


def _rewritten(git: Git, gone: Sequence[Task], live: Sequence[Task]) -> set[str]:
    """Return the commits that today's tasks do not descend from. The others were only left out by mining."""
    commits = {task.commit for task in gone}
    present = git.sizes([*commits, *(task.commit for task in live)]).keys()
    asked = [*(commits & present), *(f"^{task.commit}" for task in live if task.commit in present)]
    apart = (
        git.run("rev-list", "--stdin", stdin="\n".join(asked).encode()).decode().split() if commits & present else []
    )
    is_shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    return {*apart, *(() if is_shallow else commits - present)}


def _patch_marks(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    tasks = with_commits(git, tasks)
    found = diffs(git, [(task.commit, task.parent, (*task.source_files, *task.test_files)) for task in tasks], 0)
    return {task.id: _PATCH + digest(lines) for task in tasks if (lines := changed_lines(found[task.commit]))}


def _origin_marks(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    if not (tasks := with_commits(git, tasks)):
        return {}
    asked = "\n".join(task.commit for task in tasks).encode()
    lines = (
        git.run("rev-list", "--stdin", "--no-walk", "--format=%at %ae", stdin=asked)
        .decode(errors="replace")
        .split("\n")
    )
    origins = {header.removeprefix("commit "): origin for header, origin in zip(lines[::2], lines[1::2], strict=False)}
    return {task.id: _ORIGIN + digest(origins[task.commit]) for task in tasks}
