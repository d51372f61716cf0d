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
    _open: dict[int, Call] = field(default_factory=dict)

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
        sent = self.usage.get("prompt_tokens")
        rest = (self.usage.get("total_tokens") or 0) - sent if sent else 0
        return int(max(self.usage.get("completion_tokens") or 0, rest))

    def add(self, chunk: dict[str, Any]) -> None:
        """Add a chunk of a stream, or the whole reply of a server that does not stream."""
        self.model, self.usage = chunk.get("model") or self.model, chunk.get("usage") or self.usage
        for choice in (chunk.get("choices") or [])[:1]:
            part = choice.get("delta") or choice.get("message") or {}
            content = part.get("content") or ""
            self.text += content if isinstance(content, str) else "".join(dig(each, "text") or "" for each in content)
            self.finish_reason = choice.get("finish_reason") or self.finish_reason or "stop" * ("message" in choice)
            for key in ("reasoning", "reasoning_content", "reasoning_details"):
                if part.get(key):
                    self.thoughts[key] = self.thoughts[key] + part[key] if key in self.thoughts else part[key]
            for piece in part.get("tool_calls") or []:
                self._add_to_call(piece)

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        name, arguments = dig(piece, "function", "name"), dig(piece, "function", "arguments") or ""
        index = piece.get("index") or 0
        call = self._open.get(index)
        # Some servers number no call, or all alike; others repeat the name in every piece.
        if not call or (name and (piece["id"] != call.id if piece.get("id") else arguments and call.is_valid)):
            call = self._open[index] = Call(name=name or "")
            self.calls.append(call)
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.id, call.extra = piece.get("id") or call.id, piece.get("extra_content") or call.extra
