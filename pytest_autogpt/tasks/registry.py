"""The task sources, and functions that ask the right one."""

from collections.abc import Iterator, Sequence

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Sources, Task
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.history import HistorySource
from pytest_autogpt.tasks.listing import Listing, SourceReader
from pytest_autogpt.tasks.made.removed import RemovedSource
from pytest_autogpt.tasks.made.undone import UndoneSource
from pytest_autogpt.tasks.outside import with_contents_from_the_clone
from pytest_autogpt.tasks.source import TaskSource

SOURCES: list[TaskSource] = [
    HistorySource(),
    UndoneSource(),
    RemovedSource(),
]


def source_named(name: str) -> TaskSource:
    for source in SOURCES:
        if source.name == name:
            return source
    known = ", ".join(f'"{source.name}"' for source in SOURCES)
    raise AutogptError(f"There is no task source {name!r}. `sources` under [bench] in the config may list {known}.")


def list_sources(git: Git, task: Task) -> Listing:
    return with_contents_from_the_clone(git, source_named(task.source).listing(git, task))


def load_sources(git: Git, task: Task) -> Sources:
    return SourceReader(git.blobs).read(list_sources(git, task))


def real_fixes(git: Git, tasks: Sequence[Task], *, whole: bool = False) -> dict[str, str]:
    """Return each task's change to its source files as a diff, by task id. With `whole`, all but its tests follows."""
    diffs: dict[str, str] = {}
    for source in SOURCES:
        diffs |= source.real_fixes(git, [task for task in tasks if task.source == source.name], whole)
    return diffs


def fixes(git: Git, tasks: Sequence[Task]) -> Iterator[tuple[str, Fix]]:
    for source in SOURCES:
        yield from source.fixes(git, [task for task in tasks if task.source == source.name])
