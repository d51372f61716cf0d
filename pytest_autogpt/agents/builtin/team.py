"""The same loop as a team: a planner, workers with contexts of their own, and a reviewer."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pytest_autogpt.agents.builtin.client import Model
from pytest_autogpt.agents.builtin.conversation import Conversation
from pytest_autogpt.agents.builtin.loop import STALLED, Solo, cut, lesson
from pytest_autogpt.agents.builtin.orders import Orders, Stop
from pytest_autogpt.agents.builtin.tools import Finish, Plan, SubTask, Tool, ToolError
from pytest_autogpt.agents.builtin.workbench import Edits, Workbench
from pytest_autogpt.core.text import one_line

REVIEWER = "reviewer"
WORKERS_A_SUBTASK = 2

_REVIEW = """\
Others have made that change, and you are its reviewer. Check that it does all that was asked, breaks nothing, and
does not just special-case the tests. Call finish: done if it can be merged, or failed with what must change.

"""

_Wave = list[tuple[SubTask, list[Path]]]
"""Sub-tasks that run in parallel, each with the files that it may change."""


class Team(Solo):
    """A planner that hands sub-tasks to workers, and has a reviewer check the result."""

    LEAD = "planner"
    BRIEF = (
        "You are the planner, and do not edit. Look at what you need, then call plan. Each sub-task goes to a worker "
        "who has not seen what you have, so say what it must know. Name the files that each will change: those with "
        "different files run side by side. When the goal is reached, call finish."
    )

    def __init__(self, orders: Orders, model: Model, bench: Workbench) -> None:
        super().__init__(orders, model, bench)
        self._worker_numbers = itertools.count(1)

    def tools_for(self, talk: Conversation, depth: int) -> list[type[Tool]]:
        if talk.who == self.LEAD:
            return [*self.reading, Plan]
        if talk.who == REVIEWER:
            return self.reading
        return super().tools_for(talk, depth)

    def objection(self, edits: Edits) -> str:
        if failure := super().objection(edits):
            return failure
        paths = [str(path.relative_to(self.bench.root)) for path in edits.changes()]
        changed = ", ".join(paths) or "nothing"
        diff = cut(self.bench.diff(edits), self.orders.settings.context_tokens)
        talk = self.begin(REVIEWER, f"{_REVIEW}Changed: {changed}\n{diff}")
        review = self.work(talk, Edits(), depth=1)
        if review.outcome == "failed" and review is not STALLED:
            return f"The reviewer says: {review.evaluation}"
        return ""

    def carry_out(self, talk: Conversation, subtasks: Sequence[SubTask], parent: Edits, depth: int) -> None:
        if talk.who != self.LEAD:
            super().carry_out(talk, subtasks, parent, depth)
            return
        news: list[str] = []
        for wave in self._waves(subtasks):
            results = self._run_wave(wave, news, parent)
            for (subtask, _), result in zip(wave, results, strict=True):
                news.append(_news(subtask, result))
            if any(result.outcome == "failed" for result in results):
                news.append("Any later sub-tasks were dropped: make a new plan.")
                break
        talk.note("\n".join(news))

    def _run_wave(self, wave: _Wave, news: Sequence[str], parent: Edits) -> list[Finish]:
        jobs = []
        with ThreadPoolExecutor(self.orders.settings.workers) as pool:
            for subtask, files in wave:
                jobs.append(pool.submit(self._delegate, subtask, news, Edits(parent, files)))
        # An outage makes the trial an error, so it must not be hidden behind another worker's limit.
        for job in jobs:
            error = job.exception()
            if isinstance(error, Stop) and error.unavailable:
                raise error
        return [job.result() for job in jobs]

    def _delegate(self, subtask: SubTask, news: Sequence[str], scope: Edits) -> Finish:
        brief = ["You are one worker of a team on that goal.", *news, f"Your sub-task: {subtask.intent}"]
        if scope.only:
            brief.append(f"Others are at work too, so tests may fail for them. Change only {', '.join(subtask.files)}.")
        for _ in range(WORKERS_A_SUBTASK):
            who = f"worker {next(self._worker_numbers)}"
            talk = self.begin(who, "\n".join([*brief, "Do just this, then call finish."]))
            result = self.attempt(talk, subtask, Edits(scope), depth=1)
            if result.outcome == "done":
                break
            brief.append(f"Another worker tried first. {lesson(subtask, result)}")
        return result

    def _waves(self, subtasks: Sequence[SubTask]) -> Iterator[_Wave]:
        """Split the sub-tasks, in order, into groups that share no file and so can run in parallel.

        Each sub-task comes with the files that it may change. One that runs alone gets an empty list: no limit.
        """
        waves: list[_Wave] = []
        for subtask in subtasks:
            files = self._files_of(subtask)
            if not waves or any(_may_clash(files, others) for _, others in waves[-1]):
                waves.append([])
            waves[-1].append((subtask, files))
        for wave in waves:
            if len(wave) > 1:
                yield wave
            else:
                subtask, _ = wave[0]
                yield [(subtask, [])]

    def _files_of(self, subtask: SubTask) -> list[Path]:
        try:
            return list(map(self.bench.locate, subtask.files))
        except (ToolError, OSError, ValueError, RuntimeError):
            return []


def _may_clash(some: Sequence[Path], others: Sequence[Path]) -> bool:
    """Return whether two sub-tasks could change the same file. A sub-task that names no file may change any."""
    if not some or not others:
        return True
    pairs = itertools.product(some, others)
    return any(one.is_relative_to(other) or other.is_relative_to(one) for one, other in pairs)


def _news(subtask: SubTask, result: Finish) -> str:
    if result.outcome == "done":
        return f'Done: "{one_line(subtask.intent, 120)}". {one_line(result.evaluation, 400)}'
    return lesson(subtask, result)
