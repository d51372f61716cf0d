"""Reading one hook or one server, in whichever agent's words it is written."""

import re
import shlex
from collections.abc import Iterator

from pytest_autogpt.agents.add_ons.records import TOP, Hook, Server
from pytest_autogpt.agents.add_ons.settings import Settings, list_of
from pytest_autogpt.core.trees import table_of

COMMAND_KEYS = ("bash", "command")

_PROJECT_DIR = r"(?:CLAUDE|GEMINI|COPILOT|CURSOR)_PROJECT_DIR"
_TOP_FOLDER = re.compile(
    rf"\${_PROJECT_DIR}\b|\$\{{(?:{_PROJECT_DIR}|workspaceFolder)(?::-(?:\$\{{\w+\}}|[^{{}}])*)?\}}"
    r"|\$\(git rev-parse --show-toplevel[^()]*\)"
)
_PLUGIN_FOLDER = re.compile(r"\$\{?CLAUDE_PLUGIN_ROOT\b\}?")
_OTHER_VARIABLE = re.compile(r"\{env:(\w+)\}|\$\{env:(\w+)\}")
_BARE_VARIABLE = re.compile(r"\$([A-Z_][A-Z0-9_]*)")


def handlers_in(groups: object) -> Iterator[Settings]:
    """Yield an event's handlers. Most agents have them in groups, each with a matcher."""
    for group in map(table_of, list_of(groups)):
        yield from filter(None, map(table_of, list_of(group.get("hooks", [group]))))


def hooks_of(event: str, groups: object, plugin_folder: str = "") -> tuple[Hook, ...]:
    hooks = []
    for handler in handlers_in(groups):
        command = next((str(handler[key]) for key in COMMAND_KEYS if key in handler), "")
        command = _from_the_top(command, plugin_folder)
        if "args" in handler:
            command = shlex.join([command, *(_from_the_top(word, plugin_folder) for word in list_of(handler["args"]))])
        if command and handler.get("cwd") not in (None, "."):
            command = f"cd {shlex.quote(str(handler['cwd']))} && {command}"
        hooks.append(Hook(event=event, command=command))
    return tuple(hooks)


def is_enabled(table: object) -> bool:
    return isinstance(table, dict) and table.get("enabled") is not False and table.get("disabled") is not True


def server_of(name: str, table: Settings, plugin_folder: str = "") -> Server:
    def value_of(written: object) -> str:
        return _OTHER_VARIABLE.sub(lambda name: f"${{{name[1] or name[2]}}}", _from_the_top(written, plugin_folder))

    def values_in(*keys: str) -> dict[str, str]:
        given = {name: value for key in keys for name, value in table_of(table.get(key)).items()}
        return {name: _BARE_VARIABLE.sub(r"${\1}", value_of(value)) for name, value in given.items()}

    command = table.get("command", [])
    if not isinstance(command, list):
        command = [command]
    words = [*command, *list_of(table.get("args"))]
    env = values_in("env", "environment")
    env |= {name: f"${{{name}}}" for name in list_of(table.get("env_vars")) if isinstance(name, str)}
    headers = values_in("headers", "http_headers")
    headers |= {header: f"${{{name}}}" for header, name in table_of(table.get("env_http_headers")).items()}
    if token := table.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    return Server(
        name=name,
        argv=tuple(map(value_of, words)),
        cwd=value_of(table.get("cwd", ".")),
        env=env,
        url=value_of(table.get("httpUrl", table.get("url", ""))),
        headers=headers,
    )


def _from_the_top(written: object, plugin_folder: str) -> str:
    """Replace the ways to name the project's top folder, and a plugin's, with paths that start at `TOP`."""
    text = _TOP_FOLDER.sub(TOP, str(written))
    return _PLUGIN_FOLDER.sub(lambda _: f"{TOP}/{plugin_folder}".rstrip("/"), text)
