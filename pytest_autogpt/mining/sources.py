"""Reading a task's code out of the repository."""

import re

from pytest_autogpt.config import FOLDER
from pytest_autogpt.git import Git, GitError
from pytest_autogpt.model import File, Sources, Task


def load_sources(git: Git, task: Task) -> Sources:
    before, after = _entries(git, task.parent), _entries(git, task.commit)
    changes: dict[str, File | None] = dict.fromkeys(before.keys() - after.keys())
    changes |= git.files({path: entry for path, entry in after.items() if before.get(path) != entry})
    return Sources(before=git.files(before), changes=changes, version=_last_release(git, task.parent))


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
