"""Reading Copilot CLI's events, and the file in which it sums up its usage."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_autogpt.agents.add_ons.uses import SERVER, Sign
from pytest_autogpt.agents.base import CRASHED, Output
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context, named_cause
from pytest_autogpt.agents.transcripts import SUB_AGENT, call_step, require_known_format, run_of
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
    steps, result = list(_steps(events)), next((event for event in events if event.get("type") == "result"), {})
    require_known_format(output, has_ending=bool(result), has_events=bool(steps))
    main = [event for event in events if not event.get("agentId")]
    error: Event = next((event["data"] for event in reversed(main) if event.get("type") == "session.error"), {})
    message = "" if result.get("exitCode") == 0 or not error else f"{error.get('message')} ({_details(error)})"
    is_full = bool(steps) and is_full_context(message)
    cause = None if is_full else _failure(main, result, message, bool(steps), output)
    crashed = bool(cause) and not output.timed_out and not message
    stored = (
        line for file in output.scratch.glob(SESSION_FILES) for line in json_lines(file.read_text(errors="replace"))
    )
    return replace(
        run_of(output, steps, list(_usage(output)), [*["context_limit"] * is_full, *[CRASHED] * crashed]),
        unavailable=cause,
        model=next(filter(None, (dig(event, "data", "model") for event in reversed(main))), None),
        version=next(filter(None, (dig(line, "data", "copilotVersion") for line in stored)), None),
    )


def failed_servers(output: Output) -> Iterator[Sign]:
    for event in json_lines(output.stdout):
        if event.get("type") == "session.mcp_servers_loaded":
            for server in event["data"]["servers"]:
                if server["status"] in ("failed", "needs-auth"):
                    yield Sign(SERVER + server["name"], "not started", server.get("error") or server["status"])


def _details(error: Event) -> str:
    return ", ".join(f"{key} {error[key]}" for key in ("errorType", "errorCode", "statusCode") if error.get(key))


def _steps(events: list[Event]) -> Iterator[Step]:
    ends = {e["data"]["toolCallId"]: e["data"] for e in events if e.get("type") == "tool.execution_complete"}
    for event in events:
        data, by = event.get("data"), SUB_AGENT if event.get("agentId") else ""
        if event.get("type") == "assistant.message" and dig(data, "content"):
            yield Step(kind="message", text=dig(data, "content"), by=by)
        elif event.get("type") == "tool.execution_start":
            end = ends.get(dig(data, "toolCallId"), {})
            status = dig(end, "shellExecution", "exitCode")
            has_failed = status or end.get("success") is False
            yield call_step(
                dig(data, "toolName"),
                dig(data, "arguments"),
                outcome="refused" if dig(end, "error", "code") == "denied" else "failed" if has_failed else "",
                error=dig(end, "error", "message") or f"exit status {status}",
                by=by,
            )


def _usage(output: Output) -> Iterator[Usage]:
    file = output.scratch / USAGE_FILE
    for model, total in json.loads(file.read_bytes())["modelMetrics"].items() if file.exists() else ():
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
        replies = [e["type"] for e in events if e.get("type") in ("assistant.message", "model.call_failure")]
        return None if replies[-1:] == ["assistant.message"] else NO_ANSWER
    if message:
        return named_cause(message, _LOGIN)
    if not result:
        return named_cause(output.stderr.strip() or output.last_words, _LOGIN)
    return None if answered else f"the model gave no answer, with {output.last_words}"
