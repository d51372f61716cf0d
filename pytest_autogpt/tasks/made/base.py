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
        touched = {each.path: entries[each.path] for each in task.recipe.splices if each.path in entries}
        damaged = spliced(git.files(touched), task.recipe.splices)
        made = {path: (file.mode, file.digest) for path, file in damaged.items() if file}
        return Listing(
            before={path: entry for path, entry in entries.items() if path not in damaged} | made,
            changes={path: entries.get(path) for path in damaged},
            contents={made[path][1]: file.data for path, file in damaged.items() if file},
        )

    def real_fixes(self, git: Git, tasks: Sequence[Task], whole: bool) -> dict[str, str]:
        # One diff for them all, with each task's files in a folder that is named by its id.
        sides: tuple[Tree, Tree] = {}, {}
        for task, *trees in _versions(git, tasks):
            for side, tree in zip(sides, trees, strict=True):
                side |= {f"{task.id}/{path}": tree[path] for path in tree if whole or path in task.source_files}
        found = {task.id: "" for task in tasks}
        for part in re.split(r"^(?=diff --git )", make_patch(*sides).decode(errors="replace"), flags=re.MULTILINE):
            if header := _HEADER.match(part):
                found[header[1]] += _HEADER.sub(lambda line: line[0].replace(f"/{line[1]}/", "/"), part)
        return found

    def fixes(self, git: Git, tasks: Sequence[Task]) -> Iterator[tuple[str, Fix]]:
        for task, *trees in _versions(git, tasks):
            yield task.id, Fix(*({p: tree[p].text if p in tree else "" for p in task.source_files} for tree in trees))


def todays_entries(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    entries = snapshot_entries(git, commit)
    built = built_copies(entries)
    return {path: entry for path, entry in entries.items() if path not in built}


def spliced(tree: Mapping[str, File], splices: Iterable[Splice]) -> dict[str, File | None]:
    """Return the files that the splices change. A deleted one is None."""
    files: dict[str, File | None] = {}
    # From the end, so that the offsets of the rest still hold.
    for each in sorted(splices, key=lambda each: (each.start, each.end), reverse=True):
        old = files.get(each.path) or tree.get(each.path) or File(b"")
        data = old.data[: each.start] + (each.text or "").encode(errors="surrogateescape") + old.data[each.end :]
        files[each.path] = None if each.text is None else File(data, old.mode)
    return files


def _versions(git: Git, tasks: Sequence[Task]) -> Iterator[tuple[Task, Tree, Tree]]:
    """Yield each task whose commit is here, with the files that its fix changes, before it and after."""
    by_commit = defaultdict(list)
    for task in with_commits(git, tasks):
        by_commit[task.commit].append(task)
    for commit, made in by_commit.items():
        today = StoredFiles(git, git.entries(commit))
        for task in made:
            damaged = spliced(today, task.recipe.splices if task.recipe else ())
            yield task, {p: file for p, file in damaged.items() if file}, {p: today[p] for p in damaged if p in today}
