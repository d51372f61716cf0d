"""Running an undone fix's tests once while it is made, to see whether any of them needs the fix.

No trace can tell that: a test may run every line of a fix that only tidied the code. Screening decides which tasks are
made, and with which test files. Whether a task is valid is still for its verification to say.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pytest_autogpt.core.records import Sources, Task
from pytest_autogpt.core.trees import overlaid
from pytest_autogpt.runners.results import any_case
from pytest_autogpt.tasks.made.base import spliced
from pytest_autogpt.tasks.made.functions import Function
from pytest_autogpt.tasks.made.reach import file_of
from pytest_autogpt.tasks.made.today import Today
from pytest_autogpt.tasks.overlaps import with_overlaps
from pytest_autogpt.tasks.source import Search

# Verification is parallel and done on demand, but every command waits for screening. So its work is bounded.
MOST_SCREENED = 100
MOST_FURTHER_TESTS = 500
"""How many tests outside a task's own files are run, if none of its own fails."""
SLOWEST_SUITE_S = 300
"""Nothing is screened if the traced run of the suite took longer than this."""


class Screening:
    def __init__(self, search: Search, today: Today) -> None:
        self._today = today
        self._run_tests = search.run_tests
        self._is_worthwhile = _is_worthwhile(search.settings.sources, today)
        self._count = 0
        self._kept: list[Task] = []

    def screen(self, task: Task, functions: Sequence[Function]) -> Task | None:
        """Return the task with test files that fail without its fix, or None if no test does.

        A task that is not screened, or whose run shows nothing either way, is returned as it is.
        """
        if not self._is_worthwhile or self._count == MOST_SCREENED or self._overlaps_one_kept(task):
            return task
        self._count += 1
        failures = self._failures(task, task.test_files)
        if failures is None:
            return task
        if failures:
            return self._keep(task, task.test_files)

        further_files = self._today.reach.further_files(functions, task.test_files, MOST_FURTHER_TESTS)
        if not further_files:
            return None
        failures = self._failures(task, further_files)
        if failures is None:
            return task
        if not failures:
            return None
        best_file = max(sorted(failures), key=failures.__getitem__)
        return self._keep(task, sorted([*task.test_files, best_file]))

    def _overlaps_one_kept(self, task: Task) -> bool:
        return bool(with_overlaps([*self._kept, task])[-1].overlaps)

    def _keep(self, task: Task, test_files: Sequence[str]) -> Task:
        assert task.recipe
        recipe = replace(task.recipe, is_screened=True)
        kept = self._today.task(task.source, task.title, task.prompt, task.change, tuple(test_files), recipe)
        self._kept.append(kept)
        return kept

    def _failures(self, task: Task, test_files: Sequence[str]) -> Counter[str] | None:
        """Return how many tests of each file pass today and not without the fix, or None if the run cannot tell."""
        assert task.recipe
        today = self._today
        damaged = spliced(today.tree, task.recipe.splices)
        real_fix = {path: today.tree.get(path) for path in damaged}
        sources = Sources(before=overlaid(today.tree, damaged), changes=real_fix)
        results = self._run_tests(replace(task, test_files=tuple(test_files)), sources)
        if results.timed_out or results.setup_error:
            return None
        if not results.ran and not results.broken:
            return None
        # Cases are counted rather than matched, since their ids may hold a time or an address.
        passed_today = Counter(any_case(test) for test in today.suite.passed if file_of(test) in test_files)
        lost = passed_today - Counter(map(any_case, results.passed))
        return Counter(map(file_of, lost))


def _is_worthwhile(sources: Sequence[str], today: Today) -> bool:
    if "history" in sources[: sources.index("undone")]:
        # Most undone fixes are then duplicates of their own commits, and are never verified.
        return False
    return today.reach.is_traced and today.suite.duration_s <= SLOWEST_SUITE_S
