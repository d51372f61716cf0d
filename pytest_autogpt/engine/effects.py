"""What a user's hooks and fixtures did to a snapshot. They count by that, and not by their text."""

import os
import re
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.keys import differing_keys, digest, file_digest
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.trees import File
from pytest_autogpt.execution.manifest import read_file
from pytest_autogpt.execution.prepare import PreparedWorkspace
from pytest_autogpt.execution.variables import without_credentials

MOST_NAMED = 20
"""Past this many changed files, a trial records one key for them all."""

_PYTEST_TEMPORARY = re.compile(rb"/pytest-\d+/(popen-gw\d+/)?[\w.-]+")

_Stat = tuple[int, int, int, int]


class Observer:
    """Looks at a snapshot before the hooks run, to tell afterwards what they changed."""

    def __init__(self, prepared: PreparedWorkspace, repository: Path) -> None:
        self._prepared, self._repository = prepared, repository
        self._variables = dict(prepared.snapshot.env)
        self._files, self._packages = _scan(prepared.workspace.code), _scan(prepared.workspace.env)

    def effects(self, snapshot: Snapshot, key_variable: str) -> dict[str, str]:
        """Return a key for each thing that has changed, by a name that can be shown to the user."""
        workspace = self._prepared.workspace
        # A key may be issued anew for each run, and does not change what an agent does.
        old, new = (without_credentials(env, key_variable) for env in (self._variables, snapshot.env))
        effects = {
            f"the variable {name}": digest(self._portable(os.fsencode(new[name])) if name in new else None)
            for name in differing_keys(old, new)
        }
        files = {}
        for path in differing_keys(self._files, _scan(workspace.code)):
            if (file := read_file(workspace.code / path)) != self._prepared.tree.get(path) or file is None:
                files[f"the file {path}"] = self._key(file)
        effects |= files if len(files) <= MOST_NAMED else {"the files that hooks wrote": digest(files)}
        packages = {
            # An installer's records hold the hashes of scripts that name this workspace.
            path: "" if "-info/" in path else self._key(read_file(workspace.env / path))
            for path in differing_keys(self._packages, _scan(workspace.env))
        }
        return effects | ({"the packages that hooks installed": digest(packages)} if packages else {})

    def _key(self, file: File | None) -> str:
        return digest(file and file_digest(replace(file, data=self._portable(file.data))))

    def _portable(self, data: bytes) -> bytes:
        """Return `data` without the paths that are new in every run, or differ between clones."""
        data = data.replace(os.fsencode(self._prepared.workspace.root), b"<workspace>")
        return _PYTEST_TEMPORARY.sub(b"/<temporary>", data.replace(os.fsencode(self._repository), b"<repository>"))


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
