"""An audit's design: each task is run with half of the parts, and with the other half."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.trees import File

DRAWS = 32
"""How many random divisions of the parts are tried for each task."""


@dataclass(frozen=True, kw_only=True)
class Half:
    """One of an audit's two arms."""

    parts: tuple[str, ...]
    present: dict[str, tuple[tuple[str, ...], ...]]
    """For each task, the parts that this arm has in each repeat."""


@dataclass(frozen=True, kw_only=True)
class Draw:
    """The half of some skills that a screening's arm has in one repeat of one task."""

    task: str
    repeat: int
    parts: tuple[str, ...]
    changes: dict[str, File | None]
    """What that half adds to the arm's agent files, and (as None) what it takes out."""


def random_half(parts: Sequence[str], side: int, task: Task, repeat: int) -> tuple[str, ...]:
    """Return the parts on one side of a task, each by a coin of its own."""
    return tuple(part for part in parts if int(digest([part, *_seed(task, repeat)]), 16) % 2 == side)


def balanced_halves(
    parts: Sequence[str], tasks: Sequence[Task], repeats: int, stored: Mapping[tuple[str, int], Collection[str]]
) -> list[Half]:
    """Divide the parts on each task, so that each two are together about as often as apart.

    Otherwise a part would get the credit of a useful one that it happens to be with, and two that are both needed
    might never meet. Exact halves would not do: there, any two parts are more often apart. `stored` has the first
    half's parts on each task and repeat that is paid for, and those stay as they are.
    """
    places = [(task, repeat) for repeat in range(1, repeats + 1) for task in tasks]
    divisions: dict[tuple[str, int], int] = {}
    """For each task and repeat, a bit for each part that is set if the first half has it."""
    for task, repeat in places:
        if (had := stored.get((task.id, repeat))) is not None:
            divisions[task.id, repeat] = sum(1 << bit for bit, part in enumerate(parts) if part in had)
    for task, repeat in places:
        if (task.id, repeat) not in divisions:
            rng = random.Random(digest([list(parts), *_seed(task, repeat)]))
            draws = [rng.getrandbits(len(parts)) for _ in range(DRAWS)]
            divisions[task.id, repeat] = min(draws, key=lambda draw: _overlap(draw, divisions.values(), len(parts)))

    def present(task: Task, repeat: int, side: int) -> tuple[str, ...]:
        return tuple(part for bit, part in enumerate(parts) if divisions[task.id, repeat] >> bit & 1 != side)

    halves = []
    for side in range(2):
        by_task = {task.id: tuple(present(task, repeat, side) for repeat in range(1, repeats + 1)) for task in tasks}
        halves.append(Half(parts=tuple(parts), present=by_task))
    return halves


def _overlap(division: int, earlier: Collection[int], parts: int) -> int:
    """Return how much a division repeats the earlier ones.

    It is the sum of its squared products with them. That is, but for a constant, what it adds to the sum of the squared
    differences between how often each two parts are together and apart.
    """
    return sum((parts - 2 * (division ^ other).bit_count()) ** 2 for other in earlier)


def _seed(task: Task, repeat: int) -> list[object]:
    """It goes by the task's content, so a rebase draws the same."""
    return [task.prompt, task.source_files, task.test_files, repeat]
