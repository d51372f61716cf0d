"""What both formats need to run a task in a container."""

import shlex

from pytest_autogpt.core.records import Verification
from pytest_autogpt.execution.python.requirements import find_requirements
from pytest_autogpt.tasks.context import TaskContext


def python_version(case: TaskContext, found: Verification) -> str:
    return found.environment.python or case.host.current.version.rpartition(".")[0]


def requirements(case: TaskContext, found: Verification) -> list[str]:
    """What was resolved for the task, or else what it declares."""
    return list(found.environment.pins or find_requirements(case.fixed, "", wide=False).lines)


def import_path(case: TaskContext, root: str) -> str:
    return f"export PYTHONPATH={shlex.quote(':'.join(f'{root}/{each}'.rstrip('/') for each in case.roots))}"
