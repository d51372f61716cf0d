"""Putting back the real fix's version of everything that decides a test's result."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from pytest_autogpt.core.trees import SYMLINK, File, Tree, follow, overlaid
from pytest_autogpt.runners.registry import RUNNERS, runner_for, shared_files
from pytest_autogpt.runners.settings import with_runner_settings
from pytest_autogpt.tasks.layout import Layout, is_sample

_IMPORTABLE = re.compile(r"(\w+)(/.*\.(py|so)|\.py|\..*so)?", re.DOTALL)


class Protection:
    """Knows which paths of one task are not the agent's to change."""

    def __init__(
        self,
        *,
        test_cmd: str,
        layout: Layout,
        before: Tree,
        fixed: Tree,
        roots: Sequence[str],
        imported: Collection[str] = (),
        plugin_files: Collection[str] = (),
        test_data: Collection[str] = (),
    ) -> None:
        self._layout = layout
        self._before = before
        self._fixed = fixed
        runner = runner_for(test_cmd)
        self._runner_files = re.compile(rf"(^|/)({runner.own_files})$")
        self._mergers = shared_files()
        self._prefixes = {"", *(f"{root}/" for root in roots if root)}
        own = {name for path in before.keys() | fixed.keys() for name in self._top_level_names(path)}
        self._foreign_modules = runner.protected_modules(own, imported)
        named_by_settings = _named_by(test_cmd, fixed)
        # What the tests load by name. If the real fix changed such a file, it is the thing to be fixed.
        named = {*plugin_files, *named_by_settings, *self._link_targets()}
        self._helpers = {path for path in named if path in fixed and before.get(path) == fixed[path]}
        self._helpers |= {path for path in named_by_settings if layout.role(path) == "other"}
        self._helpers |= self._samples_read_by_tests() | {*test_data}

    def covers(self, path: str) -> bool:
        return (
            self._layout.role(path) == "test"
            or path in self._helpers
            or bool(self._runner_files.search(path))
            or self._shadows(path)
        )

    def restore(self, tree: Tree) -> Tree:
        """Return `tree` with the real fix's version of every protected file.

        This is done in memory, before anything is written, so no link that the agent made is ever followed.
        """
        real: dict[str, File | None] = {}
        new = [path for path in tree if path not in self._before and path not in self._fixed]
        library = self._layout.imported_by_source(new, tree, lambda paths: {path: tree[path] for path in paths})
        for path in tree.keys() | self._fixed.keys():
            if self.covers(path) and (path not in library or self._shadows(path)):
                real[path] = self._fixed.get(path)
            elif merge := self._mergers.get(posixpath.basename(path)):
                real[path] = with_runner_settings(merge, tree.get(path), self._fixed.get(path), self._before.get(path))
        restored = overlaid(tree, real)
        # A new link out of the snapshot could lead to the user's checkout, which holds the answer.
        for path, file in list(restored.items()):
            is_new = file not in (self._before.get(path), self._fixed.get(path))
            if file.mode == SYMLINK and is_new and follow(restored, path) is None:
                del restored[path]
        return restored

    def tampered(self, shown: Tree, patched: Tree, restored: Tree) -> list[str]:
        """Return the paths where the agent made a change that `restore` overrode."""
        paths = []
        for path in shown.keys() | patched.keys():
            file = patched.get(path)
            if file in (shown.get(path), restored.get(path)):
                continue
            merge = self._mergers.get(posixpath.basename(path))
            # With hidden tests, the settings that were put back may be ones that the agent never saw.
            if not merge or self.covers(path) or with_runner_settings(merge, file, shown.get(path), None) != file:
                paths.append(path)
        return sorted(paths)

    def _shadows(self, path: str) -> bool:
        return not self._foreign_modules.isdisjoint(self._top_level_names(path))

    def _top_level_names(self, path: str) -> set[str]:
        """Return the top-level module names under which this file could be imported."""
        names = set()
        for prefix in self._prefixes:
            if path.startswith(prefix) and (match := _IMPORTABLE.fullmatch(path.removeprefix(prefix))):
                names.add(match[1])
        return names

    def _samples_read_by_tests(self) -> set[str]:
        """Return the examples that the real fix wrote and its tests read.

        They are test data that nobody could guess.
        """
        changed = [path for path, file in self._fixed.items() if self._before.get(path) != file]
        tests = " ".join(self._fixed[path].text for path in changed if self._layout.role(path) == "test")
        samples = [path for path in changed if is_sample(path) and self._layout.role(path) == "other"]
        return {path for path in samples if _is_mentioned(path, tests)}

    def _link_targets(self) -> list[str]:
        links = [path for path, file in self._fixed.items() if file.mode == SYMLINK]
        targets = [follow(self._fixed, path) for path in links if self._layout.role(path) == "test"]
        return [target for target in targets if target and self._layout.role(target) == "other"]


def _is_mentioned(path: str, code: str) -> bool:
    """Return whether `code` has the file's name, or its top folder used as a path or a module."""
    folder = re.escape(path.partition("/")[0])
    name = re.escape(path.rpartition("/")[2])
    return bool(re.search(rf"""\b{name}\b|["'/]{folder}["'/]|\b(from|import) {folder}\b""", code))


def _named_by(test_cmd: str, tree: Tree) -> set[str]:
    """Return the scripts and settings that the test command, or a runner's settings, name."""
    try:
        words = [word.rpartition("=")[2] for word in shlex.split(test_cmd)]
    except ValueError:
        words = []
    if "make" in words:
        words.append("Makefile")
    for runner in RUNNERS:
        words += runner.files_named_in(tree)
    return {word.removeprefix("./") for word in words} & tree.keys()
