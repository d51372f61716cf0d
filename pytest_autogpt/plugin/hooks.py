"""The engine's hooks, routed to those of pytest's plugins."""

from collections.abc import Collection, Sequence

import pytest

from pytest_autogpt.core.records import Snapshot, Task
from pytest_autogpt.run.hooks import Hooks


class PytestHooks(Hooks):
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def plugins(self) -> Collection[object]:
        return self._config.pluginmanager.get_plugins()

    def modify_tasks(self, tasks: list[Task]) -> None:
        self._config.hook.pytest_autogpt_modify_tasks(config=self._config, tasks=tasks)

    def rewrite_prompt(self, task: Task, prompt: str) -> str:
        return self._config.hook.pytest_autogpt_prompt(config=self._config, task=task, prompt=prompt) or prompt

    def changes_snapshots(self) -> bool:
        return bool(self._config.hook.pytest_autogpt_prepare_snapshot.get_hookimpls())

    def prepare_snapshot(self, snapshot: Snapshot, task: Task) -> None:
        self._config.hook.pytest_autogpt_prepare_snapshot(config=self._config, task=task, snapshot=snapshot)

    def agent(self, name: str) -> object:
        return self._config.hook.pytest_autogpt_agent(config=self._config, name=name)

    def checks(self) -> Sequence[object]:
        # pytest calls the plugin that came last first.
        return list(reversed(self._config.hook.pytest_autogpt_checks(config=self._config)))

    def overrides_task_fixture(self) -> bool:
        """Return whether a user's plugin has a fixture `autogpt_task`, which only a session can run."""
        return any(hasattr(plugin, "autogpt_task") for plugin in self.plugins())
