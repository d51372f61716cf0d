"""Running the agent in a snapshot, and taking its patch."""

import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.agents.base import ANSWER_FILE, Agent, Command, Job, Output
from pytest_autogpt.agents.files import is_agent_file
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentRun, Attempt
from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.core.settings import AgentSettings
from pytest_autogpt.core.trees import SUBMODULE, overlaid
from pytest_autogpt.execution.executor import Finished
from pytest_autogpt.execution.manifest import FileManifest, changes_since, read_file, take_manifest
from pytest_autogpt.execution.patch import make_patch, rebased
from pytest_autogpt.execution.prepare import PreparedWorkspace
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.runners.command import shell_command
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.testing import TaskTester

BACK_OFF_S = (2, 6)
LEAST_FREE_BYTES = 20_000_000


@dataclass(frozen=True, kw_only=True)
class RecoveryRecord:
    """Left beside the snapshot, so that a later run can collect the agent's work if this one is killed."""

    trial: str
    config: Config
    prompt: str
    notes: list[str]
    survey: FileManifest


def ticket_file(workspace: Workspace) -> Path:
    return workspace.root / "ticket.json"


def is_unsaved(workspace: Workspace) -> bool:
    """Whether it holds a finished run, paid for and not yet stored."""
    return ticket_file(workspace).exists() and (workspace.root / "agent/status.json").exists()


def mark_saved(workspace: Workspace) -> None:
    ticket_file(workspace).unlink(missing_ok=True)


def run_agent(
    tester: TaskTester, prepared: PreparedWorkspace, agent: Agent, prompt: str, trial: str, config: Config
) -> Attempt:
    context, workspace, settings = tester.context, prepared.workspace, AgentSettings.of(config)
    _require_disk_space(workspace)
    notes = agent.prepare(prepared.snapshot)
    # Which files the hidden tests are in is a hint too.
    visible = () if context.settings.hide_tests else context.task.test_files
    test_cmd = shell_command(context.settings.test_cmd, visible, workspace.root / "scratch/report")
    job = replace(new_job(prompt, prepared, settings), test_cmd=test_cmd)
    if agent.declared_capabilities.gets_answer:
        (job.scratch / ANSWER_FILE).write_bytes(_real_fix(context, workspace.code))
    command = agent.command(job)
    if not agent.declared_capabilities.needs_own_python:
        command = replace(
            command, argv=[tester.preparer.without_the_answer(command.argv[0], workspace), *command.argv[1:]]
        )
    before = take_manifest(workspace.code, context.shown, [*prepared.tree, *context.fixed])
    ticket = RecoveryRecord(trial=trial, config=config, prompt=prompt, notes=notes, survey=before)
    ticket_file(workspace).write_text(to_json(ticket))

    spent = 0.0
    for pause in (*BACK_OFF_S, None):
        result = collect(context, workspace, agent, ticket, start_agent(command, prepared, settings.timeout))
        # Once it has edited, a second start would no longer be an attempt from the same snapshot.
        if not result.run.retry or result.patch or pause is None:
            break
        spent += result.run.cost_usd or 0
        time.sleep(pause)
    if spent and result.run.cost_usd is not None:
        result = replace(result, run=replace(result.run, cost_usd=result.run.cost_usd + spent))
    return result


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
        access=replace(prepared.access, readable=(*prepared.access.readable, *command.readable)),
    )
    return prepared.executor.run(process)


def _cost(run: AgentRun, settings: AgentSettings) -> float | None:
    price = settings.prices.get(run.model or "") or settings.prices.get(settings.model)
    if run.cost_usd is None and price and run.input_tokens is not None and run.output_tokens is not None:
        return price.of(run.input_tokens, run.cached_tokens or 0, run.output_tokens)
    return run.cost_usd


def collect(
    context: TaskContext, workspace: Workspace, agent: Agent, ticket: RecoveryRecord, finished: Finished
) -> Attempt:
    source_folders = {path.partition("/")[0] for path in context.task.source_files if "/" in path}
    changes, too_large = changes_since(ticket.survey, workspace.code, context.shown, context.fixed, source_folders)
    for path in list(changes):
        # An edit to the variant's own instructions would not apply anywhere else.
        if path in ticket.survey.altered and is_agent_file(path):
            del changes[path]
        elif path in ticket.survey.altered and (mine := changes[path]) and path in context.shown:
            # Grading runs set-up again, so what that did to this file must not be in the patch too.
            changes[path] = rebased(mine, ticket.survey.altered[path], context.shown[path])
    patch = make_patch(context.shown, overlaid(context.shown, changes))
    run = read_run(agent, finished, workspace, ticket.config, changed=bool(patch))
    notes = (*ticket.notes, *run.notes, *(f"{path} was too large for the patch." for path in too_large))
    run = replace(run, notes=notes)
    return Attempt(patch=patch, run=run, prompt=ticket.prompt, transcript=finished.stdout, stderr=finished.stderr)


def read_run(agent: Agent, finished: Finished, workspace: Workspace, config: Config, changed: bool) -> AgentRun:
    run = agent.read(
        Output(
            stdout=finished.stdout.decode(errors="replace"),
            stderr=finished.stderr.decode(errors="replace"),
            exit_code=finished.exit_code,
            timed_out=finished.timed_out,
            changed=changed,
            snapshot=workspace.code,
            scratch=workspace.root / "scratch",
        )
    )
    return replace(
        run,
        cost_usd=_cost(run, AgentSettings.of(config)),
        duration_s=round(finished.duration_s, 3),
        exit_code=finished.exit_code,
        timed_out=finished.timed_out,
    )


def _real_fix(context: TaskContext, code: Path) -> bytes:
    """From the files as they are on disk, which set-up or an overlay may have changed."""
    paths = [path for path in context.paths if context.start.get(path) != context.fixed.get(path)]
    old = {path: file for path in paths if (file := read_file(code / path))}
    new = {
        path: context.fixed[path] for path in paths if path in context.fixed and context.fixed[path].mode != SUBMODULE
    }
    return make_patch(old, new)


def _require_disk_space(workspace: Workspace) -> None:
    if shutil.disk_usage(workspace.root).free < LEAST_FREE_BYTES:
        raise AutogptError(f"The disk that holds {workspace.root.parent} is full. Free some space and run again.")
