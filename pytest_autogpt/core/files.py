"""Writing a file atomically: whole or not at all."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Write `data` atomically, so that no reader, crash or full disk leaves or sees half a file.

    A symbolic link is followed, and the file's permissions are kept.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_writes(folder: Path) -> None:
    """Remove what a kill during `write_whole` has left in a folder. Nothing may be writing there."""
    for partial in folder.glob(f".{'[0-9a-f]' * 12}.part"):
        partial.unlink()


def remove_path(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_real_file(path: Path) -> bool:
    """Return whether a real path leads to a regular file through no link. A sealed command's link may lead out."""
    return path.resolve() == path and path.is_file()
