"""Reading Gemini CLI's ``stream-json`` output, and its chat files, which have each request and the sub-agents."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_autogpt.agents.base import CRASHED, Output
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context, named_cause
from pytest_autogpt.agents.transcripts import SUB_AGENT, call_step, require_known_format, run_of, with_sub_agents
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Step, Usage

Event = dict[str, Any]

SESSION_FILES = "home/.gemini/tmp/*/chats/**/*.jsonl"

_TURN_LIMIT_STATUS = 53
_OWN_FAULTS = re.compile(r"invalid stream|empty response|malformed", re.IGNORECASE)


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    result = next((event for event in events if event.get("type") == "result"), {})
    steps = list(_steps(events))
    require_known_format(output, has_ending=bool(result), has_events=bool(steps))
    usage: list[Usage] = []
    for file in sorted(output.scratch.glob(SESSION_FILES), key=lambda file: (len(file.parts), file)):
        lines = list(json_lines(file.read_text(errors="replace")))
        # A reply is written again each time that something is added to it.
        replies = {line["id"]: line for line in lines if line.get("type") == "gemini"}.values()
        usage += [_request(reply) for reply in replies if reply.get("tokens")]
        if lines and lines[0].get("kind") == "subagent":
            steps = with_sub_agents(steps, (step for reply in replies for step in _sub_agents_steps(reply)))
    main = usage[0].model if usage else next((e.get("model") for e in events if e.get("type") == "init"), None)
    usage += _side_requests(dig(result, "stats", "models") or {}, usage)
    message = str(dig(result, "error", "message") or "")
    limit = _limit(message, output) if steps else ""
    cause = None if limit else _failure(result, message, bool(steps), output)
    crashed = bool(cause) and not output.timed_out and not result
    return replace(
        run_of(output, steps, usage, [*filter(None, [limit]), *[CRASHED] * crashed]), unavailable=cause, model=main
    )


def _steps(events: list[Event]) -> Iterator[Step]:
    results = {event.get("tool_id"): event for event in events if event.get("type") == "tool_result"}
    for is_text, run in itertools.groupby(events, lambda event: event.get("role") == "assistant"):
        if is_text:
            yield Step(kind="message", text="".join(event["content"] for event in run))
        for call in () if is_text else (event for event in run if event.get("type") == "tool_use"):
            error = dig(results, call["tool_id"], "error") or {}
            is_refused = re.search("not_registered|policy|not_in_workspace", str(error.get("type")))
            yield call_step(
                call["tool_name"],
                call["parameters"],
                outcome="refused" if is_refused else "failed" if error else "",
                error=error.get("message"),
            )


def _sub_agents_steps(reply: Event) -> Iterator[Step]:
    if isinstance(text := reply.get("content"), str) and text:
        yield Step(kind="message", text=text, by=SUB_AGENT)
    for call in reply.get("toolCalls", ()):
        yield call_step(call["name"], call["args"], outcome="failed" if call["status"] == "error" else "", by=SUB_AGENT)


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
        own = [each for each in known if each.model == model]
        sent = total["input_tokens"] - sum(each.input_tokens for each in own)
        # Its own count of the output leaves out reasoning.
        received = total["total_tokens"] - sent - sum(each.input_tokens + each.output_tokens for each in own)
        cached = total["cached"] - sum(each.cached_tokens for each in own)
        if sent > 0:
            rest.append(Usage(model=model, input_tokens=sent, cached_tokens=cached, output_tokens=max(0, received)))
    return rest


def _limit(message: str, output: Output) -> str:
    """Return the flag of an ending that is the agent's own doing, or ""."""
    if output.exit_code == _TURN_LIMIT_STATUS:
        return "turn_limit"
    return "context_limit" if is_full_context(message) else ""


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
    status = re.findall(r"status:? \d{3}\b", output.stderr)[-1:]
    return named_cause(" ".join([message or output.last_words, *status]), "run `gemini` and sign in")
