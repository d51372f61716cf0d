"""The task sources, and functions that ask the right one."""

from collections.abc import Callable, Sequence

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Sources, Task
from pytest_autogpt.core.settings import TestSettings
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.tasks.funnel import Funnel
from pytest_autogpt.tasks.history import HistorySource
from pytest_autogpt.tasks.listing import Listing, SourceReader
from pytest_autogpt.tasks.source import MineOptions, TaskSource

SOURCES: list[TaskSource] = [
    HistorySource(),
]


def state_of_sources(git: Git, settings: TestSettings, options: MineOptions) -> str:
    """Return a key that changes whenever `find_tasks` could give other tasks."""
    layout = [runner_for(settings.test_cmd).name, settings.test_globs, settings.source_globs]
    return digest([layout, {source.name: source.state(git, options) for source in SOURCES}])


def find_tasks(
    git: Git, settings: TestSettings, options: MineOptions, progress: Callable[[int], None]
) -> tuple[list[Task], Funnel]:
    found = [source.find(git, settings, options, progress) for source in SOURCES]
    return [task for tasks, _ in found for task in tasks], Funnel.total([funnel for _, funnel in found])


def list_sources(git: Git, task: Task) -> Listing:
    return next(source for source in SOURCES if source.name == task.source).listing(git, task)


def load_sources(git: Git, task: Task) -> Sources:
    return SourceReader(git.blobs).read(list_sources(git, task))


def real_fixes(git: Git, tasks: Sequence[Task], *, whole: bool = False) -> dict[str, str]:
    """Return each task's change to its source files as a diff, by task id. With `whole`, all but its tests follows."""
    fixes: dict[str, str] = {}
    for source in SOURCES:
        fixes |= source.real_fixes(git, [task for task in tasks if task.source == source.name], whole)
    return fixes
