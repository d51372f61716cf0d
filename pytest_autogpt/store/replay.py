"""Finding the stored trial that a slot can replay."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_autogpt.core.git import Git
from pytest_autogpt.core.keys import differing_keys, digest
from pytest_autogpt.core.records import Task, Trial
from pytest_autogpt.run.plan import SlotKey
from pytest_autogpt.store import Store
from pytest_autogpt.store.aliases import Aliases
from pytest_autogpt.store.identity import ATTEMPT_FIXTURE, PROMPT, prompt_key
from pytest_autogpt.store.revisions import Arm
from pytest_autogpt.tasks.changes import marks_of
from pytest_autogpt.tasks.history.files import with_commits
from pytest_autogpt.tasks.registry import list_sources


class StoredTrials:
    """An index of the trials that a run's arms may replay. It holds ids, since other runs may update the trials."""

    def __init__(self, git: Git, store: Store, arms: Sequence[Arm], aliases: Aliases) -> None:
        self._git, self._store, self.aliases = git, store, aliases
        self._arms = {arm.revision.id: arm for arm in arms}
        self._live = store.task_ids()
        self._by_slot: dict[SlotKey, list[str]] = defaultdict(list)
        self._by_inputs: dict[tuple[str, str, int], list[str]] = defaultdict(list)
        for arm in arms:
            for trial in store.trials([*arm.revision.ids, *arm.related, *arm.adoptable]):
                self.add(arm.revision.id, trial)

    def add(self, revision: str, trial: Trial) -> None:
        change = self.aliases.get(trial.task, trial.task)
        self._by_slot[SlotKey(revision, change, trial.repeat)].append(trial.id)
        if change not in self._live:
            # Its task was rewritten past recognition, and may still come back with the same inputs.
            self._by_inputs[revision, digest(trial.inputs), trial.repeat].append(trial.id)

    def paid_for(self, slot: SlotKey) -> list[Trial]:
        """Return the paid trials of the slot's change and repeat, whatever their inputs, oldest first."""
        return [trial for trial in self._read(self._by_slot.get(slot, ())) if trial.is_paid_for]

    def may_replay(self, slot: SlotKey) -> bool:
        """Return whether any stored trial could have the slot's inputs."""
        return bool(self.paid_for(slot) or self._by_inputs)

    def find(self, slot: SlotKey, task: Task, inputs: dict[str, str], *, adopts: bool) -> Trial | None:
        """Return the paid trial that had these inputs, and make its tries the ones that count in the slot."""
        arm, like = self._arms[slot.revision], self._read(self._by_slot.get(slot, ()))
        unrecognised = self._read(self._by_inputs.get((slot.revision, digest(inputs), slot.repeat), ()))
        tries = [
            trial
            for trial in {trial.id: trial for trial in (*like, *unrecognised)}.values()
            if trial.inputs == inputs or (adopts and self._is_adopted(trial, arm, task, inputs))
        ]
        own = [trial for trial in tries if trial.last_used(arm.revision)]
        # Of several variants that had these inputs, one is replayed. The others' trials are no further repeats.
        paid_by = (
            t.variant for t in sorted(tries, key=lambda t: not t.scored) if t.is_paid_for or (t.run and t.run.cost_usd)
        )
        lender = next(paid_by, arm.revision.variant)
        tries = own if any(t.is_paid_for for t in own) else [t for t in tries if t.variant == lender or t in own]
        last = max(like, key=lambda trial: trial.last_used(arm.revision), default=None)
        marks = marks_of(self._git, task) if any(trial.task != task.id for trial in tries) else set()

        def chosen(trial: Trial) -> Trial:
            used = trial.used | {arm.revision.id: time.time()}
            return replace(
                trial, inputs=inputs, used=used, reworded=task.reworded, marks=tuple(sorted({*trial.marks, *marks}))
            )

        def counts_already(trial: Trial) -> bool:
            is_known = (trial.inputs, trial.reworded) == (inputs, task.reworded) and marks.issubset(trial.marks)
            return is_known and trial in own and last is not None and last.inputs == inputs

        tries = [trial if counts_already(trial) else self._store.update_trial(trial.id, chosen) for trial in tries]
        paid = sorted((trial for trial in tries if trial.is_paid_for), key=lambda trial: not trial.scored)
        return paid[0] if paid else self._gave_up_at_a_cost(tries)

    def differences(self, slot: SlotKey, inputs: dict[str, str]) -> list[str]:
        """Return how these inputs differ from those of the slot's last paid trial, if it has one."""
        for last in self.paid_for(slot)[-1:]:
            return differing_keys(last.inputs, inputs) if last.inputs else ["its prompt, commit or agent files"]
        return []

    def _read(self, names: Iterable[str]) -> list[Trial]:
        return sorted(filter(None, map(self._store.trial, names)), key=lambda trial: trial.started)

    def _is_adopted(self, trial: Trial, arm: Arm, task: Task, inputs: dict[str, str]) -> bool:
        """Return whether a format 1 trial of the same set-up had the same files and prompt."""
        if trial.inputs or trial.revision not in arm.adoptable:
            return False
        prompt, then = self._store.files(trial).prompt, self._store.task_of(trial)
        # A fixture that hands in the attempt may have recorded any prompt, or none.
        is_recorded = prompt.exists() and ATTEMPT_FIXTURE not in inputs
        if not (prompt_key(prompt.read_bytes()) == inputs[PROMPT] if is_recorded else then.prompt == task.prompt):
            return False
        if (then.commit, then.parent) == (task.commit, task.parent):
            return True
        return bool(with_commits(self._git, [then])) and list_sources(self._git, then) == list_sources(self._git, task)

    def _gave_up_at_a_cost(self, tries: Sequence[Trial]) -> Trial | None:
        """Return, to be graded, a paid run that format 1 took for an outage because of its exit status alone."""
        for trial in tries:
            run = trial.run
            if run and not trial.starts and run.cost_usd and (run.unavailable or "").startswith("exit status"):
                return self._store.save_run(trial.id, replace(run, unavailable=None))
        return None
