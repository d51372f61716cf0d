"""What a user's hooks and fixtures did to a snapshot. They count by that, and not by their text."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.keys import differing_keys, digest
from pytest_autogpt.core.records import Snapshot
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.manifest import read_file, stamps_under
from pytest_autogpt.runtime.protocol import Runtime
from pytest_autogpt.runtime.providers import without_model_keys
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.store.identity import FILE, HOOK_FILES, HOOK_PACKAGES, VARIABLE, Inputs

MOST_NAMED = 20
"""Past this many changed files, a trial records one key for them all."""

_PYTEST_TEMPORARY = re.compile(rb"/pytest-\d+/(popen-gw\d+/)?[\w.-]+")
_IS_TEMPORARY = re.compile(rb"<temporary>|^<workspace>/tmp")


def variable_effects(
    runtime: Runtime, config: Config, workspace: Workspace | None, earlier: Mapping[str, str]
) -> Inputs:
    """Return a key for each of the user's variables that is no longer as it was `earlier`."""
    return _Keys(runtime, config, workspace).of_variables(earlier, runtime.on_host().variables())


class SnapshotWatcher:
    """Looks at a snapshot before the hooks run, to tell afterwards what they changed."""

    def __init__(self, prepared: PreparedWorkspace, config: Config) -> None:
        self._workspace = prepared.workspace
        self._tree = prepared.tree
        self._keys = _Keys(prepared.runtime, config, prepared.workspace)
        self._variables = dict(prepared.snapshot.env)
        self._files = stamps_under(self._workspace.code)
        self._packages = stamps_under(self._workspace.env)

    def effects(self, snapshot: Snapshot) -> Inputs:
        effects = self._keys.of_variables(self._variables, snapshot.env)
        files = self._changed_files()
        if len(files) <= MOST_NAMED:
            effects |= {FILE + path: key for path, key in files.items()}
        else:
            effects[HOOK_FILES] = digest(files)
        if packages := self._changed_packages():
            effects[HOOK_PACKAGES] = digest(packages)
        return effects

    def _changed_files(self) -> dict[str, str]:
        code = self._workspace.code
        keys = {}
        for path in differing_keys(self._files, stamps_under(code)):
            if path not in self._tree or read_file(code / path) != self._tree[path]:
                keys[path] = self._keys.of_file(code / path)
        return keys

    def _changed_packages(self) -> dict[str, str]:
        environment = self._workspace.env
        keys = {}
        for path in differing_keys(self._packages, stamps_under(environment)):
            # An installer's records hold the hashes of scripts that name this workspace.
            keys[path] = "" if "-info/" in path else self._keys.of_file(environment / path)
        return keys


class _Keys:
    """Makes keys that hold no path which is new in every run, or differs between clones."""

    def __init__(self, runtime: Runtime, config: Config, workspace: Workspace | None) -> None:
        self._key_variable = config.builtin.api_key_env
        self._placeholders = {}
        if workspace:
            # The temporary folder may lie elsewhere, for a short path.
            self._placeholders[workspace.tmp] = b"<workspace>/tmp"
            self._placeholders[workspace.root] = b"<workspace>"
        self._placeholders[runtime.repository.root] = b"<repository>"

    def of_variables(self, old: Mapping[str, str], new: Mapping[str, str]) -> Inputs:
        # A key may be issued anew for each run, and does not change what an agent does.
        old = without_model_keys(old, self._key_variable)
        new = without_model_keys(new, self._key_variable)
        keys = {}
        for name in differing_keys(old, new):
            keys[VARIABLE + name] = self._of_value(new[name]) if name in new else ""
        return keys

    def of_file(self, path: Path) -> str:
        file = read_file(path)
        if file is None:
            return digest(None)
        return digest(replace(file, data=self._portable(file.data)).digest)

    def _of_value(self, value: str) -> str:
        """A temporary path says nothing by itself, so what is in it counts."""
        contents = []
        for path in map(Path, value.split(os.pathsep)):
            if _IS_TEMPORARY.search(self._portable(os.fsencode(path))):
                names = sorted(stamps_under(path)) if path.is_dir() else [""]
                contents += [[name, self.of_file(path / name)] for name in names]
        return digest([self._portable(os.fsencode(value)), *contents])

    def _portable(self, data: bytes) -> bytes:
        for path, placeholder in self._placeholders.items():
            data = data.replace(os.fsencode(path), placeholder)
        return _PYTEST_TEMPORARY.sub(b"/<temporary>", data)
