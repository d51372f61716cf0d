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
    handlers = handlers_in(groups)
    return tuple(Hook(event=event, command=_command_of(handler, plugin_folder)) for handler in handlers)


def _command_of(handler: Settings, plugin_folder: str) -> str:
    """Return the shell text that runs a handler from the project's top folder, or "" if it has no command."""
    command = ""
    for key in COMMAND_KEYS:
        if key in handler:
            command = _from_the_top(handler[key], plugin_folder)
            break
    if "args" in handler:
        arguments = [_from_the_top(word, plugin_folder) for word in list_of(handler["args"])]
        command = shlex.join([command, *arguments])
    if command and handler.get("cwd") not in (None, "."):
        command = f"cd {shlex.quote(str(handler['cwd']))} && {command}"
    return command


def is_enabled(table: object) -> bool:
    return isinstance(table, dict) and table.get("enabled") is not False and table.get("disabled") is not True


def server_of(name: str, table: Settings, plugin_folder: str = "") -> Server:
    def value_of(written: object) -> str:
        text = _from_the_top(written, plugin_folder)
        return _OTHER_VARIABLE.sub(lambda variable: _reference_to(variable[1] or variable[2]), text)

    def values_in(*keys: str) -> dict[str, str]:
        given = {name: value for key in keys for name, value in table_of(table.get(key)).items()}
        return {name: _BARE_VARIABLE.sub(r"${\1}", value_of(value)) for name, value in given.items()}

    command = table.get("command", [])
    if not isinstance(command, list):
        command = [command]
    words = [*command, *list_of(table.get("args"))]
    env = values_in("env", "environment")
    for variable in list_of(table.get("env_vars")):
        if isinstance(variable, str):
            env[variable] = _reference_to(variable)
    headers = values_in("headers", "http_headers")
    for header, variable in table_of(table.get("env_http_headers")).items():
        headers[header] = _reference_to(variable)
    if variable := table.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer {_reference_to(variable)}"
    return Server(
        name=name,
        argv=tuple(map(value_of, words)),
        cwd=value_of(table.get("cwd", ".")),
        env=env,
        url=value_of(table.get("httpUrl", table.get("url", ""))),
        headers=headers,
    )


def _reference_to(variable: object) -> str:
    """Return ``${NAME}``, the one form in which a `Server` names a variable."""
    return f"${{{variable}}}"


def _from_the_top(written: object, plugin_folder: str) -> str:
    """Replace the ways to name the project's top folder, and a plugin's, with paths that start at `TOP`."""
    text = _TOP_FOLDER.sub(TOP, str(written))
    return _PLUGIN_FOLDER.sub(lambda _: f"{TOP}/{plugin_folder}".rstrip("/"), text)
