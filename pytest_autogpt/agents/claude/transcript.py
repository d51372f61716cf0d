"""Reading Claude Code's ``stream-json`` output."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pytest_autogpt.agents.base import CRASHED, LONGEST_FINAL_MESSAGE, Output, valid_cost
from pytest_autogpt.agents.claude.settings import RETRIES
from pytest_autogpt.agents.outages import NO_ANSWER, is_full_context
from pytest_autogpt.agents.transcripts import SUB_AGENT, call_step, require_known_format, run_of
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
    "model_not_found": "unknown model; check --autogpt-model",
}
_OUTAGES = {"five_hour_line_reached": "plan limit", "model_error": "outage; try again later"}
_LIMITS = {"max_turns": "turn_limit", "budget_exhausted": "spend_limit"}
_SUBSCRIPTION = "Claude ran on a subscription: its dollars are list-price estimates, not charges."


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    init, result = _last(events, subtype="init"), _last(events, type="result")
    answers = [event for event in events if event.get("type") == "assistant" and not event.get("error")]
    replies = [event["message"] for event in answers]
    own_replies = [event["message"] for event in answers if not event.get("parent_tool_use_id")]
    require_known_format(output, has_ending=bool(result), has_events=bool(replies))
    tokens: Counter[str] = Counter()
    for usage in result.get("modelUsage", {}).values():
        tokens.update({key: count for key, count in usage.items() if key.endswith("Tokens")})
    cached = tokens["cacheReadInputTokens"]
    limit = _limit(result, answered=bool(replies or tokens["outputTokens"]))
    cause, retry = (None, False) if limit else _failure(events, result, bool(replies), output)
    on_plan = init.get("apiKeySource") == "none" and bool(replies) and bool(_last(events, type="rate_limit_event"))
    flags = [*filter(None, [limit]), *[CRASHED] * (not result and not output.timed_out)]
    return replace(
        run_of(output, list(_steps(events)), flags=flags),
        cost_usd=valid_cost(result.get("total_cost_usd")),
        unavailable=cause,
        retry=retry,
        model=own_replies[-1].get("model") if own_replies else init.get("model"),
        version=init.get("claude_code_version"),
        input_tokens=tokens["inputTokens"] + cached + tokens["cacheCreationInputTokens"] if result else None,
        cached_tokens=cached if result else None,
        output_tokens=tokens["outputTokens"] if result else None,
        # One event comes for each block of a reply, and `num_turns` counts tool results too.
        model_calls=len({reply["id"] for reply in replies}),
        final_message=str(result.get("result") or "")[-LONGEST_FINAL_MESSAGE:],
        notes=(_SUBSCRIPTION,) if on_plan else (),
    )


def steps_in(stdout: str) -> Iterator[Step]:
    return _steps(list(json_lines(stdout)))


def _steps(events: list[Event]) -> Iterator[Step]:
    blocks = [
        (block, event)
        for event in events
        if isinstance(content := dig(event, "message", "content"), list)
        for block in content
    ]
    errors = {block["tool_use_id"]: block.get("content") for block, _ in blocks if block.get("is_error")}
    # Each sub-agent that ends in the background begins another turn, with a result of its own.
    refused = {denial["tool_use_id"] for event in events for denial in event.get("permission_denials", [])}
    offered = _last(events, subtype="init").get("tools")
    for block, event in blocks:
        by = SUB_AGENT if event.get("parent_tool_use_id") else ""
        if block.get("type") == "text" and event.get("type") == "assistant":
            yield Step(kind="message", text=block["text"], by=by)
        elif block.get("type") == "tool_use":
            # A tool may be listed under an older name, or be offered only once its server has connected.
            is_unknown = offered is not None and block["name"] not in offered and block.get("id") in errors
            is_refused = block.get("id") in refused or is_unknown
            yield call_step(
                block["name"],
                block["input"],
                outcome="refused" if is_refused else "failed" if block.get("id") in errors else "",
                error=errors.get(block.get("id")),
                by=by,
            )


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
    return "token_limit" if result.get("api_error") == "max_output_tokens" else None


def _failure(events: list[Event], result: Event, answered: bool, output: Output) -> tuple[str | None, bool]:
    """Return why the model could not be used, or None if it could, and whether to start the agent again."""
    plan = _last(events, type="rate_limit_event").get("rate_limit_info", {})
    last = _last(events, type="assistant")
    if output.timed_out:
        # Time that ran out while waiting for the service is not the agent's failure.
        waiting = next(
            (e for e in reversed(events) if e.get("type") == "assistant" or e.get("subtype") == "api_retry"), {}
        )
        return (NO_ANSWER if waiting.get("subtype") == "api_retry" or not answered else None), False
    if not result:
        return f"Claude Code ended without a result, with {output.last_words}", False
    if result.get("terminal_reason") in _OUTAGES:
        return f"{_OUTAGES[result['terminal_reason']]}\n{result.get('result') or result['terminal_reason']}", False
    if result.get("terminal_reason") != "api_error":
        return (None if answered else f"the model was never called: {result.get('result')}"), False
    if plan.get("status") == "rejected" and "resetsAt" in plan:
        resets = datetime.fromtimestamp(plan["resetsAt"], UTC)
        return f"plan limit; it resets at {resets:%Y-%m-%d %H:%M} UTC", False
    kind = last.get("error", "")
    cause = _CAUSES.get(kind, "the service refused the request")
    if kind == "authentication_failed" and result.get("api_error_status") is None:
        cause = "not logged in; run `claude auth login`, or set ANTHROPIC_API_KEY"
    waited = _last(events, subtype="api_retry").get("attempt", 0) >= int(RETRIES)
    return f"{cause}\n{result.get('result', '')}", kind in ("rate_limit", "server_error") and not waited


def _last(events: list[Event], **wanted: str) -> Event:
    return next((event for event in reversed(events) if wanted.items() <= event.items()), {})
