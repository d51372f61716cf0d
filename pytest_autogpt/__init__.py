"""Benchmark coding agents on a repository's git history, as pytest items.

The names in ``__all__`` are the public Python interface; every submodule is private.

PYTEST_DONT_REWRITE: the command imports this package before it starts pytest, which would warn.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_autogpt.agents.base import Agent, Command, Job, Output
    from pytest_autogpt.agents.command import CommandAgent
    from pytest_autogpt.core.errors import AutogptError
    from pytest_autogpt.core.records import AgentRun, Attempt, Change, Snapshot, Task, Trial, Verdict

__all__ = [
    "Agent",
    "AgentRun",
    "Attempt",
    "AutogptError",
    "Change",
    "Command",
    "CommandAgent",
    "Job",
    "Output",
    "Snapshot",
    "Task",
    "Trial",
    "Verdict",
]


def __getattr__(name: str) -> object:
    # pytest imports this package in every run, so the public names load on first use.
    if name in __all__:
        for home in ("core.errors", "core.records", "agents.base", "agents.command"):
            module = import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
