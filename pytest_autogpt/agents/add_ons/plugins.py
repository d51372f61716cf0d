"""Claude Code's plugins: where an enabled one lies, and what it holds."""

import json
import posixpath
import re
from collections.abc import Iterator

from pytest_autogpt.agents.add_ons import entries, settings
from pytest_autogpt.agents.add_ons.records import AddOn, Hook, Server
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS, Settings, list_of
from pytest_autogpt.core.front_matter import front_matter_of
from pytest_autogpt.core.trees import Files, dig, follow, table_of

INSTALLED = ".claude/plugins"
"""Where a snapshot has the user's installed copy of each plugin that the project enables and does not hold."""
MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"

_COMPONENT = re.compile(r"(\.claude-plugin|skills|commands|agents|hooks|output-styles)/|\.(mcp|lsp)\.json$")
_OF_THE_MARKETPLACE = ("source", "strict", "category", "tags")
_DESCRIBED = re.compile(r"skills/[^/]+/SKILL\.md|(commands|agents)/.*\.md")


def enabled_in(chosen: Settings) -> list[str]:
    """Return the ids of the plugins that settings enable, less Claude Code's own."""
    ids = [name for name, is_on in table_of(chosen.get("enabledPlugins")).items() if is_on]
    return [name for name in ids if not name.endswith(("@builtin", "@skills-dir"))]


def enabled_plugin(plugin_id: str, path: str, files: Files) -> AddOn:
    """Return a plugin that the settings at `path` enable."""
    name, _, marketplace = plugin_id.partition("@")
    folder, entry = _in_marketplace(name, _listing_of(marketplace, files), files)
    if folder is not None and not _files_in(folder, files):
        folder = None
    if folder is None and any(other.startswith(f"{INSTALLED}/{plugin_id}/") for other in files):
        folder = f"{INSTALLED}/{plugin_id}"
    return plugin_in(folder, f"{path}#enabledPlugins.{plugin_id}", path, files, entry)


def plugin_in(folder: str | None, name: str, path: str, files: Files, entry: Settings) -> AddOn:
    """`entry` stands in for a manifest that the plugin lacks."""
    if folder is None:
        return AddOn(name=name, kind="plugin", path=path, text=name, alias=entry["name"])
    manifest_path = posixpath.join(folder, MANIFEST)
    if manifest_path in files:
        manifest = _settings_at(manifest_path, files)
        manifest_to_write = ""
    else:
        manifest = entry
        manifest_to_write = json.dumps(entry)
    alias = str(manifest.get("name", entry["name"]))
    own = {_within(folder, other): other for other in _files_in(folder, files)}
    described = [other for inner, other in own.items() if _DESCRIBED.fullmatch(inner) and other in files]
    return AddOn(
        name=name,
        kind="plugin",
        path=path,
        text="\n".join([str(manifest.get("description", name)), *sorted(own)]),
        alias=alias,
        descriptions="\n".join(str(front_matter_of(files[other].text).get("description", "")) for other in described),
        hooks=tuple(_hooks_of(folder, manifest, files)),
        servers=tuple(_servers_of(alias, folder, manifest, files)),
        folder=folder,
        manifest=manifest_to_write,
    )


def files_of(plugin: AddOn, files: Files) -> list[str]:
    """Return a plugin's own files, and the list of the marketplace that it is in."""
    if plugin.folder is None:
        return []
    own = _files_in(plugin.folder, files)
    if listing := _listing_of(plugin.plugin_id.partition("@")[2], files):
        own.append(listing)
    return own


def _files_in(folder: str, files: Files) -> list[str]:
    if folder:
        return [path for path in files if path.startswith(f"{folder}/")]
    # The project is the plugin, and the rest of it is code.
    return list(filter(_COMPONENT.match, files))


def _within(folder: str, path: str) -> str:
    return path.removeprefix(f"{folder}/")


def _listing_of(marketplace: str, files: Files) -> str:
    """Return the path of a marketplace's list of plugins, if the project has it."""
    source = dig(_settings_at(CLAUDE_SETTINGS, files), "extraKnownMarketplaces", marketplace, "source")
    # A team often names its own repository by its address.
    folder = ""
    if dig(source, "source") == "directory":
        folder = str(source.get("path"))
    path = follow({}, posixpath.join(folder, MARKETPLACE)) or ""
    if marketplace and _settings_at(path, files).get("name") == marketplace:
        return path
    return ""


def _in_marketplace(name: str, listing_path: str, files: Files) -> tuple[str | None, Settings]:
    """Return a plugin's folder, if the marketplace holds it, and what the marketplace says of it."""
    listing = _settings_at(listing_path, files)
    for plugin in map(table_of, list_of(listing.get("plugins"))):
        source = plugin.get("source")
        if plugin.get("name") == name and isinstance(source, str):
            root = ""
            if not source.startswith("."):
                root = str(dig(listing, "metadata", "pluginRoot") or "")
            folder = follow({}, posixpath.join(listing_path.removesuffix(MARKETPLACE), root, source))
            return folder, {key: value for key, value in plugin.items() if key not in _OF_THE_MARKETPLACE}
    return None, {"name": name}


def _hooks_of(folder: str, manifest: Settings, files: Files) -> Iterator[Hook]:
    for table in _tables_of("hooks", "hooks/hooks.json", folder, manifest, files):
        for event, groups in table.items():
            yield from entries.hooks_of(event, groups, folder)


def _servers_of(plugin: str, folder: str, manifest: Settings, files: Files) -> Iterator[Server]:
    for table in _tables_of("mcpServers", ".mcp.json", folder, manifest, files):
        for name, server in table.items():
            if entries.is_enabled(server):
                yield entries.server_of(f"plugin:{plugin}:{name}", server, folder)


def _tables_of(key: str, usual_file: str, folder: str, manifest: Settings, files: Files) -> Iterator[Settings]:
    """A manifest may hold its hooks or servers, or name further files of them."""
    given = manifest.get(key, [])
    sources = given if isinstance(given, list) else [given]
    names = {usual_file}
    for source in sources:
        if isinstance(source, str):
            names.add(posixpath.normpath(source))
    documents = [_settings_at(posixpath.join(folder, name), files) for name in sorted(names)]
    for document in (*documents, *map(table_of, sources)):
        yield table_of(document.get(key, document))


def _settings_at(path: str, files: Files) -> Settings:
    return settings.read(path, files.get(follow(files, path) or ""))
