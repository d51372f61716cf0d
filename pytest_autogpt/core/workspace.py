"""Throwaway folders outside the repository. A lock tells those in use from those that a killed process left."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import platformdirs
from filelock import FileLock, Timeout

from pytest_autogpt.core.errors import AutogptError

LONGEST_TMP = 48
"""A socket's path may have about 100 bytes, and tests make theirs some levels below the temporary folder."""


def workspaces_root() -> Path:
    return _own_folder(Path(tempfile.gettempdir()).resolve() / f"autogpt-{os.getuid()}")


def cache_root() -> Path:
    """Return the folder of what workspaces share, and can be made again."""
    folder = os.environ.get("AUTOGPT_CACHE_DIR") or platformdirs.user_cache_dir("pytest-autogpt")
    return Path(folder).resolve()


def _own_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise AutogptError(f"{folder} belongs to another user. Set TMPDIR to a short path of your own.")
    return folder


class Workspace:
    """A folder that holds one snapshot, with its environment, logs and temporary folder beside it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.code = root / "work" / "project"
        self.env = root / "env"
        self.home = root / "home"
        self.logs = root / "logs"
        """This is out of every sealed command's reach, as is all else in `root` that it is not given."""
        self.tmp = root / "tmp"
        if len(os.fsencode(self.tmp)) > LONGEST_TMP and os.access("/tmp", os.W_OK):
            self.tmp = _own_folder(Path("/tmp").resolve() / f"autogpt-{os.getuid()}-tmp") / root.name
        self.elsewhere: tuple[Path, ...] = ()
        """Its temporary folder, if that had to be outside `root` for a short path."""
        if not self.tmp.is_relative_to(root):
            self.elsewhere = (self.tmp,)
        self._kept = root / "kept"
        self._lock = FileLock(f"{root}.lock", thread_local=False)
        self._lock.acquire(blocking=False)

    @classmethod
    def create(cls) -> Self:
        workspace = cls(workspaces_root() / secrets.token_hex(3))
        try:
            workspace.root.mkdir()
        except FileExistsError:
            workspace.release()
            return cls.create()
        workspace.code.mkdir(parents=True)
        workspace.tmp.mkdir(exist_ok=True)
        return workspace

    def new_folder(self) -> Path:
        """Return a folder in which no command has been."""
        return Path(tempfile.mkdtemp(dir=self.root))

    def is_kept(self) -> bool:
        return self._kept.exists()

    def keep(self) -> None:
        """Leave this folder until `autogpt clean`."""
        self._kept.touch()

    def release(self) -> None:
        self._lock.release()

    def remove(self) -> None:
        for folder in (*self.elsewhere, self.root):
            with contextlib.suppress(RecursionError):
                shutil.rmtree(folder, ignore_errors=True)
            if folder.exists():
                # Unlike rmtree, these get through folders that are read-only or very deep.
                subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
                subprocess.run(["rm", "-rf", folder], capture_output=True)
        Path(self._lock.lock_file).unlink(missing_ok=True)
        self.release()

    def close(self, *, keep: bool = False) -> None:
        """Have the folder removed, unless `keep` is set or it was marked to be kept."""
        if keep or self.is_kept():
            self.release()
        else:
            _removals.start(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Removals:
    """Removing many files is slow, so one workspace at a time is removed while the next step begins."""

    def __init__(self) -> None:
        self._newest: threading.Thread | None = None

    def start(self, workspace: Workspace) -> None:
        earlier = self._newest

        def remove() -> None:
            if earlier:
                earlier.join()
            workspace.remove()

        thread = threading.Thread(target=remove, daemon=False)
        thread.start()
        self._newest = thread

    def wait(self) -> None:
        if self._newest:
            self._newest.join()


_removals = _Removals()
wait_for_removals = _removals.wait


def abandoned_workspaces() -> Iterator[Workspace]:
    """Yield the workspaces that no running process has locked. The caller must remove or release each one."""
    wait_for_removals()
    folders = [path for path in workspaces_root().iterdir() if path.is_dir()]
    for folder in folders:
        try:
            workspace = Workspace(folder)
        except Timeout:
            continue
        yield workspace


def workspaces_in_use() -> bool:
    wait_for_removals()
    for lock in map(FileLock, workspaces_root().glob("*.lock")):
        try:
            with lock.acquire(blocking=False):
                continue
        except Timeout:
            return True
    return False
