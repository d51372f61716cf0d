"""Reading Codex's ``--json`` output, and its session files, which alone have the model, tokens and sub-agents."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pytest_autogpt.agents.base import CRASHED, Output
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context, is_rate_limit, named_cause
from pytest_autogpt.agents.transcripts import SUB_AGENT, call_step, require_known_format, run_of, with_sub_agents
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Step, Usage

Event = dict[str, Any]

SESSION_FILES = "home/.codex/sessions/**/rollout-*.jsonl"

_REFUSED = re.compile(r"Read-only file system|Permission denied|Operation not permitted|patch rejected")
_NOT_CALLS = ("reasoning", "error", "usermessage", "contextcompaction")


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    last, kinds = events[-1] if events else {}, {str(event.get("type")) for event in events}
    require_known_format(
        output, has_ending="turn.completed" in kinds, has_events=bool({"item.started", "item.completed"} & kinds)
    )
    files = sorted(output.scratch.glob(SESSION_FILES))
    sessions = [list(json_lines(file.read_text(errors="replace"))) for file in files]
    main = [dig(line, "payload") for lines in sessions if not _is_sub_agent(lines) for line in lines]
    steps = with_sub_agents(list(steps_in(output.stdout)), _sub_agents_steps(sessions))
    usage = [each for lines in sessions for each in _requests(lines)]
    usage = usage or [_usage("", event["usage"]) for event in events if event.get("type") == "turn.completed"]
    is_full = is_full_context(str(dig(last, "error", "message"))) and bool(usage or steps)
    cause = None if is_full else _failure(last, bool(usage or steps), output)
    crashed = bool(cause) and not output.timed_out and not dig(last, "error", "message")
    on_plan = any(dig(entry, "rate_limits", "plan_type") for entry in main)
    return replace(
        run_of(output, steps, usage, [*["context_limit"] * is_full, *[CRASHED] * crashed]),
        unavailable=cause,
        # Codex retries an outage itself, but not a rate limit.
        retry=is_rate_limit(cause),
        model=_newest(main, "model"),
        version=_newest(main, "cli_version"),
        denied=tuple(_denied([dig(line, "payload") for lines in sessions for line in lines])),
        notes=("Codex ran on a subscription: its dollars are list-price estimates, not charges.",) if on_plan else (),
    )


def steps_in(stdout: str) -> Iterator[Step]:
    items = {event["item"].get("id", n): event["item"] for n, event in enumerate(json_lines(stdout)) if "item" in event}
    return filter(None, (_step(item) for item in items.values()))


def sub_agents_in(scratch: Path) -> Iterator[str]:
    """Yield the name of each sub-agent that was started."""
    for file in scratch.glob(SESSION_FILES):
        first = next(json_lines(file.read_text(errors="replace")), {})
        if role := dig(first, "payload", "agent_role"):
            yield role


def _is_sub_agent(lines: list[Event]) -> bool:
    return bool(lines and dig(lines[0], "payload", "parent_thread_id"))


def _sub_agents_steps(sessions: list[list[Event]]) -> Iterator[Step]:
    """A sub-agent's file may begin with a copy of its parent's history, which is left out."""
    for lines in filter(_is_sub_agent, sessions):
        own = lines[0]["payload"].get("id")
        for entry in (dig(line, "payload") for line in lines):
            is_own = dig(entry, "type") == "item_completed" and entry.get("thread_id", own) == own
            if is_own and (step := _step(entry["item"])):
                yield replace(step, by=SUB_AGENT)


def _step(item: Event) -> Step | None:
    """Session files name the same items as the output does, in another case."""
    kind = item["type"].replace("_", "").lower()
    if kind == "agentmessage":
        return Step(kind="message", text=item.get("text") or "".join(part["text"] for part in item.get("content", ())))
    if kind == "commandexecution":
        status = item.get("exit_code")
        command = {"command": _inner(item["command"])}
        return call_step("shell", command, outcome="failed" if status else "", error=f"exit status {status}")
    if kind == "filechange":
        paths = tuple(change if isinstance(change, str) else change["path"] for change in item["changes"])
        # The item leaves out the edit itself, so two edits are never known to be the same.
        return Step(kind="tool", tool="edit", text=f"{', '.join(paths)} ({item.get('id')})", paths=paths)
    if kind == "mcptoolcall":
        outcome: Literal["", "failed"] = "failed" if item.get("status") == "failed" else ""
        error = dig(item, "error", "message")
        return call_step(f"{item['server']}.{item['tool']}", item.get("arguments"), outcome=outcome, error=error)
    rest = {key: value for key, value in item.items() if key in ("prompt", "query", "arguments", "items")}
    return None if kind in _NOT_CALLS else call_step(str(item.get("tool") or item["type"]), rest)


def _inner(command: str | list[str]) -> str:
    """Return a command without the ``SHELL -c`` around it."""
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError:
        return str(command)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _requests(lines: list[Event]) -> list[Usage]:
    entries = [dig(line, "payload") for line in lines]
    model = _newest(entries, "model") or ""
    if records := [line["payload"] for line in lines if line.get("type") == "token_usage_record"]:
        return [_usage(record.get("model") or model, record["usage"]) for record in records]
    # Older versions keep only running totals.
    totals = {json.dumps(total): total for entry in entries if (total := dig(entry, "info", "total_token_usage"))}
    return [replace(_usage(model, total), requests=len(totals)) for total in list(totals.values())[-1:]]


def _usage(model: str, tokens: Event) -> Usage:
    return Usage(
        model=model,
        input_tokens=tokens["input_tokens"],
        cached_tokens=tokens.get("cached_input_tokens", 0),
        cache_write_tokens=tokens.get("cache_write_input_tokens", 0),
        output_tokens=tokens["output_tokens"],
    )


def _newest(entries: list[Any], key: str) -> str | None:
    return next(filter(None, (dig(entry, key) for entry in reversed(entries))), None)


def _failure(last: Event, answered: bool, output: Output) -> str | None:
    """Return why the model could not be used, or None if it could."""
    if last.get("type") == "turn.completed":
        return None
    if output.timed_out:
        # Time that ran out while waiting for the service is not the agent's failure.
        return NO_ANSWER if last.get("type") == "error" or not answered else None
    if message := dig(last, "error", "message"):
        return named_cause(message, "run `codex login`")
    return f"Codex ended without a result, with {output.last_words}"


def _denied(entries: list[Any]) -> Iterator[str]:
    """Yield the tool calls that the sandbox refused, which show only as failed commands.

    Their output is read from the session files, because the events lose the output of quick commands.
    """
    calls = {entry.get("call_id", ""): entry for entry in entries if str(dig(entry, "type")).endswith("_call")}
    for entry in entries:
        if _REFUSED.search(str(dig(entry, "output"))) and (call := calls.pop(dig(entry, "call_id"), None)):
            yield f"{call.get('name')} {call.get('arguments') or call.get('input')}"[:200]
