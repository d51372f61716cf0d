"""Agents that cost nothing and whose results are known, to test the benchmark itself."""

import os
from dataclasses import replace

from pytest_autogpt.agents.base import Agent, Command, Job, Output
from pytest_autogpt.core.records import AgentRun


class Noop(Agent):
    """Changes nothing, so it must fail every task."""

    name = "noop"

    def command(self, job: Job) -> Command:
        return Command(argv=["true"])

    def read(self, output: Output) -> AgentRun:
        return replace(super().read(output), cost_usd=0.0)


class Oracle(Noop):
    """Applies the real fix, so it must solve every task."""

    name = "oracle"
    ANSWER = "answer.patch"
    """Put in its scratch folder, and in no other agent's."""

    def command(self, job: Job) -> Command:
        env = {**job.snapshot.env, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return Command(argv=["git", "apply", "--whitespace=nowarn", str(job.scratch / self.ANSWER)], env=env)
