"""Hooks for ``.autogpt/conftest.py`` and for other plugins."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from pathlib import Path

    from pytest_autogpt import Agent, Change, Snapshot, Task, Trial


@pytest.hookspec
def pytest_autogpt_modify_tasks(config: pytest.Config, tasks: list[Task]) -> None:
    """Filter or reorder `tasks` in place. Called once, on the controller, before --autogpt-limit applies."""


@pytest.hookspec(firstresult=True)
def pytest_autogpt_prompt(config: pytest.Config, task: Task, prompt: str) -> str | None:
    """Return what the agent is told in place of `prompt`, or None to leave it."""


@pytest.hookspec
def pytest_autogpt_prepare_snapshot(config: pytest.Config, task: Task, snapshot: Snapshot) -> None:
    """Change a snapshot's files or variables, after setup_cmd.

    Called for every snapshot: those that verify the task, the agent's, and those that grade its patch.
    """


@pytest.hookspec(firstresult=True)
def pytest_autogpt_agent(config: pytest.Config, name: str) -> Agent | None:
    """Return the agent that ``--autogpt-agent=NAME`` stands for, or None if the name is not yours."""


@pytest.hookspec
def pytest_autogpt_checks(config: pytest.Config) -> Mapping[str, Callable[[Change], Iterable[str] | None]] | None:
    """Return checks by name. Each is given a change, the real fix first, and returns what it objects to."""


@pytest.hookspec
def pytest_autogpt_trial_finished(
    config: pytest.Config, task: Task, trial: Trial, folder: Path, replayed: bool
) -> None:
    """Called on the controller once a trial's verdict is stored. `folder` holds its patch and logs."""
