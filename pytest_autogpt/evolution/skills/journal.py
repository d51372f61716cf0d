"""Changing the user's files and the history together, or neither.

What is about to be written is noted first. The event is written last, and is what makes the change count.
"""

import contextlib
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pytest_autogpt.core.config import FOLDER
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.files import remove_partial_writes, write_whole
from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.trees import EXECUTABLE, File, Tree
from pytest_autogpt.evolution.skills.history import Event
from pytest_autogpt.evolution.skills.library import Library
from pytest_autogpt.store.folders import read_record


@dataclass(frozen=True, kw_only=True)
class _Journal:
    """A change in progress: the files before and after it, and the name of the event file that completes it."""

    event_file: str
    old: Tree
    new: Tree


def commit(library: Library, old: Tree, new: Tree, event: Event) -> list[str]:
    """Change the user's files from `old` to `new` and record `event`, or do neither. Return the paths that changed."""
    root = library.root
    changed = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    for path in changed:
        real_path(root, path)
    file, content = library.history.draft(event)
    old = {path: old[path] for path in changed if path in old}
    new = {path: new[path] for path in changed if path in new}
    journal = _Journal(event_file=file.name, old=old, new=new)
    write_whole(_journal_file(root), to_json(journal).encode())
    try:
        for path in changed:
            _put(root, path, new.get(path))
        library.write(file, content)
    finally:
        settle(root)
    return changed


def real_path(root: Path, path: str) -> str:
    """Return where in the repository a write to `path` would land, once links are followed."""
    target = (root / path).resolve()
    if not target.is_relative_to(root.resolve()):
        raise AutogptError(f"{path} leads out of the repository, through a link. Make it a file or folder of its own.")
    return target.relative_to(root.resolve()).as_posix()


def settle(root: Path) -> None:
    """Undo a change that was cut off before its event was written, and remove what a kill left half written."""
    for folder in (root / FOLDER / "history", *(root / FOLDER / "skills").glob("**/")):
        remove_partial_writes(folder)
    if not _journal_file(root).exists():
        return
    journal = read_record(_journal_file(root), partial(from_json, kind=_Journal))
    if not (root / FOLDER / "history" / journal.event_file).exists():
        for path in journal.old.keys() | journal.new.keys():
            target = root / path
            remove_partial_writes(target.resolve().parent)
            written = journal.new[path].data if path in journal.new else None
            on_disk = target.read_bytes() if target.is_file() else None
            # Anything else was never written, or is the user's own later edit.
            if on_disk == written:
                _put(root, path, journal.old.get(path))
        for path in journal.new.keys() - journal.old.keys():
            with contextlib.suppress(OSError):
                os.removedirs((root / path).parent)
    _journal_file(root).unlink()


def _put(root: Path, path: str, file: File | None) -> None:
    target = root / path
    if file is None:
        target.resolve().unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            os.removedirs(target.parent)
    else:
        write_whole(target, file.data)
        if file.mode == EXECUTABLE:
            target.chmod(target.stat().st_mode | 0o111)


def _journal_file(root: Path) -> Path:
    return root / FOLDER / "data" / "skills.journal"
