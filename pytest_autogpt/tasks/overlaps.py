"""Tasks that share a change or a function. They are no independent evidence, so only the first valid one is run."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from pytest_autogpt.core.records import Task, Verification


def with_overlaps(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks, each naming the earlier ones that it overlaps. Two of the history never do."""
    holders: dict[str, list[Task]] = defaultdict(list)
    position = {task.id: number for number, task in enumerate(tasks)}
    marked = []
    for task in tasks:
        held = [task.change]
        sought = [task.change, f"on:{task.change}"]
        if task.recipe:
            held += task.recipe.functions
            held += [f"on:{change}" for change in task.recipe.rests_on]
            sought += [*task.recipe.functions, *task.recipe.rests_on]
        earlier: set[str] = set()
        for key in sought:
            if key and key in holders:
                earlier.update(other.id for other in holders[key] if task.recipe or other.recipe)
        if earlier:
            overlaps = tuple(sorted(earlier, key=position.__getitem__))
            marked.append(replace(task, overlaps=overlaps))
        else:
            marked.append(task)
        for key in held:
            holders[key].append(task)
    return marked


def without_sure_duplicates(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks, less those that overlap an earlier one which was screened and which nothing can displace.

    They would only be skipped, after taking places within ``--limit``.
    """
    sure: set[str] = set()
    dropped: set[str] = set()
    for task in with_overlaps(tasks):
        if sure.intersection(task.overlaps):
            dropped.add(task.id)
        elif task.recipe and task.recipe.is_screened and dropped.issuperset(task.overlaps):
            sure.add(task.id)
    return [task for task in tasks if task.id not in dropped]


class Overlaps:
    """Decides which of some tasks are run. `is_valid` is asked only about those that it must know of."""

    def __init__(self, tasks: Iterable[Task], is_valid: Callable[[Task], bool]) -> None:
        self._tasks = {task.id: task for task in tasks}
        self._is_valid = is_valid
        self._is_run: dict[str, bool] = {}

    def run_instead_of(self, task: Task) -> str | None:
        for name in task.overlaps:
            if name in self._tasks and self._runs(name):
                return name
        return None

    def _runs(self, name: str) -> bool:
        if name not in self._is_run:
            task = self._tasks[name]
            self._is_run[name] = not self.run_instead_of(task) and self._is_valid(task)
        return self._is_run[name]


def duplicate_of(other: str) -> Verification:
    return Verification(
        reason="duplicate",
        evidence=f"it shares a change or a function with {other}, which is run in its place",
        advice="Nothing to change: it would not be independent evidence.",
    )


def with_duplicates(tasks: Sequence[Task], verified: Mapping[str, Verification]) -> dict[str, Verification]:
    """Return the tasks' verifications, with one that says so for each task that a valid one takes the place of."""
    overlaps = Overlaps(tasks, lambda task: task.id in verified and verified[task.id].valid)
    verifications = {task.id: verified[task.id] for task in tasks if task.id in verified}
    for task in tasks:
        if other := overlaps.run_instead_of(task):
            verifications[task.id] = duplicate_of(other)
    return verifications
