"""The pytest entry point. It loads in every pytest run, so the rest is imported only once it is switched on."""

import argparse
import contextlib
import sys
from collections.abc import Generator, Iterator

import pytest

from pytest_autogpt.core.options import OPTIONS, PREFIX
from pytest_autogpt.plugin import hookspecs


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("autogpt", "benchmarking a coding agent on git history (on with --autogpt-agent)")
    for name, settings in OPTIONS.items():
        group.addoption(PREFIX + name, **settings)
    # Private: the repository of a run that is started from elsewhere.
    group.addoption(f"{PREFIX}repo", help=argparse.SUPPRESS)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None]:
    if early_config.known_args_namespace.autogpt_agent is not None:
        from pytest_autogpt.plugin.isolation import set_project_aside

        set_project_aside(early_config, args)
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.option.autogpt_agent is None:
        return
    with _without_rewriting(config):
        from pytest_autogpt.core.serialization import making_many_records

        with making_many_records():
            from pytest_autogpt.plugin.controller import Controller
            from pytest_autogpt.plugin.xdist_worker import start_worker

    if hasattr(config, "workerinput"):
        start_worker(config)
    else:
        Controller(config).install()


@contextlib.contextmanager
def _without_rewriting(config: pytest.Config) -> Iterator[None]:
    """pytest would compile each of our modules anew to rewrite its assertions, which takes seconds."""
    rewriter: object = config.pluginmanager.rewrite_hook
    removed = [finder for finder in sys.meta_path if finder is rewriter]
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not rewriter]
    try:
        yield
    finally:
        sys.meta_path[:0] = removed
