"""From the value of ``--autogpt-agent`` to an agent."""

import difflib
import re
from collections.abc import Callable
from functools import partial

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.builtin.preset import BuiltinAgent
from pytest_autogpt.agents.claude import Claude
from pytest_autogpt.agents.codex import Codex
from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.dry import Noop, Oracle
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError

DRY_RUNS = ("oracle", "noop")

_PRESETS: dict[str, Callable[[Config], Agent]] = {
    "claude": lambda config: Claude(),
    "codex": lambda config: Codex(),
    "builtin": partial(BuiltinAgent, team=False),
    "builtin-team": partial(BuiltinAgent, team=True),
    "oracle": lambda config: Oracle(),
    "noop": lambda config: Noop(),
}

_CONFINING_ARGUMENTS = {
    "claude": r"--(tools|allowed-?[tT]ools|settings|setting-sources|add-dir|permission-\w+|mcp-config|plugin-\w+|agents"
    r"|(allow-)?dangerously-[\w-]+|output-format)(=|$)",
    "codex": r"(--(sandbox|add-dir|cd|profile|search|trust|yolo|full-auto|dangerously-[\w-]+)(=|$)|-[sCp])"
    r"|(--config=|-c)?(sandbox_\w+|(default_)?permissions|web_search|approval_policy|projects|mcp_servers)\b",
}


def loosens_confinement(agent: Agent, argument: str) -> bool:
    return isinstance(agent, Claude | Codex) and bool(re.match(_CONFINING_ARGUMENTS[agent.name], argument))


def agent_named(value: str, config: Config) -> Agent:
    if value in _PRESETS:
        return _PRESETS[value](config)
    if "{prompt" in value:
        return CommandAgent(value)
    hint = "".join(f" Did you mean `{name}`?" for name in difflib.get_close_matches(value, _PRESETS, n=1))
    raise AutogptError(
        f"There is no agent `{value}`.{hint} Choose {', '.join(_PRESETS)}, "
        "or give a command with {prompt} or {prompt_file} in an argument."
    )
