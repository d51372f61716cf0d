"""The points at which a user's code has a say. The plugin's subclass routes each to its pytest hook."""

import re
from collections.abc import Collection, Mapping, Sequence

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.registry import agent_named
from pytest_autogpt.core.checks import NAME
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import CheckFunction, Snapshot, Task


class Hooks:
    """As it stands, it changes nothing."""

    def plugins(self) -> Collection[object]:
        """Return the objects that hold the user's code, which is part of a set-up."""
        return ()

    def modify_tasks(self, tasks: list[Task]) -> None:
        """Filter or reorder `tasks` in place."""

    def rewrite_prompt(self, task: Task, prompt: str) -> str:
        return prompt

    def changes_snapshots(self) -> bool:
        """Return whether `prepare_snapshot` may do anything."""
        return False

    def prepare_snapshot(self, snapshot: Snapshot, task: Task) -> None:
        """Change a snapshot's files or variables."""

    def agent(self, name: str) -> object:
        """Return the user's agent of this name, or None."""
        return None

    def checks(self) -> Sequence[object]:
        """Return each plugin's checks: functions, by name."""
        return ()

    def find_agent(self, name: str, config: Config) -> Agent:
        agent = self.agent(name) or agent_named(name, config)
        if not isinstance(agent, Agent):
            raise AutogptError(f"pytest_autogpt_agent returned {agent!r}. Return a pytest_autogpt.Agent, or None.")
        return agent

    def find_checks(self, config: Config) -> dict[str, CheckFunction]:
        checks: dict[str, CheckFunction] = {}
        for given in self.checks():
            if not (isinstance(given, Mapping) and all(map(callable, given.values()))):
                raise AutogptError(f"pytest_autogpt_checks returned {given!r}. Return a dict of functions, by name.")
            for name in given:
                if name in checks or name in config.checks or not re.fullmatch(NAME, str(name)):
                    raise AutogptError(
                        f"pytest_autogpt_checks cannot name a check {name!r}. "
                        "Use up to 60 letters, digits and . - _, and a name that no other check has."
                    )
            checks |= given
        return checks
