"""Counting how often each add-on was used, from the signs that a run left."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pytest_autogpt.agents.add_ons.records import AddOn
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.work import AddOnUse, Step

# A label begins with one of these.
HOOK = "hook:"
SERVER = "server:"
SUB_AGENT = "sub-agent:"
SKILL = "skill:"
PLUGIN = "plugin:"

NOT_STARTED = (126, 127)
"""A shell's statuses for a program that cannot be run, or is not there."""
REFUSES = 2
"""The status with which a hook refuses an action, which is its job."""

NOTIFIERS = ("afplay", "aplay", "paplay", "say", "osascript", "notify-send", "terminal-notifier", "powershell.exe")
"""Programs that only get a person's attention, so that a trial does not miss them."""

_NO_SCRIPT = re.compile(r"\S*python[\d.]*: can't open file|\S*sh: \d+: (cannot|Can't) open|error: Failed to spawn")
_NOT_A_WORD_CHARACTER = re.compile(r"\W", re.ASCII)
_DELEGATING_TOOLS = ("agent", "task", "invoke_agent")
_SUB_AGENT_KEYS = ("subagent_type", "agent_type", "agent_name")


@dataclass(frozen=True)
class Sign:
    label: str
    """An add-on's name, or one of its `labels_of`."""
    outcome: Literal["used", "failed", "not started"] = "used"
    error: str = ""


def labels_of(add_on: AddOn) -> tuple[str, ...]:
    """Return the names by which an agent's output may speak of an add-on. With none, its uses cannot be counted."""
    labels = [SERVER + server.name for server in add_on.servers]
    if add_on.kind == "sub-agent":
        return (SUB_AGENT + add_on.alias,)
    if add_on.kind == "command":
        return (SKILL + add_on.alias,)
    if add_on.alias:
        labels.append(PLUGIN + add_on.alias)
    return (*labels, *dict.fromkeys(HOOK + hook.event for hook in add_on.hooks))


def sign_of_hook(label: str, status: int, error: str) -> Sign:
    # Python and sh give the status of a refusal when their script is missing.
    is_missing = status in NOT_STARTED or (status == REFUSES and _NO_SCRIPT.match(error))
    if is_missing and not any(f"{program}: " in error for program in NOTIFIERS):
        return Sign(label, "not started", one_line(error) or f"exit status {status}")
    if is_missing or status in (0, REFUSES):
        return Sign(label)
    return Sign(label, "failed", one_line(error) or f"exit status {status}")


def how_to_go_on(name: str) -> str:
    without = f"--without {shlex.quote(name)}"
    return f"Fix that, or leave it out of every variant, as in `autogpt compare none current {without}`."


def signs_in_steps(steps: Iterable[Step], add_ons: Iterable[AddOnUse], server_tools: str) -> Iterator[Sign]:
    """`server_tools` is how the names of a server's tools begin, with {} for the server's."""
    servers = [label for add_on in add_ons for label in add_on.labels if label.startswith(SERVER)]
    beginnings = {_plain(server_tools.format(label.removeprefix(SERVER))): label for label in servers}
    for step in steps:
        if step.kind != "tool" or step.outcome == "refused":
            continue
        labels = list(_called_by_name(step))
        if fitting := [beginning for beginning in beginnings if _plain(step.tool).startswith(beginning)]:
            labels = [beginnings[max(fitting, key=len)]]
        for label in labels:
            if step.outcome:
                yield Sign(label, "failed", step.error)
            else:
                yield Sign(label)


def tallied(add_on: AddOnUse, signs: Sequence[Sign]) -> AddOnUse:
    if add_on.not_applied:
        return add_on
    own = [sign for sign in signs if sign.label in (add_on.name, *add_on.labels)]
    for sign in own:
        if sign.outcome == "not started":
            return replace(add_on, started=False, error=sign.error)
    failures = [sign.error for sign in own if sign.outcome == "failed"]
    uses = len(own) if add_on.labels else None
    last_error = failures[-1] if failures else ""
    return replace(add_on, uses=uses, failures=len(failures), error=last_error)


def _called_by_name(step: Step) -> Iterator[str]:
    """Yield the label of the skill or sub-agent that a tool call names, and that of the plugin which it is from."""
    tool = step.tool.lower()
    keys: Sequence[str]
    if tool == "skill":
        kind = SKILL
        keys = ["skill"]
    elif tool in _DELEGATING_TOOLS:
        kind = SUB_AGENT
        keys = _SUB_AGENT_KEYS
    else:
        return
    arguments = json.loads(step.text)
    if not isinstance(arguments, dict):
        return
    for key in keys:
        if key in arguments:
            name = str(arguments[key]).removeprefix("/")
            yield kind + name
            if ":" in name:
                yield PLUGIN + name.partition(":")[0]


def _plain(name: str) -> str:
    return _NOT_A_WORD_CHARACTER.sub("_", name)
