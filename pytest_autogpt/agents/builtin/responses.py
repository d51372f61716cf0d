"""Translating to and from OpenAI's Responses API. The conversation is kept in the form of Chat Completions."""

from collections.abc import Iterator
from typing import Any

from pytest_autogpt.agents.builtin.conversation import Call, Message
from pytest_autogpt.agents.builtin.orders import Orders
from pytest_autogpt.agents.builtin.reply import Reply
from pytest_autogpt.core.trees import dig

_REASONING = "reasoning_items"
_PHASE = "phase"


def request(orders: Orders, messages: list[Message], tools: list[dict[str, Any]], reply_tokens: int) -> dict[str, Any]:
    """Return the options of a request. Nothing is stored with the provider, so reasoning is sent back encrypted."""
    options: dict[str, Any] = {
        "model": orders.model,
        "input": [item for message in messages for item in _items(message)],
        "tools": [{"type": "function", "strict": False, **tool["function"]} for tool in tools],
        "max_output_tokens": reply_tokens,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if orders.effort:
        options["reasoning"] = {"effort": orders.effort}
    return options


def add(reply: Reply, event: dict[str, Any]) -> None:
    """Add an event of the stream to the reply."""
    match event:
        case {"type": "response.output_item.done", "item": {"type": "message", "content": parts} as item}:
            reply.text += "".join(part.get("text") or part.get("refusal") or "" for part in parts)
            if item.get("phase"):
                reply.thoughts[_PHASE] = item["phase"]
        case {"type": "response.output_item.done", "item": {"type": "function_call"} as item}:
            reply.calls.append(Call(item["name"], item["arguments"], item["call_id"]))
        case {"type": "response.output_item.done", "item": {"type": "reasoning"} as item}:
            reply.thoughts.setdefault(_REASONING, []).append(item)
        case {"type": "response.completed" | "response.incomplete" as kind, "response": response}:
            _finish(reply, response, was_cut_off=kind == "response.incomplete")
        case {"type": "response.failed" | "error"}:
            raise ConnectionError(dig(event, "response", "error", "message") or event.get("message"))


def _finish(reply: Reply, response: dict[str, Any], *, was_cut_off: bool) -> None:
    """Give the reply the model, finish reason and usage of the stream's last event."""
    reply.model = response.get("model", "")
    if was_cut_off:
        reply.finish_reason = "length"
    elif reply.calls:
        reply.finish_reason = "tool_calls"
    else:
        reply.finish_reason = "stop"
    if usage := response.get("usage"):
        reply.usage = {
            "prompt_tokens": usage["input_tokens"],
            "prompt_tokens_details": usage.get("input_tokens_details"),
            "completion_tokens": usage["output_tokens"],
        }
    else:
        reply.usage = {}


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        return
    yield from message.get(_REASONING, ())
    if message["content"]:
        # Without its phase, a model takes its own remark between calls for its final answer.
        yield {key: message[key] for key in ("role", "content", _PHASE) if key in message}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}
