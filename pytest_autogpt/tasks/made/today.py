"""The commit that tasks are made from: its files, its functions, its history and one run of its tests."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from pytest_autogpt.core.config import Bench
from pytest_autogpt.core.errors import AutogptError, SetupError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Environment, Recipe, Sources, Task
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR
from pytest_autogpt.grading.invalid import explain_invalid
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.grading.verification import environments, with_all_variables
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.layout import Layout
from pytest_autogpt.tasks.listing import Listing, SourceReader
from pytest_autogpt.tasks.made import braces
from pytest_autogpt.tasks.made.base import todays_entries
from pytest_autogpt.tasks.made.copies import Copies
from pytest_autogpt.tasks.made.functions import Function, python_functions
from pytest_autogpt.tasks.made.reach import Reach
from pytest_autogpt.tasks.outside import with_contents_from_the_clone
from pytest_autogpt.tasks.source import MineOptions

MOST_FIXES = 1000
"""How many of the newest fixes are looked at."""
MOST_ENVIRONMENTS = 3
FEW_FAILURES = 0.02
"""With no more than this share of tests failing, no further environment is tried."""
TRACING_SLOWS = 3
"""How many times `test_timeout` the traced run is given."""

_NOT_WRITTEN = re.compile(r"(^|/)(_?vendor(ed)?|third_party|node_modules)/|\.(min\.js|d\.ts|pb\.go)$|_pb2\w*\.py$")


class Today:
    def __init__(
        self,
        git: Git,
        commit: str,
        settings: Bench,
        options: MineOptions,
        worker: WorkerContext,
        progress: Callable[[str], None],
    ) -> None:
        self.git, self.commit = git, commit
        self._settings, self._options, self._worker, self._progress = settings, options, worker, progress
        self.entries = todays_entries(git, commit)
        self.tree = (
            SourceReader(git.blobs)
            .read(with_contents_from_the_clone(git, Listing(before=self.entries, changes={})))
            .before
        )
        self.layout = Layout(settings, self.tree, lambda paths: {path: self.tree[path] for path in paths})
        plain = (path for path, (mode, _) in self.entries.items() if mode in (REGULAR, EXECUTABLE))
        self.sources = [path for path in plain if self.layout.role(path) == "source" and not _NOT_WRITTEN.search(path)]
        self._date = datetime.fromtimestamp(
            int(git.text("show", "-s", "--no-show-signature", "--format=%ct", commit)), UTC
        )

    @cached_property
    def functions(self) -> dict[str, list[Function]]:
        """The functions of each source file that has any."""
        found = {path: python_functions(path, self.tree[path].data) for path in self.sources if path.endswith(".py")}
        for path in (path for path in self.sources if re.search(r"\.(go|[cm]?[jt]sx?)$", path)):
            found[path] = braces.functions_of(path, self.tree[path].data)
        return {path: functions for path, functions in found.items() if functions}

    @cached_property
    def copies(self) -> Copies:
        return Copies(self.tree, self.sources)

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.functions, self.tree, self.layout, self._suite[1])

    @cached_property
    def history(self) -> list[Task]:
        """The tasks that the history gives, with their messages as prompts."""
        return self.mined("message")

    def mined(self, prompts: Literal["message", "full"]) -> list[Task]:
        options = replace(self._options, rev=self.commit, limit=MOST_FIXES)
        return mine(self.git, replace(self._settings, prompts=prompts), options, self._progress)[0]

    @property
    def environment(self) -> Environment:
        return self._suite[0]

    def task(self, source: str, title: str, prompt: str, change: str, tests: Sequence[str], recipe: Recipe) -> Task:
        paths = dict.fromkeys(each.path for each in recipe.splices)
        return Task(
            id=digest([source, self.entries_key, recipe.splices, tests])[:10],
            commit=self.commit,
            parent=self.commit,
            date=self._date.isoformat(),
            title=title,
            prompt=prompt,
            test_files=tuple(tests),
            source_files=tuple(path for path in paths if self.layout.role(path) == "source"),
            source=source,
            change=change,
            recipe=recipe,
        )

    @cached_property
    def entries_key(self) -> str:
        return digest(self.entries)

    @cached_property
    def _suite(self) -> tuple[Environment, Results]:
        """The environment in which most of the tests pass, and their traced run there."""
        whole = Task(
            id=self.commit[:10],
            commit=self.commit,
            parent=self.commit,
            date=self._date.isoformat(),
            title="",
            prompt="",
            test_files=tuple(filter(self.layout.is_runnable, self.tree)),
            source_files=tuple(self.sources),
        )
        tester = TaskTester(TaskContext(whole, Sources(before=self.tree, changes={}), self._settings), self._worker)
        usable = (each for each in environments(tester) if not isinstance(each, SetupError))
        runs: list[tuple[Environment, Results]] = []
        self._progress("running the whole suite, to see which tests reach which code")
        tried = itertools.islice(itertools.chain(usable, [Environment()]), MOST_ENVIRONMENTS)
        for environment in (form for each in tried for form in (each, with_all_variables(tester.context, each))):
            if environment not in dict(runs):
                runs.append((environment, run := self._run(tester, environment)))
                if run.passed and not run.broken and len(run.failed) <= FEW_FAILURES * len(run.passed):
                    break
        self._worker.services.stop()
        best = max(runs, key=lambda each: len(each[1].passed))
        if not best[1].passed:
            _, evidence, advice = explain_invalid(best[1], (), self.tree)
            raise AutogptError(
                f"No task can be made from today's code, because no test passes at {self.commit[:10]}: {evidence}\n"
                + advice.replace("bench verify", "bench mine")
            )
        return best

    def _run(self, tester: TaskTester, environment: Environment) -> Results:
        # A command of the user's own may need to be told its files.
        files = () if tester.context.runner.test_files else tester.context.task.test_files
        timeout = TRACING_SLOWS * self._settings.test_timeout
        return tester.run("the suite", self.tree, environment, files, timeout, "calls")
