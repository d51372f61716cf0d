"""A valid task, with what both formats need to run it in a container."""

import shlex
from dataclasses import dataclass

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.runners.pytest import Pytest
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runtime.python.interpreter import current_interpreter
from pytest_autogpt.runtime.python.requirements import find_requirements
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.registry import load_sources


@dataclass(frozen=True, kw_only=True)
class ExportedTask:
    context: TaskContext
    verification: Verification
    project: str
    version: str
    """The release that preceded it, for builds that take their version from a tag."""
    python: str
    setup_cmd: str

    def requirements(self) -> list[str]:
        """Return what was resolved for the task, or else what it declares."""
        return list(self.verification.environment.pins or find_requirements(self.context.fixed, "", wide=False).lines)

    def import_path(self, root: str) -> str:
        """Return the shell line that makes the code at `root` importable."""
        return f"export PYTHONPATH={shlex.quote(':'.join(f'{root}/{each}'.rstrip('/') for each in self.context.roots))}"


def check_exportable(test_cmd: str) -> None:
    if not isinstance(runner_for(test_cmd), Pytest):
        raise AutogptError("Exports run their tests with pytest, and test_cmd does not.")


def exported(git: Git, config: Config, task: Task, verification: Verification) -> ExportedTask:
    return ExportedTask(
        context=TaskContext(task, load_sources(git, task), config.bench),
        verification=verification,
        project=git.path.name,
        version=last_release(git, task),
        python=verification.environment.python or current_interpreter(git.path).version.rpartition(".")[0],
        setup_cmd="\n".join(filter(None, [config.bench.install_cmd, config.bench.setup_cmd])),
    )
