"""A trial in which a user's fixtures have a say.

It has the steps of `run.trial.run_trial`. But a fixture may ask for the snapshot or the attempt before their turn, so
here each step is done when it is first wanted, and once.
"""

import contextlib
from dataclasses import replace
from typing import cast

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Attempt, Snapshot, Task, Trial
from pytest_autogpt.run.assignment import Assignment, assign, given_inputs, keep_if_asked, unhooked_snapshot
from pytest_autogpt.run.attempt import read_stored_attempt, run_agent
from pytest_autogpt.run.effects import SnapshotWatcher
from pytest_autogpt.run.events import TrialResult
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.tasks import LoadedTask, load, verify
from pytest_autogpt.run.trial import (
    begin_trial,
    conclude,
    errors_stored,
    find_trial,
    require_money,
    require_money_or_replay,
    require_need,
    reserve,
)
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.identity import ATTEMPT_FIXTURE, Inputs

_PUBLIC = ("autogpt_task", "autogpt_agent", "autogpt_snapshot", "autogpt_attempt")


class OverriddenTrial:
    def __init__(self, request: pytest.FixtureRequest, worker: Worker, slot: Slot) -> None:
        # The item's own request: a fixture that this one asked for could not depend on this one in turn.
        self._request: pytest.FixtureRequest = request.node._request
        self._worker = worker
        self._slot = slot
        self._reservation = contextlib.ExitStack()
        self._snapshot_in_use = contextlib.ExitStack()
        self._task: LoadedTask | None = None
        self._assignment: Assignment | None = None
        self._prepared: PreparedWorkspace | None = None
        self._watcher: SnapshotWatcher | None = None
        self._trial: Trial | None = None
        self._is_new = False

    def is_needed(self) -> bool:
        """Return whether a public fixture is overridden, or one of the user's own has begun the trial."""
        return self._task is not None or any(self._overrides(name) for name in _PUBLIC)

    def run(self) -> TrialResult:
        task = self._load()
        trial = self._find_or_begin()
        with self._reservation, errors_stored(task, trial):
            if trial.run is None or trial.awaits_fixture:
                attempt = cast(Attempt, self._request.getfixturevalue("autogpt_attempt"))
                if trial.awaits_fixture:
                    self._worker.coordinator.trials.save_attempt(trial.id, attempt)
        return conclude(self._slot, task, trial)

    def build_snapshot(self) -> Snapshot:
        """Return the default of `autogpt_snapshot`."""
        task = self._load()
        self._prepared = self._snapshot_in_use.enter_context(unhooked_snapshot(self._slot, task, verify(task)))
        if self._trial is None:
            # Whoever wants the snapshot before the inputs are known may change it.
            self._watcher = SnapshotWatcher(self._prepared, self._worker.plan.config_of(self._slot.arm))
        self._keep_if_new()
        task.tester.snapshots.run_hook(self._prepared)
        return self._prepared.snapshot

    def make_attempt(self) -> Attempt:
        """Return the default of `autogpt_attempt`. The agent is run unless an earlier run has stored its output."""
        trial = self._find_or_begin()
        if not (trial.run or trial.starts):
            return run_agent(self._assign(), self._prepared_by_fixtures(), trial)
        attempt = read_stored_attempt(self._assign(), trial)
        if trial.awaits_fixture and attempt.patch:
            # The fixture may look for the agent's work in the snapshot.
            Git(self._snapshot().path, isolated=True).run("apply", "--whitespace=nowarn", stdin=attempt.patch)
        return attempt

    def close(self) -> None:
        with self._snapshot_in_use:
            self._reservation.close()

    def _load(self) -> LoadedTask:
        if self._task is None:
            require_need(self._slot, self._worker)
            require_money_or_replay(self._slot, self._worker)
            edited = cast(Task, self._request.getfixturevalue("autogpt_task"))
            self._task = load(self._worker, self._slot.task, edited)
        return self._task

    def _assign(self) -> Assignment:
        if self._assignment is None:
            agent = cast(Agent, self._request.getfixturevalue("autogpt_agent"))
            assignment = assign(self._slot, self._load(), agent)
            if made_by := self._key_of_fixtures("autogpt_agent"):
                agent_key = fingerprint.of_agent(agent, self._slot.arm.bench.agent, made_by=made_by)
                assignment = replace(assignment, agent_key=agent_key)
            self._assignment = assignment
        return self._assignment

    def _inputs(self) -> Inputs:
        assignment = self._assign()
        inputs = {}
        if self._watcher or self._worker.hooks.changes_snapshots() or self._overrides("autogpt_snapshot"):
            snapshot = self._snapshot()
            if self._watcher:
                inputs = self._watcher.effects(snapshot)
        # What such a fixture does cannot be seen before paying, so it counts by its code.
        if attempt_fixture := self._key_of_fixtures("autogpt_attempt"):
            inputs[ATTEMPT_FIXTURE] = attempt_fixture
        workspace = self._prepared.workspace if self._prepared else None
        return given_inputs(assignment, workspace) | inputs

    def _find_or_begin(self) -> Trial:
        if self._trial is not None:
            return self._trial
        inputs = self._inputs()
        self._trial = find_trial(self._assign(), inputs)
        if self._trial is None:
            require_money(self._slot, self._worker)
            verify(self._load())
            self._reservation.enter_context(reserve(self._slot, self._worker))
            self._trial = begin_trial(self._assign(), inputs)
            self._is_new = True
            self._keep_if_new()
        return self._trial

    def _snapshot(self) -> Snapshot:
        return cast(Snapshot, self._request.getfixturevalue("autogpt_snapshot"))

    def _prepared_by_fixtures(self) -> PreparedWorkspace:
        snapshot = self._snapshot()
        if self._prepared is None:
            # The override did not ask for the default, but the agent still needs a workspace.
            self.build_snapshot()
        assert self._prepared
        return replace(self._prepared, snapshot=snapshot)

    def _keep_if_new(self) -> None:
        """A snapshot that was built only to look at is never kept."""
        if self._prepared and self._is_new:
            keep_if_asked(self._slot, self._load(), self._prepared.workspace)

    def _key_of_fixtures(self, name: str) -> str:
        """Return a key for the code of the user's fixtures of this name, and of those that they ask for."""
        names = [name]
        functions = []
        for wanted in names:
            for fixture in self._overrides(wanted):
                functions.append(fixture.func)
                names += [argument for argument in fixture.argnames if argument not in (*names, *_PUBLIC)]
        if not functions:
            return ""
        # The source of a fixture may not be at hand.
        return fingerprint.of_functions(functions) or "unknown"

    def _overrides(self, name: str) -> "list[pytest.FixtureDef[object]]":
        """Return the user's fixtures of this name. pytest has no public way to list them."""
        fixtures = self._request._fixturemanager.getfixturedefs(name, self._request.node) or ()
        ours = ("pytest_autogpt", "_pytest")
        return [fixture for fixture in fixtures if fixture.func.__module__.partition(".")[0] not in ours]
