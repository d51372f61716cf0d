"""Starting commands: with a clean environment, capped logs, a time limit and no survivors."""

from pytest_autogpt.process.run import LOG_LIMIT, Finished, capped, read_finished, run
from pytest_autogpt.process.sandbox import Sandbox, check_sandbox, own_python
from pytest_autogpt.process.variables import GIT_LOCATION, clean_variables, without_credentials

__all__ = [
    "GIT_LOCATION",
    "LOG_LIMIT",
    "Finished",
    "Sandbox",
    "capped",
    "check_sandbox",
    "clean_variables",
    "own_python",
    "read_finished",
    "run",
    "without_credentials",
]
