"""Trying checks that are not in the config yet on the project's newest real fixes. Nothing is stored."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from pytest_autogpt.checks.checker import ActiveCheck, TaskChecker
from pytest_autogpt.checks.shared import Calibrations
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Environment, Task
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.grading.verification import verify
from pytest_autogpt.runtime.protocol import Repository
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.runtime.snapshots import SnapshotFactory, SnapshotHook
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import last_release, other_checkouts
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.registry import list_sources, load_sources
from pytest_autogpt.tasks.source import MineOptions

MOST_FIXES = 30


class RealFixes(contextlib.AbstractContextManager["RealFixes"]):
    def __init__(self, git: Git, config: Config, hook: SnapshotHook | None = None) -> None:
        self._git = git
        self._bench = config.bench
        repository = Repository(root=git.path, checkouts=tuple(map(Path, other_checkouts(git))))
        self.runtime = open_runtime(repository, config)
        self._factory = SnapshotFactory(self.runtime, config, hook=hook, last_release=partial(last_release, git))
        self._calibrations = Calibrations()
        self._environments: dict[str, Environment] = {}

    def __exit__(self, *_: object) -> None:
        self._factory.close()

    @cached_property
    def tasks(self) -> list[Task]:
        """The newest first."""
        if not self._git.resolve("HEAD"):
            return []
        tasks, _ = mine(self._git, replace(self._bench, prompts="message"), MineOptions(limit=MOST_FIXES))
        return [task for task in tasks if not list_sources(self._git, task).too_large]

    @contextlib.contextmanager
    def checker(self, task: Task, checks: Mapping[str, ActiveCheck]) -> Iterator[tuple[TaskChecker, TaskContext]]:
        context = TaskContext(task, load_sources(self._git, task), self._bench)
        tester = TaskTester(context, self._factory)

        def environment() -> Environment:
            """A linter needs the environment in which the tests do best, whether or not they pass."""
            if task.id not in self._environments:
                self.runtime.check()
                self._environments[task.id] = verify(tester).environment
            return self._environments[task.id]

        calibrations = self._calibrations
        with TaskChecker(
            tester, checks, calibrations, environment=environment, content=task.id, conditions=""
        ) as checker:
            yield checker, context
