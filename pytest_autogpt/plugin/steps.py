"""The steps of a trial, routed through pytest's hooks and the four public fixtures."""

from typing import cast

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.records import Attempt, Snapshot, Task
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.steps import Steps
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.store import fingerprint

_PUBLIC = ("autogpt_task", "autogpt_agent", "autogpt_snapshot", "autogpt_attempt")


class FixtureSteps(Steps):
    """Each fixture's default calls back the method of `Steps` that is overridden here."""

    def __init__(self, request: pytest.FixtureRequest, worker: Worker, slot: Slot) -> None:
        super().__init__(worker, slot)
        # The item's own request: a fixture that this one asked for could not depend on this one in turn.
        self._request: pytest.FixtureRequest = request.node._request
        self._hook = request.config.hook
        hooks = self._hook.pytest_autogpt_prepare_snapshot.get_hookimpls()
        self.changes_snapshot = bool(hooks or self._overrides("autogpt_snapshot"))
        self.agent_fixture_key = self._key_of("autogpt_agent")
        self.attempt_fixture_key = self._key_of("autogpt_attempt")

    def task(self) -> Task:
        return cast(Task, self._request.getfixturevalue("autogpt_task"))

    def agent(self) -> Agent:
        return cast(Agent, self._request.getfixturevalue("autogpt_agent"))

    def snapshot(self) -> Snapshot:
        return cast(Snapshot, self._request.getfixturevalue("autogpt_snapshot"))

    def attempt(self) -> Attempt:
        return cast(Attempt, self._request.getfixturevalue("autogpt_attempt"))

    def rewrite_prompt(self, task: Task, prompt: str) -> str:
        return self._hook.pytest_autogpt_prompt(config=self._request.config, task=task, prompt=prompt) or prompt

    def _key_of(self, name: str) -> str:
        """Return a key for the code of the user's fixtures of this name, and of those that they ask for."""
        names, functions = [name], []
        for each in names:
            for fixture in self._overrides(each):
                functions.append(fixture.func)
                names += [arg for arg in fixture.argnames if arg not in names and arg not in _PUBLIC]
        # The source of a fixture may not be at hand.
        return fingerprint.of_functions(functions) or ("unknown" if functions else "")

    def _overrides(self, name: str) -> "list[pytest.FixtureDef[object]]":
        """Return the user's fixtures of this name. pytest has no public way to list them."""
        found = self._request._fixturemanager.getfixturedefs(name, self._request.node) or ()
        return [each for each in found if each.func.__module__.partition(".")[0] not in ("pytest_autogpt", "_pytest")]
