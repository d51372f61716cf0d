"""Running an agent on something other than a task: it is given files, and what it writes is collected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.agents import Agent
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.records import AgentRun, Snapshot
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.engine.attempt import new_job, read_run
from pytest_autogpt.execution.checkout import check_out
from pytest_autogpt.execution.local import run_process
from pytest_autogpt.execution.manifest import changes_since, take_manifest
from pytest_autogpt.execution.sandbox import Sandbox, own_python
from pytest_autogpt.execution.variables import clean_variables
from pytest_autogpt.execution.workspace import Workspace, workspaces_root


@dataclass(frozen=True, kw_only=True)
class LearnerRun:
    run: AgentRun
    written: Tree
    transcript: bytes


def run_learner(agent: Agent, prompt: str, files: Tree, config: Config, off_limits: Sequence[Path]) -> LearnerRun:
    with Workspace.create() as workspace:
        check_out(files, workspace.code)
        snapshot = Snapshot(path=workspace.code, env=clean_variables() | {"TMPDIR": str(workspace.tmp)})
        limits = Sandbox(
            hidden=(*off_limits, workspaces_root()),
            readable=own_python(),
            writable=(
                workspace.root,
                *(off_limits[0] / Path(path).expanduser() for path in config.bench.sandbox_writable),
            ),
        )
        notes = agent.prepare(snapshot)
        command = agent.command(new_job(prompt, snapshot, workspace, config, limits))
        before = take_manifest(workspace.code, files, ())
        finished = run_process(
            command.argv,
            cwd=workspace.code,
            env=snapshot.env if command.env is None else command.env,
            stdin=command.stdin,
            logs=workspace.root / "agent",
            timeout=config.bench.timeout,
            split_stderr=True,
            sandbox=limits.allowing(readable=command.readable) if config.bench.sandbox else None,
        )
        changes, _ = changes_since(before, workspace.code, files, (), ())
        written = {path: file for path, file in changes.items() if file}
        run = read_run(agent, finished, workspace, config, changed=bool(written))
        return LearnerRun(
            run=replace(run, notes=(*notes, *run.notes)), written=written, transcript=finished.stdout + finished.stderr
        )
