"""Running the plugin from the command."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import click
import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.plugin.arguments import command_line


class _Outcome:
    """A plugin that asks the run how it went, since pytest's status does not tell a failed task from a fault."""

    failed = interrupted = False

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and xdist raise subclasses of it to end a run early.
        self.interrupted = excinfo.type is KeyboardInterrupt

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        reporter = config.pluginmanager.get_plugin("autogpt-reporter")
        self.failed = reporter is None or bool(reporter.shortfall)


def run_plugin(root: Path, options: dict[str, object], workers: str | None, extra: Sequence[str]) -> None:
    """Run the plugin in this process, and exit unless the run was done. Tasks may have failed in it."""
    args = command_line(root, options)
    outcome = _Outcome()
    status = pytest.main([*args, *([f"--numprocesses={workers}"] if workers else []), *extra], plugins=[outcome])
    if outcome.interrupted:
        raise click.Abort
    if outcome.failed or status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise click.exceptions.Exit(1)


def run_plugin_quietly(root: Path, options: dict[str, object], *extra: str) -> None:
    """Run the plugin in a process of its own, without its output. Raise its refusal, if it gives one."""
    argv = [sys.executable, "-m", "pytest", *command_line(root, options), *extra]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise AutogptError(done.stderr.strip().removeprefix("ERROR: ") or "\n".join(done.stdout.splitlines()[-15:]))
