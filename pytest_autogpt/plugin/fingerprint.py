"""Noticing that a conftest has changed the set-up, so that trials of the old one are not replayed.

Only the code that could matter counts. Editing a task filter or a results hook costs nothing.
"""

import ast
import inspect
from collections.abc import Collection, Iterator
from types import ModuleType

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.keys import digest

SNAPSHOT_HOOK = "pytest_autogpt_prepare_snapshot"
TASKS_HOOK = "pytest_autogpt_modify_tasks"
SET_UP = (
    SNAPSHOT_HOOK,
    "pytest_autogpt_prompt",
    "autogpt_task",
    "autogpt_snapshot",
    "autogpt_agent",
    "autogpt_attempt",
)


def of_plugins(config: pytest.Config, names: Collection[str]) -> str:
    """Covers the hooks and fixtures of these names, and autouse fixtures that get at the snapshot."""
    sources: list[str] = []
    for plugin in config.pluginmanager.get_plugins():
        module = plugin if isinstance(plugin, ModuleType) else inspect.getmodule(type(plugin))
        is_conftest = str(getattr(module, "__file__", "")).endswith("conftest.py")
        if module and (is_conftest or not set(names).isdisjoint(dir(plugin))):
            sources += _with_helpers(module, names if module is plugin else [type(plugin).__name__])
    return digest(sorted(sources)) if sources else ""


def of_agent(agent: Agent, asked_as: str) -> str:
    """A user's own class also counts by its code, its plain attributes and the name that it was asked for by."""
    module = inspect.getmodule(type(agent))
    if module and module.__name__.partition(".")[0] == "pytest_autogpt":
        return agent.fingerprint()
    state = {name: value for name, value in vars(agent).items() if _is_plain(value)}
    sources = sorted(_with_helpers(module, [type(agent).__name__])) if module else []
    return digest([agent.fingerprint(), asked_as, state, *sources])


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, str | int | float)


def _with_helpers(module: ModuleType, names: Collection[str]) -> Iterator[str]:
    """The top-level statements that define `names`, and those that they refer to, less comments and layout."""
    if module.__name__.partition(".")[0] == "pytest_autogpt":
        return
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError):
        return
    wanted = set(names)
    if "autogpt_snapshot" in wanted:
        functions = (node for node in statements if isinstance(node, ast.FunctionDef))
        wanted |= {node.name for node in functions if "autogpt_snapshot" in (arg.arg for arg in node.args.args)}
    while found := [node for node in statements if _defined_by(node) & wanted]:
        for node in found:
            statements.remove(node)
            wanted |= {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
            yield ast.unparse(node)


def _defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)}
