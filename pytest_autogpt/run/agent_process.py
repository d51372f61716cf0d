"""Starting an agent's process, for a trial or for a question."""

from dataclasses import replace

from pytest_autogpt.agents.base import Command, Job
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.workspace import wait_for_removals
from pytest_autogpt.run.output import AGENT_LOGS, SCRATCH
from pytest_autogpt.runtime.protocol import Finished
from pytest_autogpt.runtime.snapshots import PreparedWorkspace


def new_job(prompt: str, prepared: PreparedWorkspace, config: Config) -> Job:
    """Make the agent's scratch folder, with the prompt in it."""
    workspace = prepared.workspace
    scratch = workspace.root / SCRATCH
    job = Job(
        prompt=prompt,
        prompt_file=scratch / "prompt.txt",
        snapshot=prepared.snapshot,
        scratch=scratch,
        model=config.bench.model,
        effort=config.bench.effort,
        args=config.bench.agent_args,
        budget_usd=config.bench.trial_budget,
        off_limits=prepared.access.hidden,
        readable=prepared.access.readable,
        writable=(workspace.env, workspace.tmp),
        is_sandboxed=prepared.runtime.confines("agent"),
    )
    scratch.mkdir()
    job.prompt_file.write_text(prompt, "utf-8", errors="replace")
    return job


def start_agent(command: Command, prepared: PreparedWorkspace, timeout: float) -> Finished:
    """Run an agent's command to its end."""
    process = replace(
        prepared.process("agent", command.argv, logs=AGENT_LOGS, timeout=timeout),
        stdin=command.stdin,
        split_stderr=True,
        access=prepared.access.plus(hidden=command.hidden, readable=command.readable, writable=command.writable),
        needs_confinement=command.is_confined,
    )
    if command.env is not None:
        process = replace(process, env=command.env)
    # An earlier snapshot may hold a real fix.
    wait_for_removals()
    with command.running:
        return prepared.runtime.run(process)
