"""The task source that mines commits and merged branches."""

from collections.abc import Iterator, Sequence

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.tasks.fixes import Fix
from pytest_autogpt.tasks.history.files import list_commit, source_diffs, source_fixes, whole_diffs
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.listing import Listing
from pytest_autogpt.tasks.source import Search, SourceTasks


class HistorySource:
    name = "history"
    is_pinned = False

    def find(self, search: Search) -> SourceTasks:
        tasks, funnel = mine(search.git, search.settings, search.options, search.progress, search.known_prompts)
        return SourceTasks(tasks=tasks, funnel=funnel)

    def listing(self, git: Git, task: Task) -> Listing:
        return list_commit(git, task)

    def real_fixes(self, git: Git, tasks: Sequence[Task], whole: bool) -> dict[str, str]:
        return whole_diffs(git, tasks) if whole else source_diffs(git, tasks)

    def fixes(self, git: Git, tasks: Sequence[Task]) -> Iterator[tuple[str, Fix]]:
        return source_fixes(git, tasks)
