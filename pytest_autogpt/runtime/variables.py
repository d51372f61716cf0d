"""The environment variables that commands' own are made from."""

import os
from collections.abc import Mapping
from typing import Any

from pytest_autogpt.core.git import GIT_LOCATION

_OUTER_PREFIXES = ("PYTEST_", "COV_CORE_", "COVERAGE_PROCESS_", "AUTOGPT_")
_OUTER_NAMES = GIT_LOCATION | {
    "_",
    "CARGO_TARGET_DIR",
    "OLDPWD",
    "PIP_PREFIX",
    "PIP_TARGET",
    "PIP_USER",
    "PYTHONHOME",
    "PYTHONOPTIMIZE",
    "PYTHONPATH",
    "PYTHONSTARTUP",
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_WORKING_DIR",
    "VIRTUAL_ENV",
    "VIRTUAL_ENV_PROMPT",
}


def clean_variables() -> dict[str, str]:
    """Return this process's variables, except those of the outer pytest run."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _OUTER_NAMES and not name.startswith(_OUTER_PREFIXES)
    }


class SnapshotVariables(dict[str, str]):
    """They start as the user's. One that is then assigned was meant for the snapshot, even if its value is the same."""

    def __init__(self, inherited: Mapping[str, str]) -> None:
        super().__init__(inherited)
        self.assigned: set[str] = set()

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name, value)
        self.assigned.add(name)

    def update(self, *others: Any, **named: str) -> None:
        for name, value in dict(*others, **named).items():
            self[name] = value
