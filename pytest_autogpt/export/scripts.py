"""What both formats need to run a task in a container."""

import shlex

from pytest_autogpt.environments.requirements import find_requirements
from pytest_autogpt.model import Verification
from pytest_autogpt.trial import Case


def python_version(case: Case, found: Verification) -> str:
    return found.environment.python or case.host.current.version.rpartition(".")[0]


def requirements(case: Case, found: Verification) -> list[str]:
    """What was resolved for the task, or else what it declares."""
    return list(found.environment.pins or find_requirements(case.fixed, "", wide=False).lines)


def import_path(case: Case, root: str) -> str:
    return f"export PYTHONPATH={shlex.quote(':'.join(f'{root}/{each}'.rstrip('/') for each in case.roots))}"
