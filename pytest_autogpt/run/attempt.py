"""Running the agent on a task. Its output is stored first, and read afterwards."""

import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_autogpt.agents.base import ANSWER_FILE, Command, Job
from pytest_autogpt.core.diffs import make_patch
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, Attempt, RawOutput, Trial
from pytest_autogpt.core.trees import SUBMODULE
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.run.add_ons import add_ons_in_snapshot, describe_failure, require_started, start_add_ons
from pytest_autogpt.run.agent_process import new_job, start_agent
from pytest_autogpt.run.assignment import Assignment
from pytest_autogpt.run.output import RecoveryRecord, collect_trial, mark_saved
from pytest_autogpt.run.reading import read_output, read_stored_output
from pytest_autogpt.runners.command import shell_command
from pytest_autogpt.runtime.manifest import read_file, take_manifest
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.tasks.context import TaskContext

BACK_OFF_S = (2, 6)
LEAST_FREE_BYTES = 20_000_000


def run_agent(assignment: Assignment, prepared: PreparedWorkspace, trial: Trial) -> Attempt:
    """Run the agent in its snapshot, again if it asks to be, and store what each start leaves."""
    agent = assignment.agent
    config = assignment.config
    context = assignment.task.context
    coordinator = assignment.task.worker.coordinator
    trials = coordinator.trials
    workspace = prepared.workspace
    _require_disk_space(workspace)
    add_ons = add_ons_in_snapshot(agent, prepared)
    notes = agent.prepare(prepared.snapshot)
    job = new_job(assignment.prompt, prepared, config)
    job = replace(job, add_ons=tuple(add_on for add_on in add_ons if not add_on.not_applied))
    command = _command(assignment, job, workspace)
    # A server may leave links in the snapshot, so it starts only once we have done writing there.
    started = start_add_ons(add_ons, prepared, config.bench.agent_hosts)
    require_started(started)
    record = RecoveryRecord(
        trial=trial.id,
        config=config,
        prompt=assignment.prompt,
        notes=notes,
        add_ons=started,
        manifest=take_manifest(workspace.code, context.shown, [*prepared.tree, *context.fixed]),
        output_files=agent.declared_capabilities.output_files,
        litter=agent.declared_capabilities.litter,
        reader="" if trial.awaits_fixture else assignment.agent_key,
    )
    while True:
        with assignment.task.worker.snapshots.phase(context.task, "running the agent"):
            finished, record = start_agent(command, prepared, record)
        output = collect_trial(context, workspace, record, finished, partial(trials.save_chunk, trial.id))
        trials.save_output(trial.id, output)
        mark_saved(workspace)
        run = read_output(agent, output, workspace, config, record.secrets)
        trials.save_run(trial.id, run)
        if failure := describe_failure(run.add_ons):
            coordinator.budget.stop(failure)
        # Once it has edited, a second start would no longer be an attempt from the same snapshot.
        if not run.retry or output.has_changes or record.number > len(BACK_OFF_S):
            return _attempt_of(output, run)
        time.sleep(BACK_OFF_S[record.number - 1])
        record = replace(record, number=record.number + 1, earlier_cost_usd=run.cost_usd or record.earlier_cost_usd)


def read_stored_attempt(assignment: Assignment, trial: Trial) -> Attempt:
    """Return a paid trial's attempt. Its raw output is read now, if an earlier run stored it and got no further."""
    trials = assignment.task.worker.coordinator.trials
    if trial.run:
        return trials.attempt(trial.id)
    output = trials.output(trial.id)
    run = read_stored_output(assignment.agent, output, assignment.task.context.shown, assignment.config)
    trials.save_run(trial.id, run)
    return _attempt_of(output, run)


def _attempt_of(output: RawOutput, run: AgentRun) -> Attempt:
    return Attempt(patch=output.patch, run=run, prompt=output.prompt, transcript=output.stdout, stderr=output.stderr)


def _command(assignment: Assignment, job: Job, workspace: Workspace) -> Command:
    context = assignment.task.context
    capabilities = assignment.agent.declared_capabilities
    if capabilities.gets_answer:
        (job.scratch / ANSWER_FILE).write_bytes(_real_fix(context, workspace.code))
    visible_tests = context.task.test_files
    if context.settings.hide_tests:
        # Which files the hidden tests are in is a hint too.
        visible_tests = ()
    test_cmd = shell_command(context.settings.test_cmd, visible_tests, job.scratch / "report")
    command = assignment.agent.command(replace(job, test_cmd=test_cmd))
    if capabilities.needs_own_python:
        return command
    program = assignment.task.tester.snapshots.without_the_answer(command.argv[0], workspace)
    return replace(command, argv=[program, *command.argv[1:]])


def _real_fix(context: TaskContext, code: Path) -> bytes:
    """Return the real fix as a patch to the files on disk, which set-up or an overlay may have changed."""
    old = {}
    new = {}
    for path in context.paths:
        fixed = context.fixed.get(path)
        if fixed == context.shown.get(path):
            continue
        if on_disk := read_file(code / path):
            old[path] = on_disk
        if fixed and fixed.mode != SUBMODULE:
            new[path] = fixed
    return make_patch(old, new)


def _require_disk_space(workspace: Workspace) -> None:
    if shutil.disk_usage(workspace.root).free < LEAST_FREE_BYTES:
        raise AutogptError(f"The disk that holds {workspace.root.parent} is full. Free some space and run again.")
