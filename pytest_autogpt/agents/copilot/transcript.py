"""Reading Copilot CLI's events, and the file in which it sums up its usage."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_autogpt.agents.add_ons.uses import SERVER, Sign
from pytest_autogpt.agents.base import CRASHED, Output
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context, named_cause
from pytest_autogpt.agents.transcripts import (
    author,
    call_step,
    first_event,
    first_value,
    outcome_of,
    require_known_format,
    run_of,
)
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Step, Usage

Event = dict[str, Any]

SESSION_FILES = "home/session-state/*/events.jsonl"
USAGE_FILE = "usage.json"

_LOGIN = "run `copilot login`"


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    steps = list(_steps(events))
    result = first_event(events, "result")
    require_known_format(output, has_ending=bool(result), has_events=bool(steps))
    main_events = [event for event in events if not event.get("agentId")]
    message = _error_message(main_events, result)
    flags = []
    cause = None
    if steps and is_full_context(message):
        flags.append("context_limit")
    else:
        cause = _failure(main_events, result, message, bool(steps), output)
    if cause and not output.timed_out and not message:
        flags.append(CRASHED)
    return replace(
        run_of(output, steps, list(_usage(output)), flags),
        unavailable=cause,
        model=first_value(reversed(main_events), "data", "model"),
        version=first_value(_stored_events(output), "data", "copilotVersion"),
    )


def failed_servers(output: Output) -> Iterator[Sign]:
    for event in json_lines(output.stdout):
        if event.get("type") == "session.mcp_servers_loaded":
            for server in event["data"]["servers"]:
                if server["status"] in ("failed", "needs-auth"):
                    yield Sign(SERVER + server["name"], "not started", server.get("error") or server["status"])


def _stored_events(output: Output) -> Iterator[Event]:
    for file in output.scratch.glob(SESSION_FILES):
        yield from json_lines(file.read_text(errors="replace"))


def _error_message(events: list[Event], result: Event) -> str:
    """Return the last error of a run that did not succeed, or ""."""
    event = first_event(reversed(events), "session.error")
    if not event:
        return ""
    error = event["data"]
    if result.get("exitCode") == 0 or not error:
        return ""
    details = [f"{key} {error[key]}" for key in ("errorType", "errorCode", "statusCode") if error.get(key)]
    return f"{error.get('message')} ({', '.join(details)})"


def _steps(events: list[Event]) -> Iterator[Step]:
    ends = {}
    for event in events:
        if event.get("type") == "tool.execution_complete":
            ends[event["data"]["toolCallId"]] = event["data"]
    for event in events:
        data = event.get("data")
        by = author(is_sub_agent=bool(event.get("agentId")))
        if event.get("type") == "assistant.message" and dig(data, "content"):
            yield Step(kind="message", text=dig(data, "content"), by=by)
        elif event.get("type") == "tool.execution_start":
            end = ends.get(dig(data, "toolCallId"), {})
            status = dig(end, "shellExecution", "exitCode")
            has_failed = bool(status) or end.get("success") is False
            is_refused = dig(end, "error", "code") == "denied"
            yield call_step(
                dig(data, "toolName"),
                dig(data, "arguments"),
                outcome=outcome_of(has_failed=has_failed, is_refused=is_refused),
                error=dig(end, "error", "message") or f"exit status {status}",
                by=by,
            )


def _usage(output: Output) -> Iterator[Usage]:
    file = output.scratch / USAGE_FILE
    if not file.exists():
        return
    totals = json.loads(file.read_bytes())["modelMetrics"]
    for model, total in totals.items():
        tokens = total["usage"]
        yield Usage(
            model=model,
            input_tokens=tokens["inputTokens"],
            cached_tokens=tokens["cacheReadTokens"],
            cache_write_tokens=tokens["cacheWriteTokens"],
            output_tokens=tokens["outputTokens"],
            requests=total["requests"]["count"],
        )


def _failure(events: list[Event], result: Event, message: str, answered: bool, output: Output) -> str | None:
    """Return why the model could not be used, or None if it could."""
    if output.timed_out:
        # Time that ran out while waiting for the service is not the agent's failure.
        if _was_last_request_answered(events):
            return None
        return NO_ANSWER
    if message:
        return named_cause(message, _LOGIN)
    if not result:
        return named_cause(output.stderr.strip() or output.last_words, _LOGIN)
    if not answered:
        return f"the model gave no answer, with {output.last_words}"
    return None


def _was_last_request_answered(events: list[Event]) -> bool:
    for event in reversed(events):
        if event.get("type") == "assistant.message":
            return True
        if event.get("type") == "model.call_failure":
            return False
    return False
