"""Running an agent on something other than a task, as a learner or a judge.

As in a trial, its output is stored before it is read, so that a kill or a fault in `read` does not buy it twice.
"""

from collections.abc import Callable

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.checkout import check_out
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import AgentRun, RawOutput, Snapshot
from pytest_autogpt.core.settings import AgentSettings
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.run.attempt import new_job, start_agent
from pytest_autogpt.run.output import RecoveryRecord, Role, collect_side_run, is_unsaved, mark_saved
from pytest_autogpt.run.reading import read_output
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.runtime.manifest import take_manifest
from pytest_autogpt.runtime.protocol import own_python
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.runtime.variables import clean_variables


def run_aside(
    agent: Agent,
    prompt: str,
    given: Tree,
    *,
    config: Config,
    worker: WorkerContext,
    role: Role,
    name: str,
    save: Callable[[RawOutput], None],
) -> tuple[RawOutput, AgentRun]:
    """Run `agent` in a folder that holds only `given`. `name` is the folder of the store that `save` writes to."""
    settings, workspace = AgentSettings.of(config), Workspace.create()
    try:
        prepared = _prepare(workspace, given, worker)
        notes = agent.prepare(prepared.snapshot)
        command = agent.command(new_job(prompt, prepared, settings))
        record = RecoveryRecord(
            trial=name,
            role=role,
            config=config,
            prompt=prompt,
            notes=notes,
            manifest=take_manifest(workspace.code, given, ()),
            output_files=agent.declared_capabilities.output_files,
        )
        record.leave_in(workspace)
        raw = collect_side_run(workspace, record, start_agent(command, prepared, settings.timeout))
        save(raw)
        mark_saved(workspace)
        return raw, read_output(agent, raw, workspace, settings)
    finally:
        workspace.close(keep=is_unsaved(workspace))


def _prepare(workspace: Workspace, given: Tree, worker: WorkerContext) -> PreparedWorkspace:
    check_out(given, workspace.code)
    return PreparedWorkspace(
        workspace=workspace,
        tree=given,
        snapshot=Snapshot(path=workspace.code, env=clean_variables() | {"TMPDIR": str(workspace.tmp)}),
        executor=worker.executor,
        access=worker.access(workspace, own_python()),
    )
