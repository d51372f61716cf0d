"""Running an agent on something other than a task: it is given files, and what it writes is collected."""

from dataclasses import dataclass, replace

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.settings import AgentSettings
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.engine.attempt import new_job, read_run, start_agent
from pytest_autogpt.execution.checkout import check_out
from pytest_autogpt.execution.context import WorkerContext
from pytest_autogpt.execution.executor import own_python
from pytest_autogpt.execution.manifest import changes_since, take_manifest
from pytest_autogpt.execution.prepare import PreparedWorkspace
from pytest_autogpt.execution.variables import clean_variables
from pytest_autogpt.execution.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class LearnerRun:
    run: AgentRun
    written: Tree
    transcript: bytes


def run_learner(agent: Agent, prompt: str, files: Tree, config: Config, worker: WorkerContext) -> LearnerRun:
    with Workspace.create() as workspace:
        check_out(files, workspace.code)
        snapshot = Snapshot(path=workspace.code, env=clean_variables() | {"TMPDIR": str(workspace.tmp)})
        prepared = PreparedWorkspace(
            workspace=workspace,
            tree=files,
            snapshot=snapshot,
            executor=worker.executor,
            access=worker.access(workspace, own_python()),
        )
        notes = agent.prepare(snapshot)
        command = agent.command(new_job(prompt, prepared, AgentSettings.of(config)))
        before = take_manifest(workspace.code, files, ())
        finished = start_agent(command, prepared, config.bench.timeout)
        changes, _ = changes_since(before, workspace.code, files, (), ())
        written = {path: file for path, file in changes.items() if file}
        run = read_run(agent, finished, workspace, config, changed=bool(written))
        return LearnerRun(
            run=replace(run, notes=(*notes, *run.notes)), written=written, transcript=finished.stdout + finished.stderr
        )
