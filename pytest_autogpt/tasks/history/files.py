"""Reading a task's code out of the repository."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.git import Git, GitError
from pytest_autogpt.core.records import Sources, Task
from pytest_autogpt.core.trees import SUBMODULE, File

_NEVER_COPIED = re.compile(rf"(^|/)({re.escape(FOLDER)}|\.git|\.\.)(/|$)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A task's files by mode and object id, so that a worker can ask for just the contents that it lacks."""

    before: dict[str, tuple[str, str]]
    changes: dict[str, tuple[str, str] | None]


class SourceReader:
    """Keeps the files of the last task, most of which the next one has too."""

    def __init__(self, read_blobs: Callable[[list[str]], dict[str, bytes]]) -> None:
        self._read_blobs = read_blobs
        self._blobs: dict[str, bytes] = {}

    def read(self, listing: Listing) -> Sources:
        entries = [*listing.before.values(), *filter(None, listing.changes.values())]
        wanted = dict.fromkeys(name for mode, name in entries if mode != SUBMODULE)
        blobs = {name: self._blobs[name] for name in wanted if name in self._blobs}
        if missing := [name for name in wanted if name not in blobs]:
            blobs |= self._read_blobs(missing)
        self._blobs = blobs

        def file(mode: str, name: str) -> File:
            return File(name.encode() if mode == SUBMODULE else blobs[name], mode)

        return Sources(
            before={path: file(*entry) for path, entry in listing.before.items()},
            changes={path: entry and file(*entry) for path, entry in listing.changes.items()},
        )


def list_sources(git: Git, task: Task) -> Listing:
    before, after = _entries(git, task.parent), _entries(git, task.commit)
    changes: dict[str, tuple[str, str] | None] = dict.fromkeys(before.keys() - after.keys())
    changes |= {path: entry for path, entry in after.items() if before.get(path) != entry}
    return Listing(before=before, changes=changes)


def load_sources(git: Git, task: Task) -> Sources:
    return SourceReader(git.blobs).read(list_sources(git, task))


def last_release(git: Git, task: Task) -> str:
    """The version that preceded it, for builds that take theirs from a tag."""
    try:
        tag = git.text("describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", task.parent)
    except GitError:
        tag = ""
    found = re.search(r"\d+(\.\d+)+", tag)
    return found[0] if found else "0.0.1"


def real_fixes(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    """Each task's change to its source files, as a diff to read. Empty if the commit is no longer here."""
    present = git.sizes(name for task in tasks for name in (task.commit, task.parent)).keys()
    found = diffs(git, [(t.commit, t.parent, t.source_files) for t in tasks if {t.commit, t.parent} <= present])
    return {task.id: found.get(task.commit, "") for task in tasks}


def diffs(git: Git, wanted: Sequence[tuple[str, str, Iterable[str]]], context: int = 3) -> dict[str, str]:
    """For each commit, parent and paths, by commit. One git process makes them all."""
    if not wanted:
        return {}
    pairs = "".join(f"{commit} {parent}\n" for commit, parent, _ in wanted).encode()
    log = git.run("-c", "core.quotePath=false", "diff-tree", "--stdin", "-p", f"-U{context}", stdin=pairs)
    parts = re.split(r"^([0-9a-f]{40,64})\n", log.decode(errors="replace"), flags=re.MULTILINE)
    whole = dict(zip(parts[1::2], parts[2::2], strict=True))
    return {
        commit: "".join(
            part
            for part in re.split(r"^(?=diff --git )", whole.get(commit, ""), flags=re.MULTILINE)
            if part.partition("\n")[0].rstrip('"').endswith(tuple(f"b/{path}" for path in paths))
        )
        for commit, _, paths in wanted
    }


def _entries(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    return {path: entry for path, entry in git.entries(commit).items() if not _NEVER_COPIED.search(path)}
