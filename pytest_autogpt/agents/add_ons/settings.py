"""The settings files that declare add-ons: reading them, naming their entries, and editing them entry by entry."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import json5
import tomli
import tomlkit

from pytest_autogpt.core.trees import File, table_of
from pytest_autogpt.core.work import AddOnKind

Settings = dict[str, Any]
"""A file's content. It may be shared, so it is never changed in place."""

CLAUDE_SETTINGS = ".claude/settings.json"

_TABLES: dict[str, dict[str, AddOnKind]] = {
    r"\.claude/settings\.json": {"hooks": "hook", "enabledPlugins": "plugin", "permissions": "permissions"},
    r"\.mcp\.json|\.(github|cursor)/mcp\.json": {"mcpServers": "server"},
    r"\.github/hooks/[^/]+\.json|\.(codex|cursor)/hooks\.json": {"hooks": "hook"},
    r"\.github/copilot/settings\.json": {"hooks": "hook", "enabledPlugins": "plugin"},
    r"\.gemini/settings\.json": {"hooks": "hook", "mcpServers": "server"},
    r"\.codex/config\.toml": {"hooks": "hook", "mcp_servers": "server"},
    r"\.codex/agents/[^/]+\.toml": {},
    r"(\.opencode/)?opencode\.jsonc?": {"mcp": "server", "agent": "sub-agent", "permission": "permissions"},
}
"""For each file, the tables that hold add-ons. Agents load only those of the top folder."""
_ANY = re.compile("|".join(_TABLES))
_MAY_HAVE_COMMENTS = re.compile(r"opencode|\.gemini|/copilot/")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One add-on of a settings file."""

    title: str
    """What follows the # in its name."""
    kind: AddOnKind
    table: str
    key: str | None
    """None if it is the whole table."""
    value: Any


def is_settings(path: str) -> bool:
    return bool(_ANY.fullmatch(path))


def parse(path: str, file: File) -> Settings:
    """Raise ValueError unless it holds a table, in the syntax that its agent reads."""
    return _parse(path, file.text)


@lru_cache(maxsize=256)
def _parse(path: str, text: str) -> Settings:
    if path.endswith(".toml"):
        return tomli.loads(text)
    if _MAY_HAVE_COMMENTS.search(path):
        settings = json5.loads(text)
    else:
        settings = json.loads(text)
    if not isinstance(settings, dict):
        raise ValueError("it holds no object")
    return settings


def read(path: str, file: File | None) -> Settings:
    """A file that is absent or broken sets nothing."""
    if not file:
        return {}
    try:
        return parse(path, file)
    except (ValueError, RecursionError):
        return {}


def rewritten(path: str, file: File, settings: Settings) -> File:
    """Return a file with these settings. If it has them already, it stays as it was written."""
    if settings == read(path, file):
        return file
    if path.endswith(".toml"):
        return replace(file, data=tomlkit.dumps(settings).encode())
    return replace(file, data=f"{json.dumps(settings, indent=2)}\n".encode())


def list_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _tables_in(path: str) -> dict[str, AddOnKind]:
    for pattern, tables in _TABLES.items():
        if re.fullmatch(pattern, path):
            return tables
    return {}


def entries_of(path: str, settings: Settings) -> Iterator[Entry]:
    for table, kind in _tables_in(path).items():
        if kind == "permissions":
            if table in settings:
                yield Entry(title=table, kind=kind, table=table, key=None, value=settings[table])
            continue
        for key, value in table_of(settings.get(table)).items():
            title = key if path.endswith("mcp.json") else f"{table}.{key}"
            yield Entry(title=title, kind=kind, table=table, key=key, value=value)


def names_a_server(name: str) -> bool:
    """Return whether a part is one MCP server, or several."""
    path, _, title = name.partition("#")
    return is_settings(path) and (path.endswith("mcp.json") or title.startswith("mcp"))


def titles_in(path: str, file: File) -> set[str]:
    """Return all that may follow a # after this file's name: each entry, and each table of them."""
    return {title for entry in entries_of(path, read(path, file)) for title in (entry.title, entry.table)}


def without_entries(path: str, file: File, titles: Collection[str]) -> File:
    settings = dict(read(path, file))
    for entry in list(entries_of(path, settings)):
        if entry.table in titles:
            settings.pop(entry.table, None)
        elif entry.key is not None and entry.title in titles:
            settings[entry.table] = {key: value for key, value in settings[entry.table].items() if key != entry.key}
    return rewritten(path, file, settings)


def added_to(path: str, base: File, top: File) -> File:
    """Return `top` with the add-ons of `base`. If it brings add-ons, the other settings of `base` stay too."""
    try:
        settings = dict(parse(path, top))
    except (ValueError, RecursionError):
        return top
    old = read(path, base)
    if any(entry.kind != "permissions" for entry in entries_of(path, settings)):
        settings = old | settings
    for entry in entries_of(path, old):
        if entry.key is None:
            settings.setdefault(entry.table, entry.value)
        else:
            settings[entry.table] = {entry.key: entry.value} | table_of(settings.get(entry.table))
    if marketplaces := table_of(old.get("extraKnownMarketplaces")):
        settings["extraKnownMarketplaces"] = marketplaces | table_of(settings.get("extraKnownMarketplaces"))
    return rewritten(path, top, settings)


def missing_keys(settings: Settings, kept: Settings) -> list[str]:
    """Name what `kept` lacks: a key, or a key of a table."""
    missing = []
    for key, value in settings.items():
        if key not in kept:
            missing.append(key)
        else:
            missing += [f"{key}.{inner}" for inner in table_of(value) if inner not in table_of(kept[key])]
    return missing


def meaning_of(path: str, file: File) -> str:
    """Return text that is the same for two files that set the same, and empty if they set nothing."""
    settings = _without_empty({key: value for key, value in read(path, file).items() if key != "$schema"})
    if not settings:
        return ""
    return json.dumps(settings, sort_keys=True, default=str)


def _without_empty(table: Mapping[str, Any]) -> Settings:
    kept = {}
    for key, value in table.items():
        if isinstance(value, dict):
            value = _without_empty(value)
        if value not in ({}, []):
            kept[key] = value
    return kept
