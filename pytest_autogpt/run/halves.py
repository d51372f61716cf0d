"""An audit's design: each task is run with a random half of the parts, and with the other half."""

from dataclasses import dataclass

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.trees import File


@dataclass(frozen=True)
class Half:
    """One of an audit's two arms."""

    parts: tuple[str, ...]
    side: int

    def present(self, task: Task, repeat: int) -> tuple[str, ...]:
        """Return the parts that this arm has on a task.

        Each part has a coin of its own. With exact halves, a part would be apart from a useful one more often than
        with it, and would look harmful. The coin goes by the task's content, so a rebase draws the same.
        """
        seed = [task.prompt, task.source_files, task.test_files, repeat]
        present = []
        for part in self.parts:
            coin = int(digest([part, *seed]), 16) % 2
            if coin == self.side:
                present.append(part)
        return tuple(present)


@dataclass(frozen=True, kw_only=True)
class Draw:
    """The half of some skills that a screening's arm has in one repeat of one task."""

    task: str
    repeat: int
    parts: tuple[str, ...]
    changes: dict[str, File | None]
    """What that half adds to the arm's agent files, and (as None) what it takes out."""
