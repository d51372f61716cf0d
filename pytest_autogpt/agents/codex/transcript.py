"""Reading Codex's ``--json`` output, and its session file, which alone has the model and cut-off runs' tokens."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pytest_autogpt.agents.base import CRASHED, LONGEST_EVENT, LONGEST_FINAL_MESSAGE, Output
from pytest_autogpt.agents.failure_modes import Action, flags_of, paths_in_shell
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import dig

Event = dict[str, Any]

SESSION_FILES = "home/.codex/sessions/**/rollout-*.jsonl"

# Codex gives no error codes, so each is known by its wording. It retries outages itself, but not a rate limit.
_CAUSES = [
    (r"status:? 40[13]", "the key or login was refused; check it, or run `codex login`", False),
    (r"usage limit", "plan limit", False),
    (r"quota exceeded", "no credit; add some to the account", False),
    (r"status:? 429|rate limit", "rate limit; try again later, or with fewer workers", True),
    (r"model.*(not (exist|found|supported)|not_found)|status:? 404", "unknown model; check --autogpt-model", False),
    (r"status:? 5\d\d|high demand|connect|stream|error sending|network", "outage; try again later", False),
]
_REFUSED = re.compile(r"Read-only file system|Permission denied|Operation not permitted|patch rejected")


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    items = [event["item"] for event in events if event.get("type") == "item.completed"]
    files = sorted(output.scratch.glob(SESSION_FILES), key=lambda f: f.stat().st_mtime)
    session = [event.get("payload") for file in files[-1:] for event in json_lines(file.read_text(errors="replace"))]
    totals = list(filter(None, (dig(entry, "info", "total_token_usage") for entry in session)))
    usage: Event = totals[-1] if totals else next((e["usage"] for e in events if e.get("type") == "turn.completed"), {})
    commands = [item for item in items if item["type"] == "command_execution"]
    read = " ".join(item["command"] for item in commands if item.get("exit_code") == 0)
    messages = [item["text"] for item in items if item["type"] == "agent_message"]
    cause, retry = _failure(events, bool(totals) or any(item["type"] != "error" for item in items), output)
    crashed = bool(cause) and not output.timed_out and not (events and dig(events[-1], "error", "message"))
    on_plan = any(dig(entry, "rate_limits", "plan_type") for entry in session)
    return AgentRun(
        unavailable=cause,
        retry=retry,
        model=next(filter(None, (dig(entry, "model") for entry in reversed(session))), None),
        version=next(filter(None, (dig(entry, "cli_version") for entry in session)), None),
        input_tokens=usage.get("input_tokens"),
        cached_tokens=usage.get("cached_input_tokens"),
        output_tokens=usage.get("output_tokens"),
        model_calls=len({json.dumps(total) for total in totals}),
        denied=tuple(_denied(session)),
        skills=tuple(dict.fromkeys(re.findall(r"skills/([\w.-]+)/SKILL\.md", read))),
        final_message=messages[-1][-LONGEST_FINAL_MESSAGE:] if messages else "",
        flags=(*flags_of(list(filter(None, map(_action, items))), output.snapshot), *[CRASHED] * crashed),
        notes=("Codex ran on a subscription: its dollars are list-price estimates, not charges.",) if on_plan else (),
    )


def _failure(events: list[Event], answered: bool, output: Output) -> tuple[str | None, bool]:
    """Return why the model could not be used, or None if it could, and whether to start the agent again."""
    last = events[-1] if events else {}
    if last.get("type") == "turn.completed":
        return None, False
    if output.timed_out:
        # Time that ran out while waiting for the service is not the agent's failure.
        waiting = last.get("type") == "error" or not answered
        return ("outage; the model did not answer before the timeout" if waiting else None), False
    message = dig(last, "error", "message")
    if not message:
        return f"Codex ended without a result, with {output.last_words}", False
    if "context window" in message:
        return None, False
    for pattern, cause, retry in _CAUSES:
        if re.search(pattern, message, re.IGNORECASE):
            return f"{cause}\n{message}", retry
    return f"the service refused the request\n{message}", False


def _denied(session: list[Any]) -> Iterator[str]:
    """Yield the tool calls that the sandbox refused, which show only as failed commands.

    Their output is read from the session file, because the events lose the output of quick commands.
    """
    calls = {entry.get("call_id", ""): entry for entry in session if str(dig(entry, "type")).endswith("_call")}
    for entry in session:
        if (call := calls.get(dig(entry, "call_id"))) and _REFUSED.search(str(entry.get("output"))):
            yield f"{call.get('name')} {call.get('arguments') or call.get('input')}"[:200]


def _action(item: Event) -> Action | None:
    if item["type"] == "command_execution":
        # The command is given as `SHELL -c '...'`. A here-document holds text, not paths.
        return Action("shell", item["command"], paths_in_shell(item["command"].partition(" ")[2].partition("<<")[0]))
    if item["type"] == "file_change":
        # The event leaves out the edit itself, so two edits are never known to be the same.
        return Action("edit", item["id"], tuple(change["path"] for change in item["changes"]))
    return None


def describe_event(event: Event) -> Iterator[str]:
    match event.get("item") if event.get("type") == "item.completed" else None:
        case {"type": "agent_message", "text": str(text)}:
            yield text
        case {"type": "command_execution", "command": command, "exit_code": status}:
            yield one_line(f"> {command}", LONGEST_EVENT) + (f"\n  exit status {status}" if status else "")
        case {"type": "file_change", "changes": list(changes)}:
            yield one_line(f"> edit {', '.join(str(dig(change, 'path')) for change in changes)}", LONGEST_EVENT)
