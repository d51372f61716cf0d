"""Reading Claude Code's ``stream-json`` output."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pytest_autogpt.agents.base import CRASHED, LONGEST_FINAL_MESSAGE, Output, valid_cost
from pytest_autogpt.agents.claude.settings import RETRIES
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context
from pytest_autogpt.agents.transcripts import author, call_step, outcome_of, require_known_format, run_of
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import dig
from pytest_autogpt.core.work import Step

Event = dict[str, Any]

_CAUSES = {
    "authentication_failed": "the key or login was refused; check it, or run `claude auth login`",
    "billing_error": "no credit; add some to the account",
    "rate_limit": "rate limit; try again later, or with fewer workers",
    "server_error": "outage; try again later",
    "model_not_found": "unknown model; check its name",
}
_OUTAGES = {"five_hour_line_reached": "plan limit", "model_error": "outage; try again later"}
_LIMITS = {"max_turns": "turn_limit", "budget_exhausted": "spend_limit"}
_SUBSCRIPTION = "Claude ran on a subscription: its dollars are list-price estimates, not charges."


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    init = _last(events, subtype="init")
    result = _last(events, type="result")
    answers = [event for event in events if event.get("type") == "assistant" and not event.get("error")]
    replies = [event["message"] for event in answers]
    own_replies = [event["message"] for event in answers if not event.get("parent_tool_use_id")]
    require_known_format(output, has_ending=bool(result), has_events=bool(replies))
    tokens = _total_tokens(result)

    flags = []
    cause = None
    retry = False
    if limit := _limit(result, answered=bool(replies or tokens["outputTokens"])):
        flags.append(limit)
    else:
        cause, retry = _failure(events, result, bool(replies), output)
    if not result and not output.timed_out:
        flags.append(CRASHED)

    model = init.get("model")
    if own_replies:
        model = own_replies[-1].get("model")
    notes = []
    if init.get("apiKeySource") == "none" and replies and _last(events, type="rate_limit_event"):
        notes.append(_SUBSCRIPTION)
    run = replace(
        run_of(output, list(_steps(events)), flags=flags),
        cost_usd=valid_cost(result.get("total_cost_usd")),
        unavailable=cause,
        retry=retry,
        model=model,
        version=init.get("claude_code_version"),
        # One event comes for each block of a reply, and `num_turns` counts tool results too.
        model_calls=len({reply["id"] for reply in replies}),
        final_message=str(result.get("result") or "")[-LONGEST_FINAL_MESSAGE:],
        notes=tuple(notes),
    )
    if not result:
        return run
    cached = tokens["cacheReadInputTokens"]
    return replace(
        run,
        input_tokens=tokens["inputTokens"] + cached + tokens["cacheCreationInputTokens"],
        cached_tokens=cached,
        output_tokens=tokens["outputTokens"],
    )


def _total_tokens(result: Event) -> Counter[str]:
    """Return each kind of token, summed over the models that the run used."""
    tokens: Counter[str] = Counter()
    for usage in result.get("modelUsage", {}).values():
        tokens.update({key: count for key, count in usage.items() if key.endswith("Tokens")})
    return tokens


def steps_in(stdout: str) -> Iterator[Step]:
    return _steps(list(json_lines(stdout)))


def _steps(events: list[Event]) -> Iterator[Step]:
    blocks = list(_blocks(events))
    errors = {block["tool_use_id"]: block.get("content") for block, _ in blocks if block.get("is_error")}
    # Each sub-agent that ends in the background begins another turn, with a result of its own.
    refused = {denial["tool_use_id"] for event in events for denial in event.get("permission_denials", [])}
    offered = _last(events, subtype="init").get("tools")
    for block, event in blocks:
        by = author(is_sub_agent=bool(event.get("parent_tool_use_id")))
        if block.get("type") == "text" and event.get("type") == "assistant":
            yield Step(kind="message", text=block["text"], by=by)
        elif block.get("type") == "tool_use":
            call_id = block.get("id")
            has_failed = call_id in errors
            # A tool may be listed under an older name, or be offered only once its server has connected.
            is_unknown = offered is not None and block["name"] not in offered and has_failed
            outcome = outcome_of(has_failed=has_failed, is_refused=call_id in refused or is_unknown)
            yield call_step(block["name"], block["input"], outcome=outcome, error=errors.get(call_id), by=by)


def _blocks(events: list[Event]) -> Iterator[tuple[Event, Event]]:
    """Yield each block of each message, with the event that it came in."""
    for event in events:
        content = dig(event, "message", "content")
        if isinstance(content, list):
            for block in content:
                yield block, event


def _limit(result: Event, *, answered: bool) -> str | None:
    """Return the flag of an ending that is the agent's own doing, although it may be reported as the service's."""
    if result.get("terminal_reason") in _LIMITS:
        return _LIMITS[result["terminal_reason"]]
    if result.get("stop_reason") == "refusal":
        return "refused"
    if not (answered and result.get("is_error")):
        return None
    if is_full_context(str(result.get("result"))):
        return "context_limit"
    if result.get("api_error") == "max_output_tokens":
        return "token_limit"
    return None


def _failure(events: list[Event], result: Event, answered: bool, output: Output) -> tuple[str | None, bool]:
    """Return why the model could not be used, or None if it could, and whether to start the agent again."""
    if output.timed_out:
        # Time that ran out while waiting for the service is not the agent's failure.
        if not answered or _was_waiting_to_retry(events):
            return NO_ANSWER, False
        return None, False
    if not result:
        return f"Claude Code ended without a result, with {output.last_words}", False
    reason = result.get("terminal_reason")
    if reason in _OUTAGES:
        return f"{_OUTAGES[reason]}\n{result.get('result') or reason}", False
    if reason == "api_error":
        return _api_failure(events, result)
    if not answered:
        return f"the model was never called: {result.get('result')}", False
    return None, False


def _was_waiting_to_retry(events: list[Event]) -> bool:
    for event in reversed(events):
        if event.get("subtype") == "api_retry":
            return True
        if event.get("type") == "assistant":
            return False
    return False


def _api_failure(events: list[Event], result: Event) -> tuple[str, bool]:
    """Return the cause of the service's error that ended the run, and whether to start the agent again."""
    plan = _last(events, type="rate_limit_event").get("rate_limit_info", {})
    if plan.get("status") == "rejected" and "resetsAt" in plan:
        resets = datetime.fromtimestamp(plan["resetsAt"], UTC)
        return f"plan limit; it resets at {resets:%Y-%m-%d %H:%M} UTC", False
    kind = _last(events, type="assistant").get("error", "")
    cause = _CAUSES.get(kind, "the service refused the request")
    if kind == "authentication_failed" and result.get("api_error_status") is None:
        cause = "not logged in; run `claude auth login`, or set ANTHROPIC_API_KEY"
    has_used_its_retries = _last(events, subtype="api_retry").get("attempt", 0) >= int(RETRIES)
    retry = kind in ("rate_limit", "server_error") and not has_used_its_retries
    return f"{cause}\n{result.get('result', '')}", retry


def _last(events: list[Event], **wanted: str) -> Event:
    """Return the last event that has the `wanted` values, or an empty one."""
    for event in reversed(events):
        if wanted.items() <= event.items():
            return event
    return {}
