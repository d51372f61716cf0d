"""Reading a task's code out of the repository."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.trees import File
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.history.log import Change, parse_changes
from pytest_autogpt.tasks.listing import Listing, snapshot_entries

_BATCH = 50


def list_commit(git: Git, task: Task) -> Listing:
    before = snapshot_entries(git, task.parent)
    after = snapshot_entries(git, task.commit)
    changes: dict[str, tuple[str, str] | None] = dict.fromkeys(before.keys() - after.keys())
    changes |= {path: entry for path, entry in after.items() if before.get(path) != entry}
    return Listing(before=before, changes=changes)


def last_release(git: Git, task: Task) -> str:
    """Return the version that preceded the task, for builds that take theirs from a tag."""
    try:
        tag = git.text("describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", task.parent)
    except GitError:
        tag = ""
    version = re.search(r"\d+(\.\d+)+", tag)
    return version[0] if version else "0.0.1"


def other_checkouts(git: Git) -> list[str]:
    """Return the folders besides the checkout that hold the history."""
    lines = git.text("worktree", "list", "--porcelain").splitlines()
    worktrees = [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]
    return [*worktrees, git.text("rev-parse", "--path-format=absolute", "--git-common-dir")]


def with_commits(git: Git, tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks whose commits the repository still has."""
    present = git.sizes(name for task in tasks for name in (task.commit, task.parent)).keys()
    return [task for task in tasks if {task.commit, task.parent} <= present]


def source_diffs(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    """Return each task's change to its source files as a diff. It is empty if the commit is no longer here."""
    by_commit = diffs(git, [(task.commit, task.parent, task.source_files) for task in with_commits(git, tasks)])
    return {task.id: by_commit.get(task.commit, "") for task in tasks}


def whole_diffs(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    """Return each task's change to all but its test files as a diff, with its source files first."""
    parts = _file_diffs(git, [(task.commit, task.parent) for task in with_commits(git, tasks)], 3)

    def whole(task: Task) -> str:
        kept = (part for part in parts.get(task.commit, ()) if not _is_of(part, task.test_files))
        return "".join(sorted(kept, key=lambda part: not _is_of(part, task.source_files)))

    return {task.id: whole(task) for task in tasks}


def diffs(git: Git, wanted: Sequence[tuple[str, str, Iterable[str]]], context: int = 3) -> dict[str, str]:
    """Return the diff of each commit, parent and paths, by commit."""
    parts = _file_diffs(git, [(commit, parent) for commit, parent, _ in wanted], context)
    by_commit = {}
    for commit, _, paths in wanted:
        by_commit[commit] = "".join(part for part in parts.get(commit, ()) if _is_of(part, paths))
    return by_commit


def _file_diffs(git: Git, pairs: Sequence[tuple[str, str]], context: int) -> dict[str, list[str]]:
    """Return the diff of each file that a commit changed since a parent, by commit. One git process makes them all."""
    if not pairs:
        return {}
    asked = "".join(f"{commit} {parent}\n" for commit, parent in pairs).encode()
    log = git.run("-c", "core.quotePath=false", "diff-tree", "--stdin", "-p", f"-U{context}", stdin=asked)
    parts = re.split(r"^([0-9a-f]{40,64})\n", log.decode(errors="replace"), flags=re.MULTILINE)
    return {
        commit: re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE)
        for commit, diff in zip(parts[1::2], parts[2::2], strict=True)
    }


def _is_of(file_diff: str, paths: Iterable[str]) -> bool:
    return file_diff.partition("\n")[0].rstrip('"').endswith(tuple(f"b/{path}" for path in paths))


def changed_lines(diff: str) -> list[str]:
    """Return what is left of a diff without its context and line numbers, which a rebase changes."""
    return re.findall(r"^[+-].*|^index .*(?=\nBinary)", diff, re.MULTILINE)


def changes_of(git: Git, tasks: Sequence[Task]) -> dict[str, list[Change]]:
    """Return the files that each task's commit changed, by task id. A task whose commit is gone is left out."""
    tasks = with_commits(git, tasks)
    asked = "".join(f"{task.commit} {task.parent}\n" for task in tasks).encode()
    log = git.run("diff-tree", "--stdin", "-r", "-z", "--no-abbrev", "--no-renames", stdin=asked) if tasks else b""
    parts = re.split(rb"(?:^|(?<=\0))([0-9a-f]{40,64})\0(?=:)", log)
    raw = {commit.decode(): changes for commit, changes in zip(parts[1::2], parts[2::2], strict=True)}
    return {task.id: list(parse_changes(raw.get(task.commit, b""))) for task in tasks}


def read_changes(git: Git, changes: Mapping[str, Sequence[Change]]) -> Iterator[tuple[str, Fix]]:
    """Yield each key of `changes` with the text of its files. Only a few are in memory at a time."""
    keys = list(changes)

    def read(start: int) -> dict[str, bytes]:
        batch = [change for key in keys[start : start + _BATCH] for change in changes[key]]
        return git.blobs(blob for change in batch for blob in change.blobs)

    # git reads the next batch while this one is used.
    with ThreadPoolExecutor(1) as reader:
        reading = reader.submit(read, 0)
        for start in range(0, len(keys), _BATCH):
            blobs = reading.result()
            reading = reader.submit(read, start + _BATCH)
            texts = {"": ""} | {name: File(data).text for name, data in blobs.items()}
            for key in keys[start : start + _BATCH]:
                old = {change.path: texts[change.old] for change in changes[key]}
                new = {change.path: texts[change.new] for change in changes[key]}
                yield key, Fix(old, new)


def source_fixes(git: Git, tasks: Sequence[Task]) -> Iterator[tuple[str, Fix]]:
    source_files = {task.id: task.source_files for task in tasks}
    source_changes = {}
    for task, changes in changes_of(git, tasks).items():
        source_changes[task] = [change for change in changes if change.path in source_files[task]]
    return read_changes(git, source_changes)
