"""The task source that mines commits and merged branches."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.settings import TestSettings
from pytest_autogpt.tasks.funnel import Funnel
from pytest_autogpt.tasks.history.files import list_commit, source_diffs, whole_diffs
from pytest_autogpt.tasks.history.miner import mine, resolve_tip
from pytest_autogpt.tasks.listing import Listing
from pytest_autogpt.tasks.source import MineOptions


class HistorySource:
    name = "history"

    def state(self, git: Git, options: MineOptions) -> object:
        shallow = Path(git.path, git.text("rev-parse", "--git-path", "shallow"))
        return [resolve_tip(git, options.rev), shallow.read_text() if shallow.exists() else ""]

    def find(
        self, git: Git, settings: TestSettings, options: MineOptions, progress: Callable[[int], None]
    ) -> tuple[list[Task], Funnel]:
        return mine(git, settings, options, progress)

    def listing(self, git: Git, task: Task) -> Listing:
        return list_commit(git, task)

    def real_fixes(self, git: Git, tasks: Sequence[Task], whole: bool) -> dict[str, str]:
        return whole_diffs(git, tasks) if whole else source_diffs(git, tasks)
