"""The steps of a trial that a user may replace, and the state that they share."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.format_1 import gave_the_same
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import PARTS, Attempt, Snapshot, Task, Trial
from pytest_autogpt.core.settings import AgentSettings
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.run.attempt import run_agent
from pytest_autogpt.run.effects import Effects, Observer
from pytest_autogpt.run.output import is_unsaved
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.reading import attempt_of, read_stored_output
from pytest_autogpt.run.worker import LoadedTask, Worker
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.runtime.variables import clean_variables
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.identity import ATTEMPT_FIXTURE, attempt_inputs
from pytest_autogpt.tasks.statements import write_prompt


class NotStartedError(Exception):
    """The budget is spent, or the run is stopping."""


class Steps:
    """The task, the agent, the snapshot and the attempt of one slot. The plugin overrides each with a fixture.

    A user's fixture may ask for any of them before `run_trial` does, so all that they need is made once, on first use.
    """

    changes_snapshot = False
    """Whether a hook or fixture may change the agent's snapshot, which must then be built to know the inputs."""
    agent_fixture_key = ""
    """A key for the code of fixtures that replace the agent."""
    attempt_fixture_key = ""
    """A key for the code of fixtures that make or change the attempt, whose effects cannot be seen before paying."""

    def __init__(self, worker: Worker, slot: Slot) -> None:
        self.worker, self.slot, self.trials = worker, slot, worker.coordinator.trials
        self.kept_snapshot: Path | None = None
        self._config = worker.plan.config_of(slot.arm)
        self._workspace: Workspace | None = None
        self._observer: Observer | None = None
        self._is_new = False

    def task(self) -> Task:
        return self.slot.task

    def agent(self) -> Agent:
        return agent_named(self._config.bench.agent, self._config)

    def rewrite_prompt(self, task: Task, prompt: str) -> str:
        return prompt

    def snapshot(self) -> Snapshot:
        return self._prepared.snapshot

    def attempt(self) -> Attempt:
        """Run the agent, unless an earlier run has stored its output."""
        trial = self.trial
        if trial.run or trial.starts:
            return self._stored_attempt(trial)
        return run_agent(
            self.agent(),
            self.prompt,
            self.loaded.tester,
            replace(self._prepared, snapshot=self.snapshot()),
            config=self._config,
            trial=trial.id,
            sink=self.trials,
            reader="" if self.attempt_fixture_key else self._agent_key,
        )

    @cached_property
    def loaded(self) -> LoadedTask:
        is_out_of_money = self.worker.plan.mode != "regrade" and self.worker.coordinator.budget.refuses(self.slot.key)
        if is_out_of_money and not self.trials.may_replay(self.slot.key):
            raise NotStartedError
        return self.worker.load(self.slot.task, self.task())

    @cached_property
    def inputs(self) -> dict[str, str]:
        """A key for each thing that the agent would be given."""
        uses_test_cmd, prompt = fingerprint.may_use_test_cmd(self.agent()), self.prompt
        snapshot = self.snapshot() if self.changes_snapshot or self._observer else None
        keys = Effects(self.worker.context, self._workspace)
        effects = keys.of_variables(self.worker.variables, clean_variables())
        if snapshot and self._observer:
            effects |= self._observer.effects(snapshot, keys)
        if self.attempt_fixture_key:
            effects[ATTEMPT_FIXTURE] = self.attempt_fixture_key
        if self.slot.parts is not None:
            effects[PARTS] = "\n".join(self.slot.parts)
        context, files, bench = self.loaded.context, self.slot.files, self._config.bench
        return attempt_inputs(context, files, prompt, self._agent_key, bench, uses_test_cmd=uses_test_cmd) | effects

    @cached_property
    def trial(self) -> Trial:
        """The stored trial that had these inputs; or else a new one, if the task is valid and the budget allows."""
        context, arm = self.loaded.context, self.slot.arm
        adopts = bool(arm.adoptable) and gave_the_same(self.agent(), arm.files, context.shown, context.own_files)
        if stored := self.trials.find(self.slot.key, self.inputs, adopts):
            return stored
        if not self.worker.coordinator.budget.refuses(self.slot.key):
            self.loaded.verification()
            if begun := self.trials.begin(self.slot.key, self.loaded.context.task, self.inputs):
                self._is_new = True
                self._keep_if_asked()
                return begun
        raise NotStartedError

    def close(self) -> None:
        """Remove the agent's snapshot, unless it was asked for or still holds work that is not stored."""
        if self._workspace:
            self._workspace.close(keep=is_unsaved(self._workspace))

    def _stored_attempt(self, trial: Trial) -> Attempt:
        if trial.run:
            attempt = self.trials.attempt(trial.id)
        else:
            raw = self.trials.output(trial.id)
            run = read_stored_output(self.agent(), raw, self.loaded.context.shown, AgentSettings.of(self._config))
            self.trials.save_run(trial.id, run)
            attempt = attempt_of(raw, run)
        if trial.awaits_fixture and attempt.patch:
            # The fixture may look for the agent's work in the snapshot.
            Git(self.snapshot().path, isolated=True).run("apply", "--whitespace=nowarn", stdin=attempt.patch)
        return attempt

    def _keep_if_asked(self) -> None:
        """Leave the snapshot of a new trial until `autogpt clean`. One that was built only to look at goes."""
        if self._workspace and self._is_new and self.worker.plan.keep:
            self._workspace.keep()
            self.kept_snapshot = self._workspace.code

    @cached_property
    def prompt(self) -> str:
        return self.rewrite_prompt(self.loaded.context.task, write_prompt(self.loaded.context))

    @cached_property
    def _agent_key(self) -> str:
        if self.agent_fixture_key:
            return fingerprint.of_agent(self.agent(), self._config.bench.agent, made_by=self.agent_fixture_key)
        # As it was at the start: a hook may hand out one agent, whose attributes change as it works.
        return str(self.slot.arm.revision.setup.get("agent", ""))

    @cached_property
    def _prepared(self) -> PreparedWorkspace:
        preparer, context, verification = self.loaded.tester.preparer, self.loaded.context, self.loaded.verification()
        self._workspace = Workspace.create()
        self._keep_if_asked()
        tree = self.slot.files.applied_to(context.shown, context.own_files)
        if not context.settings.hide_tests:
            tree = context.with_test_data(tree, verification)
        prepared = preparer.prepare(self._workspace, tree, verification.environment)
        # Whoever wants the snapshot before the inputs are known may change it.
        if "inputs" not in vars(self):
            self._observer = Observer(prepared)
        preparer.run_hook(prepared)
        return prepared
