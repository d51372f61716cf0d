"""What a task source must provide."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Environment, Sources, Task
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.results import Results
from pytest_autogpt.tasks.fixes import Fix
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """What a source is given to find its tasks."""

    git: Git
    settings: Bench
    options: MineOptions
    pinned_commit: str
    """The commit that stands for today's code."""
    trace_suite: Callable[[Task, Tree], tuple[Environment, Results]]
    """Run a commit's whole suite, and return the environment that it ran in with its traced results."""
    run_tests: Callable[[Task, Sources], Results]
    """Run a made task's tests once, without its fix."""
    progress: Callable[[str], None]
    known_prompts: Mapping[str, str]
    """The prompts that the last search gave under the same settings, by task id."""


@dataclass(frozen=True, kw_only=True)
class SourceTasks:
    """The tasks that one source gives."""

    tasks: list[Task]
    """Newest first, if they differ in age."""
    funnel: Funnel
    full_prompts: dict[str, str] = field(default_factory=dict)
    """For a pinned source, the prompts that differ under ``prompts = "full"``, by task id."""


class TaskSource(Protocol):
    """A way to make tasks from a repository. `registry.SOURCES` lists them."""

    name: str
    """The `source` of its tasks."""
    is_pinned: bool
    """Whether its tasks are kept until a refresh is asked for. Otherwise they are found again after each commit."""

    def find(self, search: Search) -> SourceTasks:
        """Return its tasks, and what was passed over."""

    def listing(self, git: Git, task: Task) -> Listing:
        """Return a task's files, before and after its real fix."""

    def real_fixes(self, git: Git, tasks: Sequence[Task], whole: bool) -> dict[str, str]:
        """Return, by task id, a diff of its source files or with `whole` of all but its tests. It may be lost."""

    def fixes(self, git: Git, tasks: Sequence[Task]) -> Iterator[tuple[str, Fix]]:
        """Yield each task's id with the text of its source files, unless that is lost."""
