"""What the sources of made tasks share: a task's files are those of its commit, with its recipe's splices."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pytest_autogpt.core.diffs import make_patch
from pytest_autogpt.core.git import Git, StoredFiles
from pytest_autogpt.core.records import Splice, Task
from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.history.files import with_commits
from pytest_autogpt.tasks.listing import Listing, snapshot_entries
from pytest_autogpt.tasks.made.copies import built_copies

_HEADER = re.compile(r'^(?:diff --git|---|\+\+\+) "?[ab]/([0-9a-f]{10})/.*', re.MULTILINE)


class MadeSource:
    is_pinned = True

    def listing(self, git: Git, task: Task) -> Listing:
        assert task.recipe
        entries = todays_entries(git, task.commit)
        touched = {splice.path: entries[splice.path] for splice in task.recipe.splices if splice.path in entries}
        damaged = spliced(git.files(touched), task.recipe.splices)
        before = {path: entry for path, entry in entries.items() if path not in damaged}
        contents = {}
        for path, file in damaged.items():
            if file:
                before[path] = (file.mode, file.digest)
                contents[file.digest] = file.data
        changes = {path: entries.get(path) for path in damaged}
        return Listing(before=before, changes=changes, contents=contents)

    def real_fixes(self, git: Git, tasks: Sequence[Task], whole: bool) -> dict[str, str]:
        # One diff for them all, with each task's files in a folder that is named by its id.
        old: Tree = {}
        new: Tree = {}
        for task, before, after in _versions(git, tasks):
            old |= _in_folder_of(task, before, whole)
            new |= _in_folder_of(task, after, whole)
        patch = make_patch(old, new).decode(errors="replace")

        diffs = {task.id: "" for task in tasks}
        for part in re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE):
            if header := _HEADER.match(part):
                task_id = header[1]
                diffs[task_id] += _HEADER.sub(_without_task_folder, part)
        return diffs

    def fixes(self, git: Git, tasks: Sequence[Task]) -> Iterator[tuple[str, Fix]]:
        for task, before, after in _versions(git, tasks):
            yield task.id, Fix(_source_texts(task, before), _source_texts(task, after))


def todays_entries(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    entries = snapshot_entries(git, commit)
    built = built_copies(entries)
    return {path: entry for path, entry in entries.items() if path not in built}


def spliced(tree: Mapping[str, File], splices: Iterable[Splice]) -> dict[str, File | None]:
    """Return the files that the splices change. A deleted one is None."""
    files: dict[str, File | None] = {}
    # From the end, so that the offsets of the rest still hold.
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end), reverse=True):
        if splice.text is None:
            files[splice.path] = None
            continue
        old = files.get(splice.path) or tree.get(splice.path) or File(b"")
        inserted = splice.text.encode(errors="surrogateescape")
        data = old.data[: splice.start] + inserted + old.data[splice.end :]
        files[splice.path] = File(data, old.mode)
    return files


def _source_texts(task: Task, tree: Tree) -> dict[str, str]:
    return {path: tree.get(path, File(b"")).text for path in task.source_files}


def _in_folder_of(task: Task, tree: Tree, whole: bool) -> Tree:
    """Return a task's source files, or with `whole` all its files, in a folder that is named by its id."""
    return {f"{task.id}/{path}": file for path, file in tree.items() if whole or path in task.source_files}


def _without_task_folder(header: re.Match[str]) -> str:
    return header[0].replace(f"/{header[1]}/", "/")


def _versions(git: Git, tasks: Sequence[Task]) -> Iterator[tuple[Task, Tree, Tree]]:
    """Yield each task whose commit is here, with the files that its fix changes, before it and after."""
    by_commit = defaultdict(list)
    for task in with_commits(git, tasks):
        by_commit[task.commit].append(task)
    for commit, made in by_commit.items():
        today = StoredFiles(git, git.entries(commit))
        for task in made:
            damaged = {}
            if task.recipe:
                damaged = spliced(today, task.recipe.splices)
            before = {path: file for path, file in damaged.items() if file}
            after = {path: today[path] for path in damaged if path in today}
            yield task, before, after
