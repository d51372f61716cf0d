"""Reading Gemini CLI's ``stream-json`` output, and its chat files, which have each request and the sub-agents."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.base import CRASHED, Output
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context, named_cause
from pytest_autogpt.agents.transcripts import (
    SUB_AGENT,
    call_step,
    first_event,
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

SESSION_FILES = "home/.gemini/tmp/*/chats/**/*.jsonl"

_TURN_LIMIT_STATUS = 53
_OWN_FAULTS = re.compile(r"invalid stream|empty response|malformed", re.IGNORECASE)
_REFUSAL = re.compile("not_registered|policy|not_in_workspace")
_HTTP_STATUS = re.compile(r"status:? \d{3}\b")


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    result = first_event(events, "result")
    steps = list(_steps(events))
    require_known_format(output, has_ending=bool(result), has_events=bool(steps))

    usage: list[Usage] = []
    for file in _chat_files(output.scratch):
        lines = list(json_lines(file.read_text(errors="replace")))
        # A reply is written again each time that something is added to it.
        replies = {line["id"]: line for line in lines if line.get("type") == "gemini"}.values()
        usage += [_request(reply) for reply in replies if reply.get("tokens")]
        if lines and lines[0].get("kind") == "subagent":
            sub_agents_steps = [step for reply in replies for step in _sub_agents_steps(reply)]
            steps = with_sub_agents(steps, sub_agents_steps)
    model = first_event(events, "init").get("model")
    if usage:
        model = usage[0].model
    usage += _side_requests(dig(result, "stats", "models") or {}, usage)

    message = str(dig(result, "error", "message") or "")
    limit = _limit(message, output)
    flags = []
    cause = None
    if steps and limit:
        flags.append(limit)
    else:
        cause = _failure(result, message, bool(steps), output)
    if cause and not output.timed_out and not result:
        flags.append(CRASHED)
    return replace(run_of(output, steps, usage, flags), unavailable=cause, model=model)


def _chat_files(scratch: Path) -> list[Path]:
    """Return the main agent's chat first. Those of its sub-agents lie in folders below it."""
    return sorted(scratch.glob(SESSION_FILES), key=lambda file: (len(file.parts), file))


def _steps(events: list[Event]) -> Iterator[Step]:
    results = {event.get("tool_id"): event for event in events if event.get("type") == "tool_result"}
    for is_text, group in itertools.groupby(events, lambda event: event.get("role") == "assistant"):
        if is_text:
            yield Step(kind="message", text="".join(event["content"] for event in group))
            continue
        for event in group:
            if event.get("type") == "tool_use":
                error = dig(results, event["tool_id"], "error") or {}
                yield _tool_step(event, error)


def _tool_step(call: Event, error: Event) -> Step:
    is_refused = bool(_REFUSAL.search(str(error.get("type"))))
    outcome = outcome_of(has_failed=bool(error), is_refused=is_refused)
    return call_step(call["tool_name"], call["parameters"], outcome=outcome, error=error.get("message"))


def _sub_agents_steps(reply: Event) -> Iterator[Step]:
    text = reply.get("content")
    if isinstance(text, str) and text:
        yield Step(kind="message", text=text, by=SUB_AGENT)
    for call in reply.get("toolCalls", ()):
        outcome = outcome_of(has_failed=call["status"] == "error")
        yield call_step(call["name"], call["args"], outcome=outcome, by=SUB_AGENT)


def _request(reply: Event) -> Usage:
    tokens = reply["tokens"]
    return Usage(
        model=reply.get("model", ""),
        input_tokens=tokens["input"] + tokens.get("tool", 0),
        cached_tokens=tokens["cached"],
        output_tokens=tokens["output"] + tokens.get("thoughts", 0),
    )


def _side_requests(totals: dict[str, Event], known: list[Usage]) -> list[Usage]:
    """Return what the totals have besides the chats: requests that route, summarise or look for loops."""
    rest = []
    for model, total in totals.items():
        requests = [request for request in known if request.model == model]
        known_input = sum(request.input_tokens for request in requests)
        known_output = sum(request.output_tokens for request in requests)
        known_cached = sum(request.cached_tokens for request in requests)
        sent = total["input_tokens"] - known_input
        # Its own count of the output leaves out reasoning.
        received = total["total_tokens"] - total["input_tokens"] - known_output
        cached = total["cached"] - known_cached
        if sent > 0:
            rest.append(Usage(model=model, input_tokens=sent, cached_tokens=cached, output_tokens=max(0, received)))
    return rest


def _limit(message: str, output: Output) -> str:
    """Return the flag of an ending that is the agent's own doing, or ""."""
    if output.exit_code == _TURN_LIMIT_STATUS:
        return "turn_limit"
    if is_full_context(message):
        return "context_limit"
    return ""


def _failure(result: Event, message: str, answered: bool, output: Output) -> str | None:
    """Return why the model could not be used, or None if it could."""
    if output.timed_out:
        # It gives up on an outage by itself after a few tries, so one that has answered ran out of its own time.
        return None if answered else NO_ANSWER
    if not result:
        return f"Gemini CLI ended without a result, with {output.last_words}"
    # An error with no message is a reply that it could not use, which is the model's failure.
    if answered and (result.get("status") == "success" or not message or _OWN_FAULTS.search(message)):
        return None
    if result.get("status") == "success":
        return f"the model gave no answer, with {output.last_words}"
    words = message or output.last_words
    if statuses := _HTTP_STATUS.findall(output.stderr):
        words = f"{words} {statuses[-1]}"
    return named_cause(words, "run `gemini` and sign in")
