"""Running an undone fix's tests once while it is made, to see whether any of them needs the fix.

No trace can tell that: a test may run every line of a fix that only tidied the code. Screening decides which tasks are
made. Whether a task is valid is still for its verification to say.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pytest_autogpt.core.records import Recipe, Sources, Task
from pytest_autogpt.core.trees import overlaid
from pytest_autogpt.runners.results import Results, any_case
from pytest_autogpt.tasks.made.base import spliced
from pytest_autogpt.tasks.made.reach import file_of
from pytest_autogpt.tasks.made.today import Today
from pytest_autogpt.tasks.overlaps import with_overlaps
from pytest_autogpt.tasks.source import Search

# Verification is parallel and done on demand, but every command waits for screening. So its work is bounded.
MOST_SCREENED = 100
SLOWEST_SUITE_S = 300
"""Nothing is screened if the traced run of the suite took longer than this."""


class Screening:
    def __init__(self, search: Search, today: Today) -> None:
        self._today = today
        self._run_tests = search.run_tests
        self._is_worthwhile = _is_worthwhile(search.settings.sources, today)
        self._runs = 0
        self._screened: list[Task] = []

    def screen(self, task: Task) -> Task | None:
        """Return the task, marked as screened, or None if its tests pass without its fix.

        A task that is not screened, or whose run shows nothing either way, is returned as it is.
        """
        assert task.recipe
        if not self._is_worthwhile or self._runs == MOST_SCREENED or self._overlaps_one_screened(task):
            return task
        self._runs += 1
        results = self._run_without_fix(task, task.recipe)
        fails_to_load = any(path in results.broken for path in task.test_files)
        if results.timed_out or not (results.ran or fails_to_load):
            return task
        if not self._loses_a_test(task, results):
            return None
        screened = replace(task, recipe=replace(task.recipe, is_screened=True))
        self._screened.append(screened)
        return screened

    def _overlaps_one_screened(self, task: Task) -> bool:
        *_, with_its_overlaps = with_overlaps([*self._screened, task])
        return bool(with_its_overlaps.overlaps)

    def _run_without_fix(self, task: Task, recipe: Recipe) -> Results:
        tree = self._today.tree
        damaged = spliced(tree, recipe.splices)
        real_fix = {path: tree.get(path) for path in damaged}
        return self._run_tests(task, Sources(before=overlaid(tree, damaged), changes=real_fix))

    def _loses_a_test(self, task: Task, results: Results) -> bool:
        """Return whether one of the task's tests passes today, and did not in this run."""
        passed_today = [test for test in self._today.suite.passed if file_of(test) in task.test_files]
        # Cases are counted rather than matched, since their ids may hold a time or an address.
        lost = Counter(map(any_case, passed_today)) - Counter(map(any_case, results.passed))
        return bool(lost)


def _is_worthwhile(sources: Sequence[str], today: Today) -> bool:
    if "history" in sources[: sources.index("undone")]:
        # Most undone fixes are then duplicates of their own commits, and are never verified.
        return False
    return today.reach.is_traced and today.suite.duration_s <= SLOWEST_SUITE_S
