"""Having hooks note their own runs, for the agents whose output does not tell of them.

Each command is wrapped in the snapshot's settings. One more hook notes that the file was loaded at all.
"""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_autogpt.agents.add_ons.entries import COMMAND_KEYS
from pytest_autogpt.agents.add_ons.settings import Settings, list_of
from pytest_autogpt.agents.add_ons.uses import Sign, sign_of_hook
from pytest_autogpt.core.trees import table_of
from pytest_autogpt.core.work import AddOnUse

FILE = "hooks.log"
VARIABLE = "AUTOGPT_HOOK_LOG"
NOT_LOADED = "the agent did not load that file's hooks. Run it by hand to see what it has against the file"

_LOG = f'"${VARIABLE}"'
_ERRORS = f'"${VARIABLE}.$$"'


def with_logged_hooks(path: str, settings: Settings) -> Settings:
    events = {event: groups for event, groups in table_of(settings.get("hooks")).items() if list_of(groups)}
    if not events:
        return settings
    logged = {event: [_logged(f"{path}#hooks.{event}", group) for group in groups] for event, groups in events.items()}
    note = f"printf '%s\\t0\\t\\n' {shlex.quote(path)} >> {_LOG}"
    if path.startswith(".github/"):
        logged.setdefault("sessionStart", []).append({"type": "command", "bash": note})
    else:
        logged.setdefault("SessionStart", []).append({"hooks": [{"type": "command", "command": note}]})
    return settings | {"hooks": settings["hooks"] | logged}


def logged_signs(scratch: Path, add_ons: Iterable[AddOnUse]) -> Iterator[Sign]:
    log = scratch / FILE
    lines = []
    if log.exists():
        lines = log.read_text(errors="replace").splitlines()
    names = set()
    for line in lines:
        match line.split("\t", 2):
            case [name, status, error] if status.isdecimal():
                names.add(name)
                yield sign_of_hook(name, int(status), error)
    for add_on in add_ons:
        if add_on.kind == "hook" and add_on.name.partition("#")[0] not in names:
            yield Sign(add_on.name, "not started", NOT_LOADED)


def _logged(name: str, handler: object) -> object:
    if not isinstance(handler, dict):
        return handler
    if "hooks" in handler:
        return handler | {"hooks": [_logged(name, inner) for inner in list_of(handler["hooks"])]}
    commands = {key: handler[key] for key in COMMAND_KEYS if isinstance(handler.get(key), str)}
    return handler | {key: _wrapped(name, command) for key, command in commands.items()}


def _wrapped(name: str, command: str) -> str:
    steps = [
        f"( {command}\n) 2> {_ERRORS}",
        "set -- $?",
        f"cat {_ERRORS} >&2",
        f"""printf '%s\\t%s\\t%s\\n' {shlex.quote(name)} "$1" "$(tail -n 1 {_ERRORS})" >> {_LOG}""",
        'exit "$1"',
    ]
    return "; ".join(steps)
