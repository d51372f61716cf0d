"""Reading Codex's ``--json`` output, and its session files, which alone have the model, tokens and sub-agents."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.base import CRASHED, Output
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context, is_rate_limit, named_cause
from pytest_autogpt.agents.transcripts import (
    SUB_AGENT,
    call_step,
    first_value,
    outcome_of,
    require_known_format,
    run_of,
    with_sub_agents,
)
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Step, Usage

Event = dict[str, Any]

SESSION_FILES = "home/.codex/sessions/**/rollout-*.jsonl"

_REFUSED = re.compile(r"Read-only file system|Permission denied|Operation not permitted|patch rejected")
_NOT_CALLS = ("reasoning", "error", "usermessage", "contextcompaction")
_SUBSCRIPTION = "Codex ran on a subscription: its dollars are list-price estimates, not charges."


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    last = events[-1] if events else {}
    kinds = {str(event.get("type")) for event in events}
    has_items = "item.started" in kinds or "item.completed" in kinds
    require_known_format(output, has_ending="turn.completed" in kinds, has_events=has_items)

    files = sorted(output.scratch.glob(SESSION_FILES))
    sessions = [list(json_lines(file.read_text(errors="replace"))) for file in files]
    entries = []
    main_entries = []
    for lines in sessions:
        entries += _entries(lines)
        if not _is_sub_agent(lines):
            main_entries += _entries(lines)
    steps = with_sub_agents(list(steps_in(output.stdout)), _sub_agents_steps(sessions))
    usage = _usage_of_run(sessions, events)

    error = dig(last, "error", "message")
    answered = bool(usage or steps)
    flags = []
    cause = None
    if answered and is_full_context(str(error)):
        flags.append("context_limit")
    else:
        cause = _failure(last, answered, output)
    if cause and not output.timed_out and not error:
        flags.append(CRASHED)
    notes = []
    if first_value(main_entries, "rate_limits", "plan_type"):
        notes.append(_SUBSCRIPTION)
    return replace(
        run_of(output, steps, usage, flags),
        unavailable=cause,
        # Codex retries an outage itself, but not a rate limit.
        retry=is_rate_limit(cause),
        model=_newest(main_entries, "model"),
        version=_newest(main_entries, "cli_version"),
        denied=tuple(_denied(entries)),
        notes=tuple(notes),
    )


def steps_in(stdout: str) -> Iterator[Step]:
    # An item is printed again each time that it changes.
    items = {}
    for position, event in enumerate(json_lines(stdout)):
        if "item" in event:
            item = event["item"]
            items[item.get("id", position)] = item
    return filter(None, map(_step, items.values()))


def sub_agents_in(scratch: Path) -> Iterator[str]:
    """Yield the name of each sub-agent that was started."""
    for file in scratch.glob(SESSION_FILES):
        first = next(json_lines(file.read_text(errors="replace")), {})
        if role := dig(first, "payload", "agent_role"):
            yield role


def _entries(lines: list[Event]) -> list[Any]:
    """Return the payload of each line of a session file."""
    return [dig(line, "payload") for line in lines]


def _is_sub_agent(lines: list[Event]) -> bool:
    return bool(lines and dig(lines[0], "payload", "parent_thread_id"))


def _sub_agents_steps(sessions: list[list[Event]]) -> Iterator[Step]:
    """A sub-agent's file may begin with a copy of its parent's history, which is left out."""
    for lines in filter(_is_sub_agent, sessions):
        thread = lines[0]["payload"].get("id")
        for entry in _entries(lines):
            if dig(entry, "type") != "item_completed":
                continue
            is_own = entry.get("thread_id", thread) == thread
            if is_own and (step := _step(entry["item"])):
                yield replace(step, by=SUB_AGENT)


def _step(item: Event) -> Step | None:
    """Session files name the same items as the output does, in another case."""
    kind = item["type"].replace("_", "").lower()
    if kind == "agentmessage":
        text = item.get("text") or "".join(part["text"] for part in item.get("content", ()))
        return Step(kind="message", text=text)
    if kind == "commandexecution":
        status = item.get("exit_code")
        command = {"command": _inner(item["command"])}
        outcome = outcome_of(has_failed=bool(status))
        return call_step("shell", command, outcome=outcome, error=f"exit status {status}")
    if kind == "filechange":
        paths = tuple(_changed_path(change) for change in item["changes"])
        # The item leaves out the edit itself, so two edits are never known to be the same.
        return Step(kind="tool", tool="edit", text=f"{', '.join(paths)} ({item.get('id')})", paths=paths)
    if kind == "mcptoolcall":
        tool = f"{item['server']}.{item['tool']}"
        outcome = outcome_of(has_failed=item.get("status") == "failed")
        error = dig(item, "error", "message")
        return call_step(tool, item.get("arguments"), outcome=outcome, error=error)
    if kind in _NOT_CALLS:
        return None
    arguments = {key: value for key, value in item.items() if key in ("prompt", "query", "arguments", "items")}
    return call_step(str(item.get("tool") or item["type"]), arguments)


def _changed_path(change: str | Event) -> Any:
    if isinstance(change, str):
        return change
    return change["path"]


def _inner(command: str | list[str]) -> str:
    """Return a command without the ``SHELL -c`` around it."""
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError:
        return str(command)
    if len(words) == 3 and words[1] in ("-c", "-lc"):
        return words[2]
    return shlex.join(words)


def _usage_of_run(sessions: list[list[Event]], events: list[Event]) -> list[Usage]:
    """Return the requests in the session files or, if those have none, the totals in the output."""
    usage = [request for lines in sessions for request in _requests(lines)]
    if usage:
        return usage
    return [_usage("", event["usage"]) for event in events if event.get("type") == "turn.completed"]


def _requests(lines: list[Event]) -> list[Usage]:
    entries = _entries(lines)
    model = _newest(entries, "model") or ""
    records = [line["payload"] for line in lines if line.get("type") == "token_usage_record"]
    if records:
        return [_usage(record.get("model") or model, record["usage"]) for record in records]
    # Older versions keep only running totals, and each distinct total is one request.
    totals = {}
    for entry in entries:
        if total := dig(entry, "info", "total_token_usage"):
            totals[json.dumps(total)] = total
    if not totals:
        return []
    last_total = list(totals.values())[-1]
    return [replace(_usage(model, last_total), requests=len(totals))]


def _usage(model: str, tokens: Event) -> Usage:
    return Usage(
        model=model,
        input_tokens=tokens["input_tokens"],
        cached_tokens=tokens.get("cached_input_tokens", 0),
        cache_write_tokens=tokens.get("cache_write_input_tokens", 0),
        output_tokens=tokens["output_tokens"],
    )


def _newest(entries: list[Any], key: str) -> str | None:
    value: str | None = first_value(reversed(entries), key)
    return value


def _failure(last: Event, answered: bool, output: Output) -> str | None:
    """Return why the model could not be used, or None if it could."""
    if last.get("type") == "turn.completed":
        return None
    if output.timed_out:
        # Time that ran out while waiting for the service is not the agent's failure.
        if last.get("type") == "error" or not answered:
            return NO_ANSWER
        return None
    if message := dig(last, "error", "message"):
        return named_cause(message, "run `codex login`")
    return f"Codex ended without a result, with {output.last_words}"


def _denied(entries: list[Any]) -> Iterator[str]:
    """Yield the tool calls that the sandbox refused, which show only as failed commands.

    Their output is read from the session files, because the events lose the output of quick commands.
    """
    calls = {}
    for entry in entries:
        if str(dig(entry, "type")).endswith("_call"):
            calls[entry.get("call_id", "")] = entry
    for entry in entries:
        if not _REFUSED.search(str(dig(entry, "output"))):
            continue
        if call := calls.pop(dig(entry, "call_id"), None):
            arguments = call.get("arguments") or call.get("input")
            yield f"{call.get('name')} {arguments}"[:200]
