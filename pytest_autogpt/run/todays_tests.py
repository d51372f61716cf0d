"""Running tests on today's code, for the sources that make tasks from it."""

from functools import partial

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Environment, Sources, Task
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.grading import todays_suite
from pytest_autogpt.run.events import Events
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.settling import repository_of, settled
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.runtime.snapshots import SnapshotFactory
from pytest_autogpt.tasks.history.files import last_release


class TodaysTests:
    def __init__(self, git: Git, config: Config, hooks: Hooks, events: Events) -> None:
        config = settled(git, config, events.settling)
        runtime = open_runtime(repository_of(git), config)
        self._factory = SnapshotFactory(
            runtime, config, hook=hooks.prepare_snapshot, last_release=partial(last_release, git)
        )

    def trace_suite(self, whole: Task, tree: Tree) -> tuple[Environment, Results]:
        return todays_suite.trace_suite(self._factory, whole, tree)

    def run_without_fix(self, task: Task, sources: Sources) -> Results:
        return todays_suite.run_without_fix(self._factory, task, sources)

    def close(self) -> None:
        self._factory.close()
