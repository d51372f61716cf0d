"""Running an agent on something other than a task: it is given files, and what it writes is collected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt import process
from pytest_autogpt.agents import Agent
from pytest_autogpt.config import Config
from pytest_autogpt.model import AgentRun, Snapshot, Tree
from pytest_autogpt.snapshot import Workspace, changes_since, check_out, survey, workspaces_root
from pytest_autogpt.trial.attempt import new_job, read_run


@dataclass(frozen=True, kw_only=True)
class Errand:
    run: AgentRun
    written: Tree
    transcript: bytes


def run_errand(agent: Agent, prompt: str, files: Tree, config: Config, off_limits: Sequence[Path]) -> Errand:
    with Workspace.create() as workspace:
        check_out(files, workspace.code)
        snapshot = Snapshot(path=workspace.code, env=process.clean_variables() | {"TMPDIR": str(workspace.tmp)})
        limits = process.Sandbox(
            hidden=(*off_limits, workspaces_root()),
            readable=process.own_python(),
            writable=(
                workspace.root,
                *(off_limits[0] / Path(path).expanduser() for path in config.bench.sandbox_writable),
            ),
        )
        notes = agent.prepare(snapshot)
        command = agent.command(new_job(prompt, snapshot, workspace, config, limits))
        before = survey(workspace.code, files, ())
        finished = process.run(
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
        return Errand(
            run=replace(run, notes=(*notes, *run.notes)), written=written, transcript=finished.stdout + finished.stderr
        )
