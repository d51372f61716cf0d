"""The test runners that a ``test_cmd`` can start."""

from pathlib import Path

from pytest_autogpt.core.config import Bench
from pytest_autogpt.runners.base import TestRunner
from pytest_autogpt.runners.cargo import Cargo
from pytest_autogpt.runners.exit_code import ExitCode
from pytest_autogpt.runners.go import Go
from pytest_autogpt.runners.jest import Jest
from pytest_autogpt.runners.junit import JUnit
from pytest_autogpt.runners.pytest import Pytest
from pytest_autogpt.runners.settings import Merger
from pytest_autogpt.runners.vitest import Vitest

RUNNERS: list[TestRunner] = [
    Pytest(),
    Vitest(),
    Jest(),
    Go(),
    Cargo(),
    JUnit(),
    ExitCode(),
]


def runner_for(test_cmd: str) -> TestRunner:
    """Return the first runner that recognises the command. The last takes any."""
    return next(each for each in RUNNERS if each.recognises(test_cmd))


def detect_commands(root: Path) -> tuple[str, str]:
    """Return ``test_cmd`` and ``setup_cmd`` for a project's first config."""
    return next(filter(None, (each.detect(root) for each in RUNNERS)), (Bench.test_cmd, Bench.setup_cmd))


def shared_files() -> dict[str, Merger]:
    """Return those of every runner, since one runner's command may start another."""
    return {name: merger for each in RUNNERS for name, merger in each.shared_files.items()}
