"""Running the plugin from the command."""

import subprocess
import sys
import tempfile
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
    if not is_run_done(root, options, workers, extra):
        raise click.exceptions.Exit(1)


def is_run_done(
    root: Path, options: dict[str, object], workers: str | None, extra: Sequence[str], *plugins: object
) -> bool:
    """Run the plugin in this process, and return whether it did what was asked."""
    args, outcome = [*command_line(root, options), *([f"--numprocesses={workers}"] if workers else [])], _Outcome()
    status = pytest.main([*args, *extra], plugins=[outcome, *plugins])
    if outcome.interrupted:
        raise click.Abort
    return not outcome.failed and status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


def run_plugin_quietly(root: Path, options: dict[str, object], *extra: str) -> None:
    """Run the plugin in a process of its own, and show only its progress. Raise its refusal, if it gives one."""
    argv = [sys.executable, "-m", "pytest", *command_line(root, options), *extra]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace"
        ) as run:
            complaint = ""
            for line in run.stderr or ():
                if line.startswith("autogpt: "):
                    print(line, end="", file=sys.stderr)
                elif line.strip():
                    complaint += line
        if run.returncode:
            output.seek(0)
            raise AutogptError(complaint.strip().removeprefix("ERROR: ") or "".join(output.readlines()[-15:]).rstrip())
