"""What a task source must provide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.settings import TestSettings
from pytest_autogpt.tasks.funnel import Funnel
from pytest_autogpt.tasks.listing import Listing


@dataclass(frozen=True, kw_only=True)
class MineOptions:
    """The options of ``autogpt bench mine``."""

    rev: str = "HEAD"
    since: str | None = None
    limit: int = 0
    max_files: int = 12
    title_only: bool = False


class TaskSource(Protocol):
    """A way to make tasks from a repository. `registry.SOURCES` lists them."""

    name: str
    """The `source` of its tasks."""

    def state(self, git: Git, options: MineOptions) -> object:
        """Return a quick value that changes whenever `find` could give other tasks."""

    def find(
        self, git: Git, settings: TestSettings, options: MineOptions, progress: Callable[[int], None]
    ) -> tuple[list[Task], Funnel]:
        """Return its tasks, newest first, and what was passed over. `progress` is told the commits read so far."""

    def listing(self, git: Git, task: Task) -> Listing:
        """Return a task's files, before and after its real fix."""

    def real_fixes(self, git: Git, tasks: Sequence[Task], whole: bool) -> dict[str, str]:
        """Return, by task id, a diff of its source files or with `whole` of all but its tests. It may be lost."""
