"""How a command has its request carried out: in a pytest session, or with only the user's hooks loaded."""

import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import pytest

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.plugin.controller import Launch
from pytest_autogpt.plugin.hooks import PytestHooks
from pytest_autogpt.plugin.options import arguments_of
from pytest_autogpt.reports.progress import StartProgress
from pytest_autogpt.run.engine import open_project
from pytest_autogpt.run.events import Events
from pytest_autogpt.run.planning import Planned, plan_run
from pytest_autogpt.run.request import RunRequest
from pytest_autogpt.run.result import RunResult

T = TypeVar("T")

_UNATTENDED = ("--capture=no", "--maxfail=0", "-p", "no:randomly", "-p", "no:cacheprovider")
"""The arguments of a session whose output is not shown, and whose items must run in order."""


@dataclass(frozen=True)
class Launched:
    result: RunResult | None
    """None if pytest ended before the run began. It has then said why."""
    is_done: bool
    """Whether the run did what was asked. Tasks may have failed in it."""


def launch(request: RunRequest, workers: str | None = None, pytest_args: Sequence[str] = ()) -> Launched:
    """Run a request in a session, with pytest's usual output. Raise the reason if it is refused."""
    plugin = Launch(request, is_shown=True)
    status = _run_session(plugin, workers, pytest_args)
    is_done = plugin.result is not None and not plugin.fell_short
    return Launched(plugin.result, is_done and status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED))


def launch_quietly(request: RunRequest, workers: str | None = None) -> RunResult:
    """Run a request in a session whose output is shown only if pytest itself fails."""
    plugin = Launch(request, is_shown=False)
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
        status = _run_session(plugin, workers, _UNATTENDED)
    if plugin.result is None or status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR):
        raise _failure(output.getvalue())
    if request.work != "trial" and plugin.result.budget.stopped:
        raise AutogptError(plugin.result.budget.stopped)
    return plugin.result


def collect(request: RunRequest, pytest_args: Sequence[str]) -> RunResult:
    """Return which of a request's trials pytest would select, and which are stored. Nothing is run."""
    plugin = Launch(request, is_shown=False)
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
        status = _run_session(plugin, None, [*pytest_args, "--collect-only", "-p", "no:cacheprovider"])
    if plugin.result is None or status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise _failure(output.getvalue())
    return plugin.result


def with_hooks(request: RunRequest, action: Callable[[PytestHooks], T]) -> T:
    """Return `action` of the user's hooks. They are loaded as for `request`, and no session is started."""
    plugin = _WithoutSession(action)
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
        pytest.main([*arguments_of(_switched_on(request)), *_UNATTENDED], plugins=[plugin])
    if not plugin.results:
        raise _failure(output.getvalue())
    return plugin.results[0]


def plan_only(request: RunRequest) -> Planned:
    """Return what a run of `request` would do, with the user's hooks applied."""
    request = _switched_on(request)

    def plan(hooks: PytestHooks) -> Planned:
        with open_project(request) as project:
            return plan_run(request, hooks, project.git, project.store, Events([*request.listeners, StartProgress()]))

    return with_hooks(request, plan)


class _WithoutSession(Generic[T]):
    def __init__(self, action: Callable[[PytestHooks], T]) -> None:
        self._action = action
        self.results: list[T] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int:
        # pytest has no public way to configure its plugins without a session. Its own --markers does just this.
        config._do_configure()
        self.results.append(self._action(PytestHooks(config)))
        return 0


def _run_session(plugin: Launch, workers: str | None, pytest_args: Sequence[str]) -> int:
    arguments = arguments_of(_switched_on(plugin.request))
    if workers:
        arguments.append(f"--numprocesses={workers}")
    status = pytest.main([*arguments, *pytest_args], plugins=[plugin])
    if plugin.was_interrupted:
        raise KeyboardInterrupt
    if plugin.refusal:
        raise plugin.refusal
    return status


def _switched_on(request: RunRequest) -> RunRequest:
    """An agent switches the plugin on, so work that needs none names one that does nothing."""
    if request.options.agent is not None:
        return request
    return replace(request, options=replace(request.options, agent="noop"))


def _failure(output: str) -> AutogptError:
    return AutogptError("\n".join(["pytest failed:", *output.splitlines()[-30:]]))
