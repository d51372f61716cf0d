"""A task with its files: the trees that it is made of, and what in them is test or source."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from pytest_autogpt.agents.files.names import agent_paths, is_agent_file
from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.diffs import apply_patch
from pytest_autogpt.core.keys import digest, tree_digest
from pytest_autogpt.core.records import Sources, Task, Verification
from pytest_autogpt.core.trees import Tree, is_code, overlaid, text_of
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runtime.python.roots import import_roots, module_names
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.layout import Layout, Role
from pytest_autogpt.tasks.protection import Protection


def own_files(task: Task, changed: Iterable[str]) -> set[str]:
    """Return the files that are part of a task, and so no variant's to choose: today's would hold the answer."""
    named = {*task.source_files, *task.test_files}
    return {path for path in changed if path in named or not is_agent_file(path)}


class _TaskLayout(Layout):
    """A layout in which the task's test files are tests, whatever the settings of its own commit say.

    Mining goes by the tip's `python_files`, which may name files that the older setting did not.
    """

    def __init__(self, task: Task, settings: Bench, files: Tree) -> None:
        self._test_files = set(task.test_files)
        super().__init__(settings, files, lambda paths: {path: files[path] for path in paths})

    def _role(self, path: str) -> Role:
        if path in self._test_files:
            return "test"
        return super()._role(path)

    def _is_runnable(self, path: str) -> bool:
        return path in self._test_files or super()._is_runnable(path)


class TaskContext:
    def __init__(self, task: Task, sources: Sources, settings: Bench) -> None:
        self.task = task
        self.settings = settings
        self.runner = runner_for(settings.test_cmd)
        self.before = sources.before
        self.fixed = sources.after
        self.own_files = own_files(task, sources.changes)
        self.paths = self.before.keys() | self.fixed.keys()
        self.layout: Layout = _TaskLayout(task, settings, self.before | self.fixed)
        self.roots = import_roots(self.paths, task.source_files)
        self._last_patch: bytes | None = None
        self._last_patched: Tree = {}

    @cached_property
    def start(self) -> Tree:
        """The code before the task, with the task's tests."""
        return self.protection(Verification()).restore(self.before)

    @property
    def shown(self) -> Tree:
        """The tree that the agent starts from, and so the one that its patch applies to."""
        if self.settings.hide_tests:
            return self._without_tests
        return self.start

    @cached_property
    def _without_tests(self) -> Tree:
        """Today's code has a made task's tests already, so their files are taken out."""
        if self.task.recipe:
            return overlaid(self.before, dict.fromkeys(self.task.test_files))
        return self.before

    @cached_property
    def fix(self) -> Fix:
        old = {path: text_of(self.before, path) for path in self.task.source_files}
        new = {path: text_of(self.fixed, path) for path in self.task.source_files}
        return Fix(old, new)

    def patched(self, patch: bytes) -> Tree:
        """Return the tree that an agent left. The last one is kept, since grading and the checks both want it."""
        if patch != self._last_patch:
            self._last_patched = apply_patch(self.shown, patch)
            self._last_patch = patch
        return self._last_patched

    def is_the_projects(self, tree: Tree) -> bool:
        """Return whether each file is as the project has had it, so that no agent's code is among them."""
        for path in self.paths | tree.keys():
            if tree.get(path) not in (self.before.get(path), self.fixed.get(path), self.start.get(path)):
                return False
        return True

    def has_text(self, text: bytes) -> bool:
        """Return whether any file holds `text`, before the real fix or after it."""
        return any(text in file.data for tree in (self.before, self.fixed) for file in tree.values())

    def protection(self, verification: Verification) -> Protection:
        return Protection(
            test_cmd=self.settings.test_cmd,
            layout=self.layout,
            before=self.before,
            fixed=self.fixed,
            roots=self.roots,
            imported=verification.imported,
            plugin_files=verification.plugin_files,
            test_data=verification.test_data,
        )

    def with_test_data(self, tree: Tree, verification: Verification) -> Tree:
        """Return `tree` with the real fix's version of the test data that verification found."""
        return overlaid(tree, {path: self.fixed[path] for path in verification.test_data})

    def comes_from_source(self, test: str) -> bool:
        """Return whether a test is there only because of the source: a doctest, or a case for each module."""
        file = self.runner.file_of(test)
        if file in self.paths and self.layout.role(file) != "test":
            return True
        case = test.partition("[")[2].removesuffix("]")
        if not case:
            return False
        named = self._source_names.intersection(re.findall(r"[\w./]+", case))
        return any(name not in text_of(self.fixed, file) for name in named)

    @cached_property
    def code_folders(self) -> set[str]:
        """The top-level folders that hold source code."""
        return {path.partition("/")[0] for path in self._source_code}

    @cached_property
    def _source_code(self) -> list[str]:
        return [path for path in self.paths if is_code(path) and self.layout.role(path) == "source"]

    @cached_property
    def _source_names(self) -> set[str]:
        """The names by which a test's id may refer to a source file: its path, or its dotted module name."""
        names = set()
        for module in module_names(self._source_code, self.roots):
            if "/" in module:
                names.add(module.replace("/", "."))
        for path in self._source_code:
            names.update([path, f"/{path}", posixpath.basename(path)])
        return names

    def common_files(self) -> Tree:
        """Return the files that the agent starts from, less the agent files, which each variant chooses."""
        chosen = set(agent_paths(self.shown)) - self.own_files
        return {path: file for path, file in self.shown.items() if path not in chosen}

    @cached_property
    def code_key(self) -> str:
        return tree_digest(self.common_files())

    @cached_property
    def tests_key(self) -> str:
        """A key for the tests and test data that came with the task."""
        changed = {path for path, file in self.fixed.items() if self.before.get(path) != file}
        tests = {path: self.fixed[path] for path in changed if self.layout.role(path) == "test"}
        return digest([self.task.test_files, tree_digest(tests)])
