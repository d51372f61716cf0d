"""Finding the add-ons that a project's files declare, for whichever agent."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from pytest_autogpt.agents.add_ons import entries, plugins, settings
from pytest_autogpt.agents.add_ons.records import AddOn, Hook, Server
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS, Entry, Settings, list_of
from pytest_autogpt.core.front_matter import front_matter_of
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import File, Files, follow, table_of

_SUB_AGENT = re.compile(r"\.(claude|gemini|github|opencode)/agents?/.*\.md|\.codex/agents/[^/]+\.toml")
_COMMAND = re.compile(r"\.claude/commands/(.*)\.md")
_RULES = re.compile(r"\.codex/rules/[^/]+\.rules")
_PLUGIN_AMONG_SKILLS = re.compile(rf"(\.claude/skills/([^/]+))/{re.escape(plugins.MANIFEST)}")
_OPENCODE_PLUGIN = re.compile(r"\.opencode/(plugin|tool)s?/[^/]+\.[jt]s")
_OWN_FILE = re.compile(
    "|".join(kind.pattern for kind in (_SUB_AGENT, _COMMAND, _RULES, _PLUGIN_AMONG_SKILLS, _OPENCODE_PLUGIN))
)


def may_declare_add_ons(path: str) -> bool:
    return path.startswith((".", "opencode.")) and bool(_OWN_FILE.fullmatch(path) or settings.is_settings(path))


def add_ons_in(files: Files) -> list[AddOn]:
    add_ons: list[AddOn] = []
    for path in sorted(filter(may_declare_add_ons, files)):
        file = files.get(follow(files, path) or "")
        if file and _OWN_FILE.fullmatch(path):
            add_ons += _in_own_file(path, file, files)
        elif file:
            add_ons += _in_settings(path, file, files)
    return add_ons


def _in_settings(path: str, file: File, files: Files) -> Iterator[AddOn]:
    try:
        chosen = settings.parse(path, file)
    except (ValueError, RecursionError) as error:
        if file.text.strip():
            why = f"it cannot be read ({one_line(str(error), 100)}). Correct it"
            yield AddOn(name=path, kind="settings", path=path, text=file.text, not_applied=why)
        return
    for entry in settings.entries_of(path, chosen):
        if add_on := _of_entry(path, entry, chosen, files):
            yield add_on
    if "opencode" in path:
        yield from _plugins_from_npm(path, chosen)


def _plugins_from_npm(path: str, chosen: Settings) -> Iterator[AddOn]:
    why = "a trial installs no plugin of opencode's from npm. Put its code in .opencode/plugins"
    for plugin in map(str, list_of(chosen.get("plugin"))):
        if not plugin.startswith((".", "file:")):
            yield AddOn(name=f"{path}#plugin.{plugin}", kind="plugin", path=path, text=plugin, not_applied=why)


def _of_entry(path: str, entry: Entry, chosen: Settings, files: Files) -> AddOn | None:
    """Return None for an entry that is switched off, or that does nothing in a trial."""
    text = json.dumps(entry.value, indent=2, default=str)
    add_on = AddOn(name=f"{path}#{entry.title}", kind=entry.kind, path=path, text=text)
    key = entry.key or ""
    if entry.kind == "hook":
        hooks = entries.hooks_of(key, entry.value)
        if hooks and not _are_hooks_switched_off(chosen):
            return replace(add_on, hooks=hooks)
    elif entry.kind == "server":
        if entries.is_enabled(entry.value) and key not in _servers_switched_off(path, chosen, files):
            return replace(add_on, servers=(entries.server_of(key, entry.value),))
    elif entry.kind == "plugin":
        if key in plugins.enabled_in(chosen):
            return plugins.enabled_plugin(key, path, files)
    elif entry.kind == "sub-agent":
        if description := str(table_of(entry.value).get("description", "")):
            return replace(add_on, alias=key, descriptions=description)
    # A trial allows whatever is not denied, so permissions count only if they deny something.
    elif '"deny"' in text and table_of(entry.value).get("deny") != []:
        return add_on
    return None


def _are_hooks_switched_off(chosen: Settings) -> bool:
    if chosen.get("disableAllHooks"):
        return True
    return table_of(chosen.get("hooksConfig")).get("enabled") is False


def _servers_switched_off(path: str, chosen: Settings, files: Files) -> list[str]:
    if path == ".mcp.json":
        claude_settings = settings.read(CLAUDE_SETTINGS, files.get(CLAUDE_SETTINGS))
        return list_of(claude_settings.get("disabledMcpjsonServers"))
    return list_of(table_of(chosen.get("mcp")).get("excluded"))


def _in_own_file(path: str, file: File, files: Files) -> Iterator[AddOn]:
    if plugin := _PLUGIN_AMONG_SKILLS.fullmatch(path):
        yield plugins.plugin_in(plugin[1], plugin[1], path, files, {"name": plugin[2]})
    elif _OPENCODE_PLUGIN.fullmatch(path):
        yield AddOn(name=path, kind="plugin", path=path, text=file.text)
    elif _RULES.fullmatch(path):
        yield AddOn(name=path, kind="permissions", path=path, text=file.text)
    elif command := _COMMAND.fullmatch(path):
        fields = front_matter_of(file.text)
        if fields.get("disable-model-invocation") == "true":
            return
        description = fields.get("description", file.text.strip().partition("\n")[0])
        alias = command[1].replace("/", ":")
        yield AddOn(name=path, kind="command", path=path, text=file.text, alias=alias, descriptions=str(description))
    elif sub_agent := _sub_agent(path, file):
        yield sub_agent


def _sub_agent(path: str, file: File) -> AddOn | None:
    """A file with no description, such as a README, is no sub-agent."""
    if path.endswith(".toml"):
        fields = settings.read(path, file)
    else:
        fields = front_matter_of(file.text)
    if "description" not in fields or (path.startswith(".claude/") and "name" not in fields):
        return None
    servers: dict[str, Server] = {}
    # Claude Code's may bring servers of their own.
    for table in map(table_of, list_of(fields.get("mcpServers"))):
        servers |= {name: entries.server_of(name, table_of(server)) for name, server in table.items()}
    hooks: list[Hook] = []
    for event, groups in table_of(fields.get("hooks")).items():
        hooks += entries.hooks_of(event, groups)
    return AddOn(
        name=path,
        kind="sub-agent",
        path=path,
        text=file.text,
        alias=str(fields.get("name", posixpath.basename(path).partition(".")[0])),
        descriptions=str(fields["description"]),
        hooks=tuple(hooks),
        servers=tuple(servers.values()),
    )
