"""Between pytest's command line and a `RunRequest`, in both directions."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path

import pytest

from pytest_autogpt.core.config import config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.options import PREFIX
from pytest_autogpt.core.repeated import ONE_VALUE, check_repeats
from pytest_autogpt.plugin.isolation import start_folder
from pytest_autogpt.run.request import RunOptions, RunRequest

_TASK_ID = re.compile(r"\b[0-9a-f]{10}\b")


def request_of(config: pytest.Config, given: RunRequest | None) -> RunRequest:
    """Return what a session is asked for. `given` is the launcher's request, which its arguments may add to."""
    values = {field.name: getattr(config.option, f"autogpt_{field.name}") for field in fields(RunOptions)}
    request = given or RunRequest(root=start_folder(config), options=RunOptions())
    return replace(
        request,
        options=RunOptions(**values),
        named_tasks=frozenset(_TASK_ID.findall(" ".join([config.option.keyword, *config.args]))),
        only_plans=request.only_plans or config.option.collectonly,
    )


def arguments_of(request: RunRequest) -> list[str]:
    """Return the arguments of a session for `request`, which reads no ini file.

    The options go on the command line, where a user's hooks can read them, on every worker.
    """
    root = request.root
    arguments = [
        f"--config-file={os.devnull}",
        f"--rootdir={root}",
        f"{PREFIX}repo={root}",
        "--no-header",
        "-rN",
    ]
    for name, value in asdict(request.options).items():
        flag = PREFIX + name.replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif isinstance(value, list | tuple):
            arguments += [f"{flag}={item}" for item in value]
        elif value is not None and value is not False:
            arguments.append(f"{flag}={value}")
    return arguments


def repeated_option_warnings(config: pytest.Config) -> Iterator[str]:
    """Warn of each option that the command line repeats. It may still override one from `addopts`."""
    arguments = config.invocation_params.args
    for name in ONE_VALUE:
        flag = PREFIX + name
        if warning := check_repeats(flag, _values_of(flag, arguments)):
            yield warning


def check_arguments(config: pytest.Config, root: Path) -> None:
    """Refuse what makes sense for a project's own tests, and not for paid trials."""
    if config.args_source == config.ArgsSource.ARGS:
        anchor = config_path(root)
        for argument in config.args:
            if "config.toml::" not in argument and Path(argument).resolve() not in (anchor, *anchor.parents):
                raise AutogptError(
                    f"With --autogpt-agent, pytest runs tasks from history, not {argument}. "
                    "Choose tasks with -k or by node id; --collect-only lists them."
                )
    if getattr(config.option, "dist", None) == "each":
        raise AutogptError("--dist=each would pay for every trial on every worker. Use --autogpt-repeat for repeats.")
    if config.pluginmanager.has_plugin("dsession") and re.search("[\udc80-\udcff]", str(root)):
        raise AutogptError(
            f"This locale cannot spell {root}, so xdist cannot send it to its workers. "
            "Set PYTHONUTF8=1, or use a UTF-8 locale."
        )


def _values_of(flag: str, arguments: Sequence[str]) -> Iterator[str]:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument == flag:
            yield following
        elif argument.startswith(f"{flag}="):
            yield argument.partition("=")[2]
