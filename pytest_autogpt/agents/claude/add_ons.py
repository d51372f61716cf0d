"""Having Claude Code run a project's add-ons, and reading from its output what became of them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.add_ons import settings
from pytest_autogpt.agents.add_ons.hook_log import NOT_LOADED
from pytest_autogpt.agents.add_ons.on_disk import replace_file
from pytest_autogpt.agents.add_ons.plugins import MANIFEST
from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.agents.add_ons.settings import CLAUDE_SETTINGS, list_of
from pytest_autogpt.agents.add_ons.uses import HOOK, PLUGIN, SERVER, SUB_AGENT, Sign, sign_of_hook
from pytest_autogpt.agents.base import Output
from pytest_autogpt.agents.claude.settings import user_folder
from pytest_autogpt.agents.homes import user_settings
from pytest_autogpt.core.files import is_real_file, write_whole
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import File, table_of
from pytest_autogpt.core.work import AddOnUse

_LOADED = "autogpt: the project's hooks are loaded"
_NOT_IN_A_TOOL_NAME = re.compile(r"[^\w-]", re.ASCII)


def note_loading(snapshot: Path) -> None:
    """Add a hook that only shows that it ran. Claude Code passes over a settings file that it finds fault with."""
    place = snapshot / CLAUDE_SETTINGS
    if not is_real_file(place):
        return
    file = File(place.read_bytes())
    given = settings.read(CLAUDE_SETTINGS, file)
    if hooks := table_of(given.get("hooks")):
        # What such a hook prints as an error does not reach the model.
        ours = {"hooks": [{"type": "command", "command": f'echo "{_LOADED}" >&2'}]}
        hooks = hooks | {"SessionStart": [*list_of(hooks.get("SessionStart")), ours]}
        replace_file(place, file, settings.rewritten(CLAUDE_SETTINGS, file, given | {"hooks": hooks}))


def settings_for(add_ons: Sequence[AddOn]) -> dict[str, Any]:
    return {
        "enableAllProjectMcpServers": True,
        "disableClaudeAiConnectors": True,
        # They come by --plugin-dir. From a marketplace they would load only after the first request, or be fetched.
        "enabledPlugins": {add_on.plugin_id: False for add_on in add_ons if add_on.plugin_id},
    }


def lay_out_plugins(add_ons: Sequence[AddOn], snapshot: Path) -> list[Path]:
    """Return the folder of each enabled plugin, with a manifest in it."""
    folders = []
    for plugin in add_ons:
        if plugin.plugin_id and plugin.folder is not None:
            folders.append(snapshot / plugin.folder)
            manifest = folders[-1] / MANIFEST
            if plugin.manifest and manifest.resolve().is_relative_to(snapshot):
                write_whole(manifest, plugin.manifest.encode())
    return folders


def tools_of_servers(add_ons: Sequence[AddOn]) -> list[str]:
    """Return the permission rules that allow every tool of every server."""
    names = [server.name for add_on in add_ons for server in add_on.servers]
    return ["mcp__" + _NOT_IN_A_TOOL_NAME.sub("_", name) for name in names]


def installed_plugins() -> dict[str, Path]:
    folders = {}
    installed = table_of(user_settings(user_folder() / "plugins/installed_plugins.json").get("plugins"))
    for plugin, installs in installed.items():
        for install in map(table_of, list_of(installs)):
            if os.path.isdir(install.get("installPath", "")):
                folders[plugin] = Path(install["installPath"])
    return folders


def signs_in_events(output: Output) -> Iterator[Sign]:
    events = [event for event in json_lines(output.stdout) if event.get("type") == "system"]
    has_hooks = False
    for event in events:
        if event.get("subtype") != "hook_response":
            continue
        if _LOADED in str(event.get("stderr")):
            has_hooks = True
        else:
            implied_status = 0 if event.get("outcome") == "success" else 1
            status = event.get("exit_code", implied_status)
            yield sign_of_hook(f"{HOOK}{event.get('hook_event')}", status, str(event.get("stderr") or ""))
    init = next((event for event in events if event.get("subtype") == "init"), None)
    for add_on in output.add_ons:
        if add_on.kind == "hook" and not has_hooks:
            yield Sign(add_on.name, "not started", NOT_LOADED)
        elif init and (error := _why_not_loaded(add_on, init)):
            yield Sign(add_on.name, "not started", error)


def _why_not_loaded(add_on: AddOnUse, init: dict[str, Any]) -> str:
    statuses = {SERVER + server["name"]: server["status"] for server in init.get("mcp_servers", ())}
    for label in add_on.labels:
        if statuses.get(label) in ("failed", "needs-auth"):
            return f"Claude Code gives the server {label.removeprefix(SERVER)} the status `{statuses[label]}`"
    loaded = {
        *statuses,
        *(SUB_AGENT + name for name in init.get("agents", ())),
        *(PLUGIN + plugin["name"] for plugin in init.get("plugins", ())),
    }
    own_prefix = {"server": SERVER, "sub-agent": SUB_AGENT, "plugin": PLUGIN}.get(add_on.kind)
    if not own_prefix or loaded.issuperset(label for label in add_on.labels if label.startswith(own_prefix)):
        return ""
    errors = [str(error.get("message")) for error in init.get("plugin_errors", ()) if add_on.kind == "plugin"]
    return " ".join(errors) or "Claude Code did not load it. `claude doctor` may say why"
