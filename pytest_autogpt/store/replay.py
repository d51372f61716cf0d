"""Finding the stored trial that an arm can replay. It reads the store each time, since other runs may add to it."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import differing_keys
from pytest_autogpt.core.records import Revision, Task, Trial
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.identity import Inputs, attempt_key, describe_input
from pytest_autogpt.store.migrations.adoption import Adoption
from pytest_autogpt.store.revisions import SetUpKeys, replayable
from pytest_autogpt.store.store import Store
from pytest_autogpt.tasks.changes import marks_of


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """The trial that a run is about to pay for."""

    task: Task
    repeat: int
    inputs: Inputs
    statement: str
    files: AgentFiles


class Replays:
    """The stored trials that one revision may replay.

    If it `shares`, they include those of every other benchmark variant. But it takes none from its `rivals`, the
    revisions that run beside it, or two arms could be given one trial.
    """

    def __init__(
        self,
        git: Git,
        store: Store,
        aliases: Aliases,
        revision: Revision,
        agent: Agent,
        keys: SetUpKeys,
        *,
        shares: bool,
        rivals: Collection[str],
    ) -> None:
        self._git = git
        self._store = store
        self._aliases = aliases
        self._revision = revision
        self._shares = shares
        self._rivals = rivals
        self._adoption = Adoption(git, revision, agent, keys.earlier)
        self._live_tasks = store.task_ids()
        self._earlier_ids: dict[str, list[str]] = defaultdict(list)
        for earlier_id, todays_id in aliases.items():
            self._earlier_ids[todays_id].append(earlier_id)

    def revisions(self) -> dict[str, Revision]:
        """Return the revisions whose trials it may replay, by id."""
        stored = self._store.revisions()
        shared: set[str] = set()
        if self._shares:
            shared = {other.variant for other in stored if not other.purpose}
        revisions = {
            other.id: other for other in replayable(self._revision, stored, shared) if other.id not in self._rivals
        }
        return revisions | {self._revision.id: self._revision}

    def of_task(self, task: str, repeat: int, revisions: Collection[str]) -> list[Trial]:
        """Return those revisions' trials of a task's change, whatever their inputs, oldest first."""
        trials = self._store.trials_of_tasks([task, *self._earlier_ids[task]])
        return [trial for trial in self._usable(revisions, trials) if trial.repeat == repeat]

    def tried_tasks(self) -> set[str]:
        """Return the ids for which `of_task` may find a trial."""
        tried = self._store.tried_tasks()
        return tried | {task for task, earlier_ids in self._earlier_ids.items() if not tried.isdisjoint(earlier_ids)}

    def may_replay(self, task: str, repeat: int) -> bool:
        """Return whether any stored trial could have the inputs of this task and repeat."""
        if any(trial.is_paid_for for trial in self.of_task(task, repeat, self.revisions())):
            return True
        return any(map(self._is_unrecognised, self._store.tried_tasks()))

    def find(self, wanted: Wanted, is_stale: Callable[[Trial], bool]) -> Trial | None:
        """Return the paid trial that had these inputs, and make its tries the ones that count for the revision."""
        revisions = self.revisions()
        of_task = self.of_task(wanted.task.id, wanted.repeat, revisions)
        tries = [trial for trial in of_task if self._had_inputs(trial, wanted, revisions)]
        with_inputs = self._store.trials_of_attempt(attempt_key(wanted.inputs, wanted.repeat))
        tries += [trial for trial in self._usable(revisions, with_inputs) if self._is_unrecognised(trial.task)]
        tries = self._of_one_variant([trial for trial in tries if not (trial.is_paid_for and is_stale(trial))])

        last = max(of_task, key=lambda trial: trial.last_used(self._revision), default=None)
        counts_already = last is not None and last.inputs == wanted.inputs
        marks: set[str] = set()
        if any(trial.task != wanted.task.id for trial in tries):
            marks = marks_of(self._git, wanted.task)
        tries = [self._choose(trial, wanted, marks, counts_already) for trial in tries]
        paid = [trial for trial in tries if trial.is_paid_for]
        return max(paid, key=lambda trial: trial.scored, default=None)

    def differences(self, task: str, repeat: int, inputs: Inputs) -> list[str]:
        """Return, in words, how these inputs differ from those of the task's last paid trial, if it has one."""
        revisions = [name for name, other in self.revisions().items() if other.variant == self._revision.variant]
        paid = [trial for trial in self.of_task(task, repeat, revisions) if trial.is_paid_for]
        if not paid:
            return []
        return [describe_input(name) for name in differing_keys(paid[-1].inputs, inputs)]

    def set_aside(self, trial: Trial) -> None:
        """Stop counting a stale trial, now that another has taken its place. It stays in the store."""
        self._store.update_trial(
            trial.id, lambda stored: replace(stored, set_aside_by=(*stored.set_aside_by, self._revision.id))
        )

    def _usable(self, revisions: Collection[str], trials: Iterable[Trial]) -> list[Trial]:
        used = [trial for trial in trials if any(name in revisions for name in (trial.revision, *trial.used))]
        return [trial for trial in used if self._revision.id not in trial.set_aside_by]

    def _had_inputs(self, trial: Trial, wanted: Wanted, revisions: dict[str, Revision]) -> bool:
        if trial.inputs == wanted.inputs:
            return True
        revision = revisions.get(trial.revision)
        return self._adoption.adopts(trial, revision, wanted.task, wanted.inputs, wanted.files)

    def _is_unrecognised(self, task: str) -> bool:
        """Return whether a task was rewritten past recognition. It may still come back with the same inputs."""
        return self._aliases.get(task, task) not in self._live_tasks

    def _of_one_variant(self, tries: Sequence[Trial]) -> list[Trial]:
        """Of several variants that had these inputs, one is replayed. The others' trials are no further repeats."""
        own = [trial for trial in tries if trial.last_used(self._revision)]
        if any(trial.is_paid_for for trial in own):
            return own
        paid = [trial for trial in tries if trial.is_paid_for]
        source = self._revision.variant
        if paid:
            source = max(paid, key=lambda trial: trial.scored).variant
        return [trial for trial in tries if trial.variant == source or trial in own]

    def _choose(self, trial: Trial, wanted: Wanted, marks: set[str], counts_already: bool) -> Trial:
        def with_todays_keys(stored: Trial) -> Trial:
            return replace(
                stored,
                inputs=wanted.inputs,
                statement=wanted.statement,
                reworded=wanted.task.reworded,
                marks=tuple(sorted({*stored.marks, *marks})),
            )

        def chosen_now(stored: Trial) -> Trial:
            return replace(with_todays_keys(stored), used=stored.used | {self._revision.id: time.time()})

        if counts_already and trial.last_used(self._revision) and with_todays_keys(trial) == trial:
            return trial
        return self._store.update_trial(trial.id, chosen_now)
