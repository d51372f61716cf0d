"""The executors that a config can choose from."""

from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.runtime.host import LocalExecutor
from pytest_autogpt.runtime.protocol import Executor
from pytest_autogpt.runtime.sandbox import SandboxExecutor

SANDBOX = SandboxExecutor()
"""What confines an agent that must be confined, where the chosen executor does not."""

EXECUTORS: list[Executor] = [
    SANDBOX,
    LocalExecutor(),
]


def executor_for(settings: EnvironmentSettings) -> Executor:
    """Return the first executor that the settings choose. The last takes any."""
    return next(each for each in EXECUTORS if each.is_chosen(settings))
