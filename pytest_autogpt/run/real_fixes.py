"""Trying checks that are not in the config yet on the project's newest real fixes. Nothing is stored."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from pathspec import GitIgnoreSpec

from pytest_autogpt.checks.checker import ActiveCheck, TaskChecker
from pytest_autogpt.checks.edits import Edit
from pytest_autogpt.checks.shared import Calibrations
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.git import Git, blob_ids
from pytest_autogpt.core.records import Environment, Task
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.grading.verification import verify
from pytest_autogpt.run.settling import repository_of
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.runtime.snapshots import SnapshotFactory, SnapshotHook
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.registry import list_sources, load_sources
from pytest_autogpt.tasks.source import MineOptions

MOST_FIXES = 30
COMMITS_READ = 2000
MOST_OTHER_COMMITS = 10
LARGEST_COMMIT = 10_000_000


class RealFixes(contextlib.AbstractContextManager["RealFixes"]):
    """To try a check, it needs a config that is `settled`."""

    def __init__(self, git: Git, config: Config, hook: SnapshotHook | None = None) -> None:
        self._git = git
        self._bench = config.bench
        self.runtime = open_runtime(repository_of(git), config)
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

    def changes_to(self, globs: Sequence[str]) -> Iterator[tuple[str, Edit]]:
        """Yield the newest commits that touch a matching file, each with only the files that it changes."""
        spec = GitIgnoreSpec.from_lines(globs)
        commits = [commit for commit, paths in self._history.items() if any(map(spec.match_file, paths))]
        for commit in commits[:MOST_OTHER_COMMITS]:
            paths = self._history[commit]
            sides = [self._git.entries(side) for side in (f"{commit}^", commit)]
            entries = [{path: side[path] for path in paths if path in side} for side in sides]
            if sum(self._git.sizes(blob_ids([*entries[0].values(), *entries[1].values()])).values()) <= LARGEST_COMMIT:
                yield commit, Edit(*map(self._git.files, entries))

    @cached_property
    def _history(self) -> dict[str, list[str]]:
        """The paths that each recent commit changes."""
        options = ("--min-parents=1", "--no-merges", "--no-renames", "--name-only", "-z", "--format=/%H")
        history: dict[str, list[str]] = {}
        paths: list[str] = []
        for word in self._git.paths("log", f"-{COMMITS_READ}", *options):
            if word.startswith("/"):
                paths = history[word[1:]] = []
            else:
                paths.append(word.removeprefix("\n"))
        return history

    @contextlib.contextmanager
    def checker(self, task: Task, checks: Mapping[str, ActiveCheck]) -> Iterator[tuple[TaskChecker, TaskContext]]:
        context = TaskContext(task, load_sources(self._git, task), self._bench)
        tester = TaskTester(context, self._factory)

        def environment() -> Environment:
            """A linter needs the environment in which the tests do best, whether or not they pass."""
            if task.id not in self._environments:
                self._environments[task.id] = verify(tester).environment
            return self._environments[task.id]

        calibrations = self._calibrations
        with TaskChecker(
            tester, checks, calibrations, environment=environment, content=task.id, conditions=""
        ) as checker:
            yield checker, context
