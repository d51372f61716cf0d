"""Starting an agent's process, for a trial or for a question."""

import contextlib
import os
from dataclasses import replace

from pytest_autogpt.agents.base import Command, Job
from pytest_autogpt.core.config import Bench, Config
from pytest_autogpt.core.files import is_real_file
from pytest_autogpt.core.workspace import wait_for_removals
from pytest_autogpt.run.output import AGENT_LOGS, SCRATCH, RecoveryRecord
from pytest_autogpt.runtime.indexes import index_hosts
from pytest_autogpt.runtime.protocol import Finished, Process, Purpose
from pytest_autogpt.runtime.refusals import explain
from pytest_autogpt.runtime.secrets import Secrets
from pytest_autogpt.runtime.snapshots import PreparedWorkspace
from pytest_autogpt.runtime.test_lock import ProjectLock

LARGEST_LOGIN = 1_000_000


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
        off_limits=(*prepared.access.hidden, *prepared.access.copies),
        readable=prepared.access.readable,
        writable=(workspace.env, workspace.tmp),
    )
    scratch.mkdir()
    job.prompt_file.write_text(prompt, "utf-8", errors="replace")
    return job


def start_agent(
    command: Command, prepared: PreparedWorkspace, record: RecoveryRecord
) -> tuple[Finished, RecoveryRecord]:
    """Run an agent's command to its end. Return also the record, with all that it takes to collect the output."""
    runtime = prepared.runtime
    process = _process_of(command, prepared, record.config.bench)
    # An earlier snapshot may hold a real fix.
    wait_for_removals()
    with ProjectLock(runtime.repository.root).held_by_agent(), contextlib.ExitStack() as running:
        for context in command.running:
            running.enter_context(context)
        runtime.secrets.add(Secrets.among(runtime.variables_of(process)))
        _note_logins(command, runtime.secrets)
        record = replace(
            record,
            secrets=runtime.secrets,
            provider=command.provider,
            answer_hosts=(*runtime.repository.forges, *index_hosts()),
            own_hosts=(*prepared.access.hosts, *command.hosts, *command.tries_by_itself),
        )
        record.leave_in(prepared.workspace)
        finished = runtime.run(process)
        # It may have renewed them.
        _note_logins(command, runtime.secrets)
    if finished.exit_code:
        refusals = runtime.refusals(process, replace(finished, refused=()), finished.stderr.decode(errors="replace"))
        record = replace(record, refusal=explain(refusals))
    return finished, record


def _process_of(command: Command, prepared: PreparedWorkspace, bench: Bench) -> Process:
    purpose: Purpose = "preset" if command.is_preset else "agent"
    process = prepared.process(purpose, command.argv, logs=AGENT_LOGS, timeout=bench.timeout)
    access = replace(process.access, care="watch").plus(
        readable=command.readable,
        writable=[prepared.workspace.root / SCRATCH],
        hosts=[*command.hosts, *bench.agent_hosts],
        variables=command.variables,
    )
    return replace(
        process,
        env=prepared.snapshot.env if command.env is None else command.env,
        stdin=command.stdin,
        split_stderr=True,
        access=access,
        is_always_sealed=command.is_always_sealed,
    )


def _note_logins(command: Command, secrets: Secrets) -> None:
    for file in command.logins:
        if is_real_file(file) and os.path.getsize(file) < LARGEST_LOGIN:
            secrets.add(Secrets.in_login(file.read_text(errors="replace")))
