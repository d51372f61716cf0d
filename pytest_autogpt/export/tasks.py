"""A valid task, with what both formats need to run it in a container."""

import json
import re
import shlex
import string
import urllib.parse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task, Verification
from pytest_autogpt.runners.pytest import Pytest
from pytest_autogpt.runners.registry import runner_for
from pytest_autogpt.runtime.interpreter import current_interpreter
from pytest_autogpt.runtime.python.requirements import find_requirements
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.registry import load_sources

VERIFIER_FILE = Path(__file__).with_name("verifier.py")

_SKIPPED_SUBTESTS = re.compile(r" \(\d+ subtests skipped\)$")
_KEPT_IN_NAMES = string.punctuation.replace("%", "")


class NotExportableError(AutogptError):
    """A format cannot hold a task or a patch. The message gives the reason."""


@dataclass(frozen=True, kw_only=True)
class Export:
    written: dict[Path, int]
    """The number of tasks in each file or folder that was written."""
    left_out: dict[str, str]
    """The reason for each thing that was left out, by its name."""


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
        if pins := self.verification.environment.pins:
            return list(pins)
        return list(find_requirements(self.context.fixed, "", wide=False).lines)

    def python_path(self, root: str) -> str:
        """Return the shell word for the folders from which the code at `root` is imported."""
        folders = [f"{root}/{folder}".rstrip("/") for folder in self.context.roots]
        return shlex.quote(":".join(folders))

    def setup_line(self) -> str:
        if not self.setup_cmd:
            return ""
        return f"sh -c {shlex.quote(self.setup_cmd)}"

    def test_line(self) -> str:
        """Return the shell line that runs the task's tests as they were run to verify it."""
        files = shlex.join(self.context.task.test_files)
        command = self.context.settings.test_cmd.replace("{tests}", files)
        return f"sh -c {shlex.quote(command)}"

    def check_targets(self) -> None:
        """Refuse a task that an empty patch would solve, since none of its targets can be named."""
        if not exported_names(self.verification.fail_to_pass):
            raise NotExportableError("the id of each target test holds a temporary path")

    def required_tests(self, root: str) -> str:
        """Return the JSON that tells the verifier which tests must pass for the code at `root`."""
        names = exported_names([*self.verification.fail_to_pass, *self.verification.pass_to_pass])
        tests = {name: test.replace("<snapshot>", root) for name, test in names.items()}
        return json.dumps({"tests": tests, "cases": self.verification.case_counts})


def exported_names(tests: Iterable[str]) -> dict[str, str]:
    """Return the tests that can be recognised elsewhere, each by a name of its own without a space."""
    names = {}
    for test in tests:
        if "<workspace>" not in test:
            plain_id = _SKIPPED_SUBTESTS.sub("", test)
            names[urllib.parse.quote(plain_id, safe=_KEPT_IN_NAMES, errors="surrogatepass")] = test
    return names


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
