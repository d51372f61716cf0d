"""Trying whether the project's tests run here."""

from dataclasses import replace

from pytest_autogpt.cli.common import Opened
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Verification
from pytest_autogpt.plugin.launcher import launch_quietly
from pytest_autogpt.run.request import RunOptions

TASKS_TRIED = 3


def verify_newest(here: Opened) -> list[Verification]:
    """Verify the newest tasks as a run would, and store the results for it."""
    result = launch_quietly(replace(here.request(RunOptions(limit=TASKS_TRIED)), work="verify", retries="invalid"))
    for ending in result.endings:
        if ending.reason == "harness":
            raise AutogptError(ending.problem)
    return list(result.verifications.values())
