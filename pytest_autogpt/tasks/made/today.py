"""The commit that tasks are made from: its files, its functions, its history and one run of its tests."""

import re
import weakref
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pytest_autogpt.core.config import Prompts
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Recipe, Task
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, Tree
from pytest_autogpt.tasks.history.miner import mine
from pytest_autogpt.tasks.layout import Layout
from pytest_autogpt.tasks.listing import Listing, SourceReader
from pytest_autogpt.tasks.made.base import todays_entries
from pytest_autogpt.tasks.made.copies import Copies
from pytest_autogpt.tasks.made.functions import Function, python_functions
from pytest_autogpt.tasks.made.reach import Reach
from pytest_autogpt.tasks.outside import with_contents_from_the_clone
from pytest_autogpt.tasks.source import Search

MOST_FIXES = 1000
"""How many of the newest fixes are looked at."""

_NOT_WRITTEN = re.compile(r"(^|/)(_?vendor(ed)?|third_party|node_modules)/|\.(min\.js|d\.ts|pb\.go)$|_pb2\w*\.py$")
_HAS_BRACES = re.compile(r"\.(go|[cm]?[jt]sx?)$")


class Today:
    """Making one runs the whole suite, so the sources of a search share it through `study_today`."""

    def __init__(self, search: Search) -> None:
        self.git = search.git
        self.commit = search.pinned_commit
        self._settings = search.settings
        self._options = search.options
        self._progress = search.progress
        committed = self.git.text("show", "-s", "--no-show-signature", "--format=%ct", self.commit)
        self._date = datetime.fromtimestamp(int(committed), UTC).isoformat()

        self.entries = todays_entries(self.git, self.commit)
        self._entries_key = digest(self.entries)
        listing = with_contents_from_the_clone(self.git, Listing(before=self.entries, changes={}))
        self.tree = SourceReader(self.git.blobs).read(listing).before
        self.layout = Layout(self._settings, self.tree, lambda paths: {path: self.tree[path] for path in paths})
        plain_files = [path for path, (mode, _) in self.entries.items() if mode in (REGULAR, EXECUTABLE)]
        self.sources = [
            path for path in plain_files if self.layout.role(path) == "source" and not _NOT_WRITTEN.search(path)
        ]
        self.functions = _functions_by_file(self.tree, self.sources)
        self.copies = Copies(self.tree, self.sources)
        self.history = self.mine("message")
        """The tasks that the history gives, with their messages as prompts."""

        search.progress("running the whole suite, to see which tests reach which code")
        self.environment, self.suite = search.trace_suite(self._as_one_task(), self.tree)
        self.reach = Reach(self.functions, self.tree, self.layout, self.suite)

    def mine(self, prompts: Prompts) -> list[Task]:
        options = replace(self._options, rev=self.commit, limit=MOST_FIXES)
        tasks, _ = mine(self.git, replace(self._settings, prompts=prompts), options, self._progress)
        return tasks

    def task(self, source: str, title: str, prompt: str, change: str, tests: Sequence[str], recipe: Recipe) -> Task:
        paths = dict.fromkeys(splice.path for splice in recipe.splices)
        return Task(
            id=digest([source, self._entries_key, recipe.splices, tests])[:10],
            commit=self.commit,
            parent=self.commit,
            date=self._date,
            title=title,
            prompt=prompt,
            test_files=tuple(tests),
            source_files=tuple(path for path in paths if self.layout.role(path) == "source"),
            source=source,
            change=change,
            recipe=recipe,
        )

    def _as_one_task(self) -> Task:
        return Task(
            id=self.commit[:10],
            commit=self.commit,
            parent=self.commit,
            date=self._date,
            title="",
            prompt="",
            test_files=tuple(filter(self.layout.is_runnable, self.tree)),
            source_files=tuple(self.sources),
        )


_STUDIED: weakref.WeakKeyDictionary[Search, Today] = weakref.WeakKeyDictionary()


def study_today(search: Search) -> Today:
    if search not in _STUDIED:
        _STUDIED[search] = Today(search)
    return _STUDIED[search]


def _functions_by_file(tree: Tree, sources: Sequence[str]) -> dict[str, list[Function]]:
    # tree-sitter is slow to import, and only this needs it.
    from pytest_autogpt.tasks.made import braces

    functions = {path: python_functions(path, tree[path].data) for path in sources if path.endswith(".py")}
    for path in filter(_HAS_BRACES.search, sources):
        functions[path] = braces.functions_of(path, tree[path].data)
    return {path: defined for path, defined in functions.items() if defined}
