"""Step 4: the agents. Each is a command line, and a way to read what it printed."""

from pytest_autogpt.agents.base import Agent, Command, Job, Output
from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.dry import Noop, Oracle
from pytest_autogpt.agents.failure_modes import claims_success
from pytest_autogpt.agents.registry import DRY_RUNS, agent_named, loosens_confinement

__all__ = [
    "DRY_RUNS",
    "Agent",
    "Command",
    "CommandAgent",
    "Job",
    "Noop",
    "Oracle",
    "Output",
    "agent_named",
    "claims_success",
    "loosens_confinement",
]
