"""The keys that earlier releases gave to today's set-up.

Some cannot be converted, only recognised: those in a skill history, which is never edited, and those that were made
from a user's code.
"""

import inspect
import re
from collections.abc import Collection
from dataclasses import dataclass

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.builtin.preset import BuiltinAgent
from pytest_autogpt.agents.files.choice import AgentFiles, content_key, is_named
from pytest_autogpt.agents.files.discovery import DiscoveredFiles, files_of_add_ons
from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.tags import Tag, settings_of
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.store import fingerprint
from pytest_autogpt.store.migrations import defaults

KNOWN_TO_FORMAT_1 = re.compile(r"(^|/)((CLAUDE(\.local)?|AGENTS(\.override)?)\.md$|\.(claude|agents|codex)(/|$))")
"""The agent files of format 1, which knew fewer agents, and no imports."""
KNOWN_TO_FORMAT_2 = re.compile(
    KNOWN_TO_FORMAT_1.pattern + r"|(^|/)((GEMINI\.md|\.cursorrules|opencode\.jsonc?|\.github/copilot-instructions\.md)$"
    r"|\.(cursor|gemini|opencode|github/(instructions|skills|prompts|agents|chatmodes))(/|$))"
)


@dataclass(frozen=True, kw_only=True)
class EarlierKeys:
    """An agent's set-up as each earlier format would have recorded it."""

    format_1: dict[str, object]
    format_2: dict[str, object]

    @classmethod
    def of(
        cls, config: Config, agent: Agent, plugins: Collection[object], *, title_only: bool, tasks_edited: bool
    ) -> "EarlierKeys":
        bench = config.bench
        settings = settings_of(bench, Tag.ATTEMPT) | settings_of(bench, Tag.VERDICT) | {"prompts": bench.prompts}
        common = defaults.changed(settings, defaults.ATTEMPT | {"prompts": defaults.PROMPTS})
        common |= _given(title_only=title_only)

        format_2 = common | _given(
            agent=_builtin_key(agent, config) or fingerprint.of_agent(agent, bench.agent),
            hooks=fingerprint.of_plugins(plugins, fingerprint.SET_UP),
        )
        if fingerprint.may_use_test_cmd(agent):
            format_2 |= defaults.changed(settings, {"test_cmd": defaults.TEST_CMD})

        # A config that sets no limit for the suite had the earlier default, and not today's.
        verdict_defaults = defaults.VERDICT | {"regression_seconds": Config().bench.regression_seconds}
        format_1 = common | defaults.changed(settings, verdict_defaults)
        format_1 |= _given(
            agent=_builtin_key(agent, config) or _agent_key_in_format_1(agent, bench.agent),
            hooks=fingerprint.of_plugins(plugins, fingerprint.SET_UP, follow_imports=False),
            task_edits=tasks_edited and fingerprint.of_plugins(plugins, [fingerprint.TASKS_HOOK], follow_imports=False),
        )
        return cls(format_1=format_1, format_2=format_2)

    @property
    def agent_keys(self) -> tuple[object, ...]:
        return self.format_1["agent"], self.format_2["agent"]

    def forms(self) -> list[dict[str, object]]:
        return [*_with_and_without_prompts(self.format_2), *_with_and_without_prompts(self.format_1)]

    def digests(self, *files: Tree) -> list[str]:
        """Return the keys for the set-up together with sets of agent files."""
        known_files = [_known_files(tree) for tree in files]
        return [
            *(digest([set_up, *map(known_to_format_2, files)]) for set_up in _with_and_without_prompts(self.format_2)),
            *(digest([set_up, *known_files]) for set_up in _with_and_without_prompts(self.format_1)),
        ]


def file_keys(files: AgentFiles) -> tuple[str, ...]:
    """Return every key that may be stored for the content of these agent files."""
    in_format_2 = known_to_format_2(files.given({}))
    in_format_1 = chosen_in_format_1(files, files.current) | files.overlay
    return files.fingerprint(), content_key(in_format_2), content_key(in_format_1)


def known_to_format_2(files: Tree) -> Tree:
    """Return the agent files less the settings and scripts of add-ons that it took for the project's own."""
    scripts = files_of_add_ons(files, {})
    return {
        path: file
        for path, file in files.items()
        if KNOWN_TO_FORMAT_2.search(path) or not (is_agent_file(path) or path in scripts)
    }


def chosen_in_format_1(files: AgentFiles, discovered: DiscoveredFiles) -> Tree:
    known = _known_files(discovered.files | discovered.samples)
    return {path: file for path, file in known.items() if not any(is_named(name, path) for name in files.without)}


def _with_and_without_prompts(set_up: dict[str, object]) -> list[dict[str, object]]:
    """The earlier default of `prompts` counts too, so that an upgrade neither abandons an attempt nor learns again.

    Replay still tells which of their trials had today's prompts.
    """
    return [set_up, {key: value for key, value in set_up.items() if key != "prompts"}]


def _known_files(files: Tree) -> Tree:
    return {path: file for path, file in files.items() if KNOWN_TO_FORMAT_1.search(path)}


def _builtin_key(agent: Agent, config: Config) -> str:
    if not isinstance(agent, BuiltinAgent):
        return ""
    if limits := defaults.changed(settings_of(config.builtin, Tag.ATTEMPT), defaults.BUILTIN):
        return f"{agent.name}:{digest(limits)}"
    return agent.name


def _agent_key_in_format_1(agent: Agent, asked_as: str) -> str:
    if not fingerprint.is_users(agent):
        return agent.fingerprint()
    code = fingerprint.Code(follow_imports=False)
    if module := inspect.getmodule(type(agent)):
        code.add(module, [type(agent).__name__])
    return digest([agent.fingerprint(), asked_as, fingerprint.plain_attributes(agent), *sorted(code.sources)])


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}
