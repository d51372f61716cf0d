"""All that an agent is given for one trial, and the inputs by which that attempt is known."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.loading import add_ons_for
from pytest_autogpt.checks.toolbox import equip
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import PARTS, Verification
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.run.effects import SnapshotWatcher, variable_effects
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.output import is_unsaved
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.tasks import LoadedTask, verify
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.store.identity import Inputs, add_on_inputs, attempt_inputs, attempt_settings
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.statements import write_prompt


@dataclass(frozen=True, kw_only=True)
class Assignment:
    slot: Slot
    task: LoadedTask
    config: Config
    agent: Agent
    agent_key: str
    prompt: str


def assign(slot: Slot, task: LoadedTask, agent: Agent | None = None) -> Assignment:
    """`agent` takes the place of the one that the arm names."""
    worker = task.worker
    config = worker.plan.config_of(slot.arm)
    return Assignment(
        slot=slot,
        task=task,
        config=config,
        agent=agent or worker.hooks.find_agent(config.bench.agent, config),
        # As it was at the start: a hook may hand out one agent, whose attributes change as it works.
        agent_key=str(slot.arm.revision.setup["agent"]),
        prompt=prompt_for(task.context, worker.hooks),
    )


def prompt_for(context: TaskContext, hooks: Hooks) -> str:
    return hooks.rewrite_prompt(context.task, write_prompt(context))


def inputs_of(assignment: Assignment) -> Inputs:
    """Return the attempt's inputs. A hook counts by what it does to a snapshot, so with one a snapshot is built."""
    task = assignment.task
    if not task.worker.hooks.changes_snapshots():
        return given_inputs(assignment)
    with unhooked_snapshot(assignment.slot, task, verify(task)) as prepared:
        watcher = SnapshotWatcher(prepared, assignment.config)
        task.tester.snapshots.run_hook(prepared)
        return given_inputs(assignment, prepared.workspace) | watcher.effects(prepared.snapshot)


def given_inputs(assignment: Assignment, workspace: Workspace | None = None) -> Inputs:
    """Return the inputs but for changes to the snapshot. `workspace` is the snapshot's, if one has been built."""
    slot = assignment.slot
    worker = assignment.task.worker
    settings = attempt_settings(assignment.config.bench, assignment.agent)
    if slot.arm.pass_env:
        settings["pass_env"] = sorted(slot.arm.pass_env)
    inputs = attempt_inputs(assignment.task.context, slot.files, assignment.prompt, assignment.agent_key, settings)
    inputs |= add_on_inputs(assignment.agent, assignment.task.context, slot.files)
    # A user's fixture may have set variables for this item.
    inputs |= variable_effects(worker.runtime, assignment.config, workspace, worker.first_variables)
    if slot.parts is not None:
        inputs[PARTS] = "\n".join(slot.parts)
    return inputs


@contextlib.contextmanager
def agent_snapshot(assignment: Assignment, verification: Verification) -> Iterator[PreparedWorkspace]:
    with unhooked_snapshot(assignment.slot, assignment.task, verification) as prepared:
        keep_if_asked(assignment.slot, assignment.task, prepared.workspace)
        assignment.task.tester.snapshots.run_hook(prepared)
        yield prepared


@contextlib.contextmanager
def unhooked_snapshot(slot: Slot, task: LoadedTask, verification: Verification) -> Iterator[PreparedWorkspace]:
    """Build the agent's snapshot, up to the user's hook. One that holds unsaved work is left for recovery."""
    context = task.context
    tree = slot.files.applied_to(context.shown, context.own_files)
    if not context.settings.hide_tests:
        tree = context.with_test_data(tree, verification)
    workspace = Workspace.create()
    try:
        snapshots = task.tester.snapshots
        commands = [check.run for check in task.worker.plan.config.checks.values() if check.run]
        config = task.worker.plan.config_of(slot.arm)
        add_ons = add_ons_for(task.worker.hooks.find_agent(config.bench.agent, config), tree)
        with task.worker.snapshots.phase(context.task, "setting up the agent's snapshot"):
            prepared = snapshots.prepare(workspace, tree, verification.environment, is_trusted=True)
            # A tool that cannot be had breaks its check too, and is reported there.
            equipped = equip(
                prepared, commands, snapshots, context.task, context.shown, for_agent=True, add_ons=add_ons
            )
        yield replace(equipped.prepared, access=equipped.prepared.access.plus(variables=slot.arm.pass_env))
    finally:
        workspace.close(keep=is_unsaved(workspace))


def keep_if_asked(slot: Slot, task: LoadedTask, workspace: Workspace) -> None:
    """Leave the snapshot of a new trial until `autogpt clean`, if the run was asked to."""
    if task.worker.plan.keep:
        workspace.keep()
        task.worker.kept_snapshots[slot.key] = workspace.code
