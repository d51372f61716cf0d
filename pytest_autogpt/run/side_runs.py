"""Running an agent on something other than a task, as a learner or a judge.

As in a trial, its output is stored before it is read, so that a kill or a fault in `read` does not buy it twice.
"""

from collections.abc import Callable

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import AgentRun, RawOutput
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.run.agent_process import new_job, start_agent
from pytest_autogpt.run.output import RecoveryRecord, Role, collect_side_run, is_unsaved, mark_saved
from pytest_autogpt.run.reading import read_output
from pytest_autogpt.runtime.manifest import take_manifest
from pytest_autogpt.runtime.protocol import Runtime
from pytest_autogpt.runtime.snapshots import prepare_plain_folder


def run_aside(
    agent: Agent,
    prompt: str,
    given: Tree,
    *,
    config: Config,
    runtime: Runtime,
    role: Role,
    name: str,
    save: Callable[[RawOutput], None],
) -> tuple[RawOutput, AgentRun]:
    """Run `agent` in a folder that holds only `given`. `name` is the folder of the store that `save` writes to."""
    workspace = Workspace.create()
    try:
        prepared = prepare_plain_folder(workspace, given, runtime.on_host())
        notes = agent.prepare(prepared.snapshot)
        command = agent.command(new_job(prompt, prepared, config))
        record = RecoveryRecord(
            trial=name,
            role=role,
            config=config,
            prompt=prompt,
            notes=notes,
            manifest=take_manifest(workspace.code, given, ()),
            output_files=agent.declared_capabilities.output_files,
        )
        finished, record = start_agent(command, prepared, record)
        output = collect_side_run(workspace, record, finished)
        save(output)
        mark_saved(workspace)
        return output, read_output(agent, output, workspace, config, record.secrets)
    finally:
        workspace.close(keep=is_unsaved(workspace))
