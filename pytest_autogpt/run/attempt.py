"""Running the agent in a snapshot. Its output is stored first, and read afterwards."""

import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from pytest_autogpt.agents.base import ANSWER_FILE, Agent, Command, Job
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.diffs import make_patch
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, Attempt, RawOutput
from pytest_autogpt.core.settings import AgentSettings
from pytest_autogpt.core.trees import SUBMODULE
from pytest_autogpt.core.workspace import Workspace, wait_for_removals
from pytest_autogpt.grading.test_runs import TaskTester
from pytest_autogpt.run.output import RecoveryRecord, collect_trial, mark_saved
from pytest_autogpt.run.reading import attempt_of, read_output
from pytest_autogpt.runners.command import shell_command
from pytest_autogpt.runtime.manifest import read_file, take_manifest
from pytest_autogpt.runtime.protocol import Access, Finished
from pytest_autogpt.runtime.registry import SANDBOX
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.tasks.context import TaskContext

BACK_OFF_S = (2, 6)
LEAST_FREE_BYTES = 20_000_000


class OutputSink(Protocol):
    """Where an attempt is stored, one stage at a time."""

    def save_output(self, trial: str, output: RawOutput) -> None: ...

    def save_run(self, trial: str, run: AgentRun) -> None: ...


def run_agent(
    agent: Agent,
    prompt: str,
    tester: TaskTester,
    prepared: PreparedWorkspace,
    *,
    config: Config,
    trial: str,
    sink: OutputSink,
    reader: str = "",
) -> Attempt:
    """Run `agent` on a task in a prepared snapshot. `reader` is as in `RecoveryRecord`."""
    context, workspace, settings = tester.context, prepared.workspace, AgentSettings.of(config)
    _require_disk_space(workspace)
    notes = agent.prepare(prepared.snapshot)
    command = _command(agent, new_job(prompt, prepared, settings), tester, workspace)
    record = RecoveryRecord(
        trial=trial,
        config=config,
        prompt=prompt,
        notes=notes,
        manifest=take_manifest(workspace.code, context.shown, [*prepared.tree, *context.fixed]),
        output_files=agent.declared_capabilities.output_files,
        litter=agent.declared_capabilities.litter,
        reader=reader,
    )
    while True:
        record.leave_in(workspace)
        raw = collect_trial(context, workspace, record, start_agent(command, prepared, settings.timeout))
        sink.save_output(trial, raw)
        mark_saved(workspace)
        run = read_output(agent, raw, workspace, settings)
        sink.save_run(trial, run)
        # Once it has edited, a second start would no longer be an attempt from the same snapshot.
        if not run.retry or raw.patch or record.number > len(BACK_OFF_S):
            return attempt_of(raw, run)
        time.sleep(BACK_OFF_S[record.number - 1])
        record = replace(record, number=record.number + 1, earlier_cost_usd=run.cost_usd or record.earlier_cost_usd)


def _command(agent: Agent, job: Job, tester: TaskTester, workspace: Workspace) -> Command:
    context, capabilities = tester.context, agent.declared_capabilities
    if capabilities.gets_answer:
        (job.scratch / ANSWER_FILE).write_bytes(_real_fix(context, workspace.code))
    # Which files the hidden tests are in is a hint too.
    visible = () if context.settings.hide_tests else context.task.test_files
    command = agent.command(
        replace(job, test_cmd=shell_command(context.settings.test_cmd, visible, job.scratch / "report"))
    )
    if capabilities.needs_own_python:
        return command
    return replace(command, argv=[tester.preparer.without_the_answer(command.argv[0], workspace), *command.argv[1:]])


def new_job(prompt: str, prepared: PreparedWorkspace, settings: AgentSettings) -> Job:
    """Make the agent's scratch folder, with the prompt in it."""
    workspace = prepared.workspace
    job = Job(
        prompt=prompt,
        prompt_file=workspace.root / "scratch/prompt.txt",
        snapshot=prepared.snapshot,
        scratch=workspace.root / "scratch",
        model=settings.model,
        effort=settings.effort,
        args=settings.agent_args,
        budget_usd=settings.trial_budget,
        off_limits=prepared.access.hidden,
        readable=prepared.access.readable,
        writable=(workspace.env, workspace.tmp),
        is_sandboxed=prepared.executor.confines,
    )
    job.scratch.mkdir()
    job.prompt_file.write_text(prompt, "utf-8", errors="replace")
    return job


def start_agent(command: Command, prepared: PreparedWorkspace, timeout: float) -> Finished:
    """Run an agent's command to its end."""
    process = replace(
        prepared.process(command.argv, logs="agent", timeout=timeout),
        env=prepared.snapshot.env if command.env is None else command.env,
        stdin=command.stdin,
        split_stderr=True,
        access=Access(
            hidden=(*prepared.access.hidden, *command.hidden),
            readable=(*prepared.access.readable, *command.readable),
            writable=(*prepared.access.writable, *command.writable),
        ),
    )
    executor = SANDBOX if command.is_confined and not prepared.executor.confines else prepared.executor
    # An earlier snapshot may hold a real fix.
    wait_for_removals()
    with command.running:
        return executor.run(process)


def _real_fix(context: TaskContext, code: Path) -> bytes:
    """Return the real fix as a patch to the files on disk, which set-up or an overlay may have changed."""
    paths = [path for path in context.paths if context.shown.get(path) != context.fixed.get(path)]
    old = {path: file for path in paths if (file := read_file(code / path))}
    new = {
        path: context.fixed[path] for path in paths if path in context.fixed and context.fixed[path].mode != SUBMODULE
    }
    return make_patch(old, new)


def _require_disk_space(workspace: Workspace) -> None:
    if shutil.disk_usage(workspace.root).free < LEAST_FREE_BYTES:
        raise AutogptError(f"The disk that holds {workspace.root.parent} is full. Free some space and run again.")
