"""The pytest entry point. It loads in every pytest run, so the rest is imported only once it is switched on."""

from collections.abc import Generator

import pytest

from pytest_autogpt.plugin import hookspecs, options


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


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
    if hasattr(config, "workerinput"):
        from pytest_autogpt.plugin.remote import start_worker

        start_worker(config)
    else:
        from pytest_autogpt.plugin.controller import Controller

        config.pluginmanager.register(Controller(config), "autogpt-controller")
