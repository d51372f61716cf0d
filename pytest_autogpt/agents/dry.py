"""Agents that cost nothing and whose results are known, to test the benchmark itself."""

import os
from dataclasses import replace

from pytest_autogpt.agents.base import ANSWER_FILE, Capabilities, Command, Job, Output, Preset
from pytest_autogpt.core.records import AgentRun


class Noop(Preset):
    """Changes nothing, so it must fail every task."""

    name = "noop"
    declared_capabilities = Capabilities(runs_tests=False, is_dry_run=True, output_files=())

    def command(self, job: Job) -> Command:
        return Command(argv=["true"])

    def read(self, output: Output) -> AgentRun:
        return replace(super().read(output), cost_usd=0.0)


class Oracle(Noop):
    """Applies the real fix, so it must solve every task."""

    name = "oracle"
    declared_capabilities = replace(Noop.declared_capabilities, gets_answer=True)

    def command(self, job: Job) -> Command:
        env = {**job.snapshot.env, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return Command(argv=["git", "apply", "--whitespace=nowarn", str(job.scratch / ANSWER_FILE)], env=env)
