"""The agents that are known by name, and the way from a value of ``--autogpt-agent`` to an agent."""

import difflib
from collections.abc import Callable

from pytest_autogpt.agents.base import Agent, Preset
from pytest_autogpt.agents.builtin.preset import BuiltinAgent, BuiltinTeam
from pytest_autogpt.agents.claude import Claude
from pytest_autogpt.agents.claude.shell import ClaudeShell
from pytest_autogpt.agents.codex import Codex
from pytest_autogpt.agents.command import CommandAgent
from pytest_autogpt.agents.copilot import Copilot
from pytest_autogpt.agents.dry import Noop, Oracle
from pytest_autogpt.agents.gemini import Gemini
from pytest_autogpt.agents.opencode import Opencode
from pytest_autogpt.agents.sealed import CliPreset
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError

PRESETS: list[type[Preset]] = [
    Claude,
    ClaudeShell,
    Codex,
    Gemini,
    Copilot,
    Opencode,
    BuiltinAgent,
    BuiltinTeam,
    Oracle,
    Noop,
]

AgentFinder = Callable[[str, Config], Agent]
"""`agent_named`, or one that asks the user's hooks first."""

DRY_RUNS = tuple(preset.name for preset in PRESETS if preset.declared_capabilities.is_dry_run)


def agent_named(value: str, config: Config) -> Agent:
    presets = {preset.name: preset for preset in PRESETS}
    if value in presets:
        return presets[value].from_config(config)
    if "{prompt" in value:
        return CommandAgent(value)
    hint = ""
    if similar := difflib.get_close_matches(value, presets, n=1):
        hint = f" Did you mean `{similar[0]}`?"
    raise AutogptError(
        f"There is no agent `{value}`.{hint} Choose {', '.join(presets)}, "
        "or give a command with {prompt} or {prompt_file} in an argument."
    )


def installed_agent() -> str | None:
    """Return the first preset that is installed and has a shell, as the agents that people really use do."""
    for preset in PRESETS:
        if issubclass(preset, CliPreset) and preset.has_working_shell():
            return preset.name
    return None


def is_dry_run(variant: str) -> bool:
    """Return whether a variant has a dry run's default name. Reports leave those out."""
    return variant.partition("+")[0] in DRY_RUNS
