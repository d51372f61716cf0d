"""What a user's hooks and fixtures did to a snapshot. They count by that, and not by their text."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.keys import differing_keys, digest
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.runtime.manifest import read_file
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.runtime.variables import without_credentials

MOST_NAMED = 20
"""Past this many changed files, a trial records one key for them all."""

_PYTEST_TEMPORARY = re.compile(rb"/pytest-\d+/(popen-gw\d+/)?[\w.-]+")

_Stat = tuple[int, int, int, int]


class Effects:
    """Makes keys for what was changed. They hold no path that is new in every run, or differs between clones."""

    def __init__(self, worker: WorkerContext, workspace: Workspace | None) -> None:
        self._key_variable = worker.settings.key_variable
        self._places = {**({workspace.root: b"<workspace>"} if workspace else {}), worker.repository: b"<repository>"}

    def of_variables(self, old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
        # A key may be issued anew for each run, and does not change what an agent does.
        old, new = (without_credentials(env, self._key_variable) for env in (old, new))
        return {
            f"the variable {name}": self._of_value(new[name]) if name in new else ""
            for name in differing_keys(old, new)
        }

    def of_file(self, path: Path) -> str:
        file = read_file(path)
        return digest(file and replace(file, data=self._portable(file.data)).digest)

    def _of_value(self, value: str) -> str:
        """A temporary path says nothing by itself, so what is in it counts."""
        files = [
            [name, self.of_file(path / name)]
            for path in map(Path, value.split(os.pathsep))
            if re.search(rb"<temporary>|^<workspace>/tmp", self._portable(os.fsencode(path)))
            for name in (sorted(_scan(path)) if path.is_dir() else [""])
        ]
        return digest([self._portable(os.fsencode(value)), *files])

    def _portable(self, data: bytes) -> bytes:
        for path, name in self._places.items():
            data = data.replace(os.fsencode(path), name)
        return _PYTEST_TEMPORARY.sub(b"/<temporary>", data)


class Observer:
    """Looks at a snapshot before the hooks run, to tell afterwards what they changed."""

    def __init__(self, prepared: PreparedWorkspace) -> None:
        self._prepared, self._variables = prepared, dict(prepared.snapshot.env)
        workspace = prepared.workspace
        self._files, self._packages = _scan(workspace.code), _scan(workspace.env)

    def effects(self, snapshot: Snapshot, keys: Effects) -> dict[str, str]:
        """Return a key for each thing that has changed, by a name that can be shown to the user."""
        workspace, tree = self._prepared.workspace, self._prepared.tree
        files = {
            f"the file {path}": keys.of_file(workspace.code / path)
            for path in differing_keys(self._files, _scan(workspace.code))
            if path not in tree or read_file(workspace.code / path) != tree[path]
        }
        packages = {
            # An installer's records hold the hashes of scripts that name this workspace.
            path: "" if "-info/" in path else keys.of_file(workspace.env / path)
            for path in differing_keys(self._packages, _scan(workspace.env))
        }
        return {
            **keys.of_variables(self._variables, snapshot.env),
            **(files if len(files) <= MOST_NAMED else {"the files that hooks wrote": digest(files)}),
            **({"the packages that hooks installed": digest(packages)} if packages else {}),
        }


def _scan(root: Path) -> dict[str, _Stat]:
    """Return what tells, without reading them, whether the files under `root` are written to."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        for path in (os.path.join(folder, name) for name in (*files, *links)):
            info = os.lstat(path)
            found[os.path.relpath(path, root)] = (info.st_mode, info.st_size, info.st_ino, info.st_mtime_ns)
    return found
