"""The test runners that a ``test_cmd`` can start."""

from pathlib import Path

from pytest_autogpt.core.config import Bench
from pytest_autogpt.runners.base import TestRunner
from pytest_autogpt.runners.cargo import Cargo
from pytest_autogpt.runners.django import Django
from pytest_autogpt.runners.exit_code import ExitCode
from pytest_autogpt.runners.go import Go
from pytest_autogpt.runners.gradle import Gradle
from pytest_autogpt.runners.jest import Jest
from pytest_autogpt.runners.junit import JUnit
from pytest_autogpt.runners.maven import Maven
from pytest_autogpt.runners.mocha import Mocha
from pytest_autogpt.runners.node_test import NodeTest
from pytest_autogpt.runners.pytest import Pytest
from pytest_autogpt.runners.settings import Merger
from pytest_autogpt.runners.unittest import Unittest
from pytest_autogpt.runners.vitest import Vitest

RUNNERS: list[TestRunner] = [
    Pytest(),
    Vitest(),
    Jest(),
    Go(),
    Cargo(),
    JUnit(),
    Django(),
    Unittest(),
    Mocha(),
    NodeTest(),
    Maven(),
    Gradle(),
    ExitCode(),
]


def runner_for(test_cmd: str) -> TestRunner:
    """Return the first runner that recognises the command. The last takes any."""
    candidates = RUNNERS
    if "{tests}" not in test_cmd:
        candidates = [runner for runner in RUNNERS if not runner.needs_tests_argument]
    return next(runner for runner in candidates if runner.recognises(test_cmd))


def detect_commands(root: Path) -> dict[str, str]:
    """Return ``test_cmd``, ``setup_cmd`` and any ``install_cmd`` for a project's first config."""
    # pytest takes any Python project, so those that ask more of one go first.
    for runner in sorted(RUNNERS, key=lambda runner: not runner.needs_variables):
        if detected := runner.detect(root):
            test_cmd, setup_cmd = detected
            commands = {"test_cmd": test_cmd, "setup_cmd": setup_cmd}
            if runner.install_cmd:
                commands["install_cmd"] = runner.install_cmd
            return commands
    return {"test_cmd": Bench.test_cmd, "setup_cmd": Bench.setup_cmd}


def shared_files() -> dict[str, Merger]:
    """Return those of every runner, since one runner's command may start another."""
    mergers: dict[str, Merger] = {}
    for runner in RUNNERS:
        mergers.update(runner.shared_files)
    return mergers
