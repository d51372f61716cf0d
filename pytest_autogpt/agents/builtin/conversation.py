"""One agent's context, kept within its size."""

import json
import re
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

from pytest_autogpt.core.text import one_line

Message = dict[str, Any]

CHARACTERS_A_TOKEN = 3.5
AFTER_COMPACTING = 0.6
"""The fraction of its size limit that a conversation is compacted to.

It is well under 1, so that the server's prompt cache is not invalidated at every step.
"""


def tokens_in(value: object) -> int:
    return int(len(json.dumps(value, ensure_ascii=False)) / CHARACTERS_A_TOKEN)


@dataclass
class Call:
    """One tool call that the model made."""

    name: str
    arguments: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(5)[:9])
    extra: object = None
    """A signature of the model's reasoning, which some servers want back."""

    @property
    def is_valid(self) -> bool:
        try:
            return isinstance(json.loads(self.arguments), dict)
        except ValueError:
            return False

    def as_sent(self) -> Message:
        """Return this call as it is sent back to the server in the conversation's history.

        Servers refuse a history that has an odd tool name, or arguments that are not a JSON object.
        """
        name = re.sub(r"[^\w-]", "_", self.name, flags=re.ASCII)[:64] or "unnamed"
        function = {"name": name, "arguments": _encodable(self.arguments) if self.is_valid else "{}"}
        return {"id": self.id, "type": "function", "function": function} | (
            {"extra_content": self.extra} if self.extra else {}
        )


@dataclass
class _Entry:
    """A group of messages that is kept, summarised or dropped as a whole."""

    kind: Literal["note", "step", "summary"]
    messages: list[Message]
    summary: str = ""


class Conversation:
    """One agent's messages, which are compacted when they grow past `size` tokens."""

    def __init__(self, who: str, system: str, goal: str, size: int) -> None:
        self.who, self.size = who, size
        self.stalls = 0
        self._system = system
        self._entries: list[_Entry] = []
        self.note(goal)

    def note(self, text: str) -> None:
        """Add a message that compacting leaves alone, such as a goal, a skill or a lesson."""
        self._entries.append(_Entry("note", [_user(text)]))

    def step(self, text: str, thoughts: Message, results: list[tuple[Call, str]], answer: str = "") -> None:
        """Add a reply of the model's with the results of its tool calls, or with `answer` if it made none."""
        said: Message = {
            "role": "assistant",
            "content": _encodable(text) or ("" if results else "(nothing)"),
            **thoughts,
        }
        said |= {"tool_calls": [call.as_sent() for call, _ in results]} if results else {}
        replies = [{"role": "tool", "tool_call_id": call.id, "content": _encodable(result)} for call, result in results]
        done = [f"{call.name} {one_line(call.arguments, 100)} -> {one_line(result, 80)}" for call, result in results]
        summary = f"(Earlier: {'; '.join(filter(None, [one_line(text), *done]))})"
        # A skill is for all of the work that follows.
        is_kept = any(call.name == "load_skill" for call, _ in results)
        self._entries.append(_Entry("note" if is_kept else "step", [said, *(replies or [_user(answer)])], summary))

    def mark(self) -> int:
        """Return the current position, for `shrink` to go back to."""
        return len(self._entries)

    def shrink(self, mark: int, lesson: str) -> None:
        """Replace everything after `mark` with the one line `lesson`."""
        del self._entries[mark:]
        self.note(lesson)

    def messages(self) -> list[Message]:
        if self._tokens() > self.size:
            self._compact(self.size * AFTER_COMPACTING)
        merged: list[Message] = [{"role": "system", "content": self._system}]
        for message in (message for entry in self._entries for message in entry.messages):
            # Some servers let only the assistant speak after the user or a tool.
            if message["role"] == "user" and merged[-1]["role"] in ("user", "tool"):
                merged[-1] = merged[-1] | {"content": f"{merged[-1]['content']}\n\n{message['content']}"}
            else:
                merged.append(message)
        return merged

    def make_smaller(self) -> bool:
        """Compact further, for a model whose context is smaller than configured. Return False if nothing can go."""
        before = self._tokens()
        self.size = int(before * AFTER_COMPACTING)
        self._compact(self.size)
        if self._tokens() >= before:
            self._compact(self.size, spare_newest=False)
        return self._tokens() < before

    def _compact(self, room: float, *, spare_newest: bool = True) -> None:
        """Replace the oldest steps with a one-line summary each. If that is not enough, drop the oldest summaries."""
        steps = [entry for entry in self._entries if entry.kind == "step"]
        for entry in steps[:-1] if spare_newest else steps:
            if self._tokens() > room:
                entry.kind, entry.messages = "summary", [_user(entry.summary)]
        for entry in self._entries:
            if entry.kind == "summary" and self._tokens() > max(room, self.size):
                entry.messages = []

    def _tokens(self) -> int:
        return tokens_in([self._system, [entry.messages for entry in self._entries]])


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _user(text: str) -> Message:
    return {"role": "user", "content": _encodable(text)}
