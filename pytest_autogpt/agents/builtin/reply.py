"""Putting a reply together from a stream, in the several ways that servers send one."""

import json
from dataclasses import dataclass, field
from typing import Any

from pytest_autogpt.agents.builtin.conversation import Call
from pytest_autogpt.core.trees import dig


@dataclass
class Reply:
    """One reply of the model's, as much of it as has arrived."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)
    thoughts: dict[str, Any] = field(default_factory=dict)
    """The model's reasoning, which some servers want back as they sent it."""
    finish_reason: str = ""
    model: str = ""
    usage: dict[str, Any] = field(default_factory=dict)
    _open_calls: dict[int, Call] = field(default_factory=dict)

    @property
    def has_begun(self) -> bool:
        return bool(self.text or self.calls or self.thoughts or self.usage)

    @property
    def is_whole(self) -> bool:
        if self.finish_reason:
            return self.finish_reason not in ("error", "abort")
        # A few servers give no reason. Usage comes last, and a call that was cut off does not parse.
        return bool(self.usage or (self.calls and all(call.is_valid for call in self.calls)))

    @property
    def output_tokens(self) -> int:
        """Some servers count reasoning in the total, and not among the completion's tokens."""
        completion = self.usage.get("completion_tokens") or 0
        sent = self.usage.get("prompt_tokens")
        if not sent:
            return int(max(completion, 0))
        total = self.usage.get("total_tokens") or 0
        return int(max(completion, total - sent))

    def add(self, chunk: dict[str, Any]) -> None:
        """Add a chunk of a stream, or the whole reply of a server that does not stream."""
        self.model = chunk.get("model") or self.model
        self.usage = chunk.get("usage") or self.usage
        if choices := chunk.get("choices"):
            self._add_choice(choices[0])

    def _add_choice(self, choice: dict[str, Any]) -> None:
        part = choice.get("delta") or choice.get("message") or {}
        self.text += _text_of(part.get("content") or "")
        if choice.get("finish_reason"):
            self.finish_reason = choice["finish_reason"]
        elif not self.finish_reason and "message" in choice:
            # A reply that was not streamed is whole, even if it gives no reason.
            self.finish_reason = "stop"
        for key in ("reasoning", "reasoning_content", "reasoning_details"):
            if not part.get(key):
                continue
            if key in self.thoughts:
                self.thoughts[key] = self.thoughts[key] + part[key]
            else:
                self.thoughts[key] = part[key]
        for piece in part.get("tool_calls") or []:
            self._add_to_call(piece)

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        index = piece.get("index") or 0
        call = self._open_calls.get(index)
        if not call or _starts_another_call(piece, call):
            call = Call(name=dig(piece, "function", "name") or "")
            self._open_calls[index] = call
            self.calls.append(call)
        arguments = dig(piece, "function", "arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        call.arguments += arguments
        call.id = piece.get("id") or call.id
        call.extra = piece.get("extra_content") or call.extra


def _starts_another_call(piece: dict[str, Any], call: Call) -> bool:
    """Return whether a piece of the stream begins a new tool call, although it has the same index as `call`.

    Some servers number no call, or all alike; others repeat the name in every piece.
    """
    if not dig(piece, "function", "name"):
        return False
    if piece.get("id"):
        return bool(piece["id"] != call.id)
    return bool(dig(piece, "function", "arguments")) and call.is_valid


def _text_of(content: str | list[Any]) -> str:
    if isinstance(content, str):
        return content
    return "".join(dig(block, "text") or "" for block in content)
