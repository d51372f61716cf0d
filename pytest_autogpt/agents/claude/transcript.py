"""Reading Claude Code's ``stream-json`` output."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from pytest_autogpt.agents.base import CRASHED, LONGEST_EVENT, LONGEST_FINAL_MESSAGE, Output, valid_cost
from pytest_autogpt.agents.claude.settings import RETRIES
from pytest_autogpt.agents.failure_modes import Action, flags_of
from pytest_autogpt.core.records import AgentRun
from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.text import one_line
from pytest_autogpt.core.trees import dig

Event = dict[str, Any]

_CAUSES = {
    "authentication_failed": "the key or login was refused; check it, or run `claude auth login`",
    "billing_error": "no credit; add some to the account",
    "rate_limit": "rate limit; try again later, or with fewer workers",
    "server_error": "outage; try again later",
    "model_not_found": "unknown model; check --autogpt-model",
}
_LIMITS = {"max_turns": "turn_limit", "budget_exhausted": "spend_limit"}
_SUBSCRIPTION = "Claude ran on a subscription: its dollars are list-price estimates, not charges."


def read_transcript(output: Output) -> AgentRun:
    events = list(json_lines(output.stdout))
    init, result = _last(events, subtype="init"), _last(events, type="result")
    replies = [e["message"] for e in events if e.get("type") == "assistant" and not e.get("error")]
    calls = [block for reply in replies for block in reply["content"] if block.get("type") == "tool_use"]
    outcomes = {
        block["tool_use_id"]: block
        for event in events
        if event.get("type") == "user" and isinstance(event["message"]["content"], list)
        for block in event["message"]["content"]
        if block.get("type") == "tool_result"
    }
    refused = {denial["tool_use_id"] for denial in result.get("permission_denials", [])}
    refused |= {call["id"] for call in calls if call["name"] not in init.get("tools", [call["name"]])}
    loads = [call for call in calls if call["name"] == "Skill" and not dig(outcomes, call["id"], "is_error")]
    tokens: Counter[str] = Counter()
    for usage in result.get("modelUsage", {}).values():
        tokens.update({key: count for key, count in usage.items() if key.endswith("Tokens")})
    cached = tokens["cacheReadInputTokens"]
    limit = _LIMITS.get(result.get("terminal_reason", ""))
    if replies and result.get("is_error") and "prompt is too long" in str(result.get("result")).lower():
        limit = "context_limit"
    cause, retry = (None, False) if limit else _failure(events, result, bool(replies), output)
    on_plan = init.get("apiKeySource") == "none" and bool(replies) and bool(_last(events, type="rate_limit_event"))
    return AgentRun(
        cost_usd=valid_cost(result.get("total_cost_usd")),
        unavailable=cause,
        retry=retry,
        model=replies[-1].get("model") if replies else init.get("model"),
        version=init.get("claude_code_version"),
        input_tokens=tokens["inputTokens"] + cached + tokens["cacheCreationInputTokens"] if result else None,
        cached_tokens=cached if result else None,
        output_tokens=tokens["outputTokens"] if result else None,
        # One event comes for each block of a reply, and `num_turns` counts tool results too.
        model_calls=len({reply["id"] for reply in replies}),
        denied=tuple(f"{call['name']} {_action(call).arguments[:200]}" for call in calls if call["id"] in refused),
        skills=tuple(dict.fromkeys(str(call["input"].get("skill")) for call in loads)),
        final_message=str(result.get("result") or "")[-LONGEST_FINAL_MESSAGE:],
        flags=(
            *flags_of(list(map(_action, calls)), output.snapshot),
            *filter(None, [limit]),
            *[CRASHED] * (not result and not output.timed_out),
        ),
        notes=(_SUBSCRIPTION,) if on_plan else (),
    )


def _failure(events: list[Event], result: Event, answered: bool, output: Output) -> tuple[str | None, bool]:
    """Return why the model could not be used, or None if it could, and whether to start the agent again."""
    plan = _last(events, type="rate_limit_event").get("rate_limit_info", {})
    last = _last(events, type="assistant")
    if output.timed_out:
        # Time that ran out while waiting for the service is not the agent's failure.
        waiting = next(
            (e for e in reversed(events) if e.get("type") == "assistant" or e.get("subtype") == "api_retry"), {}
        )
        if waiting.get("subtype") == "api_retry" or not answered:
            return "outage; the model did not answer before the timeout", False
        return None, False
    if not result:
        return f"Claude Code ended without a result, with {output.last_words}", False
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


def _action(call: Event) -> Action:
    given = call["input"]
    keys = ["file_path", "path", *(["pattern"] if call["name"] == "Glob" else [])]
    return Action(call["name"], json.dumps(given, sort_keys=True), tuple(str(given[k]) for k in keys if k in given))


def describe_event(event: Event) -> Iterator[str]:
    blocks = dig(event, "message", "content")
    for block in blocks if isinstance(blocks, list) else ():
        match block:
            case {"type": "text", "text": str(text)}:
                yield text
            case {"type": "tool_use", "name": name, "input": given}:
                yield one_line(f"> {name} {json.dumps(given, ensure_ascii=False)}", LONGEST_EVENT)
            case {"type": "tool_result", "is_error": True, "content": content}:
                yield one_line(f"error: {content}", LONGEST_EVENT)
