"""A task with its files: the trees that it is made of, and what in them is test or source."""

from functools import cached_property

from pytest_autogpt.core.records import Sources, Task, Verification
from pytest_autogpt.core.settings import TestSettings
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.execution.python.roots import import_roots
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.tasks.layout import Layout
from pytest_autogpt.tasks.protection import Protection


class TaskContext:
    def __init__(self, task: Task, sources: Sources, settings: TestSettings) -> None:
        self.task, self.settings, self.runner = task, settings, runner_for(settings.test_cmd)
        self.before, self.fixed = sources.before, sources.after
        self.paths = self.before.keys() | self.fixed.keys()
        files = self.before | self.fixed
        self.layout = Layout(settings, self.paths, lambda paths: {path: files[path] for path in paths})
        self.roots = import_roots(self.paths, task.source_files)

    @cached_property
    def start(self) -> Tree:
        """The code before the task, with the task's tests."""
        return self.protection(Verification()).restore(self.before)

    @property
    def shown(self) -> Tree:
        """The tree that the agent starts from, and so the one that its patch applies to."""
        return self.before if self.settings.hide_tests else self.start

    def protection(self, verification: Verification) -> Protection:
        return Protection(
            test_cmd=self.settings.test_cmd,
            layout=self.layout,
            before=self.before,
            fixed=self.fixed,
            roots=self.roots,
            imported=verification.imported,
            plugin_files=verification.plugin_files,
        )
