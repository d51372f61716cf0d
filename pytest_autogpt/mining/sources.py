"""Reading a task's code out of the repository."""

import re
from collections.abc import Sequence

from pytest_autogpt.config import FOLDER
from pytest_autogpt.git import Git, GitError
from pytest_autogpt.model import File, Sources, Task


def load_sources(git: Git, task: Task) -> Sources:
    before, after = _entries(git, task.parent), _entries(git, task.commit)
    changes: dict[str, File | None] = dict.fromkeys(before.keys() - after.keys())
    changes |= git.files({path: entry for path, entry in after.items() if before.get(path) != entry})
    return Sources(before=git.files(before), changes=changes, version=_last_release(git, task.parent))


def real_fixes(git: Git, tasks: Sequence[Task]) -> dict[str, str]:
    """Each task's change to its source files, as a diff to read. Empty if the commit is no longer here."""
    commits = "".join(f"{task.commit}\n{task.parent}\n" for task in tasks).encode()
    present = set(git.run("cat-file", "--batch-check=%(objectname)", stdin=commits).decode().splitlines())
    pairs = "".join(f"{task.commit} {task.parent}\n" for task in tasks if {task.commit, task.parent} <= present)
    log = git.run("-c", "core.quotePath=false", "diff-tree", "--stdin", "-p", stdin=pairs.encode())
    parts = re.split(r"^([0-9a-f]{40,64})\n", log.decode(errors="replace"), flags=re.MULTILINE)
    diffs = dict(zip(parts[1::2], parts[2::2], strict=True))
    return {
        task.id: "".join(
            part
            for part in re.split(r"^(?=diff --git )", diffs.get(task.commit, ""), flags=re.MULTILINE)
            if part.partition("\n")[0].rstrip('"').endswith(tuple(f"b/{path}" for path in task.source_files))
        )
        for task in tasks
    }


def _entries(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    entries = git.entries(commit).items()
    return {path: entry for path, entry in entries if not {FOLDER, ".git", ".."} & set(path.lower().split("/"))}


def _last_release(git: Git, commit: str) -> str:
    try:
        tag = git.text("describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", commit)
    except GitError:
        tag = ""
    found = re.search(r"\d+(\.\d+)+", tag)
    return found[0] if found else "0.0.1"
