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

_NOT_IN_A_TOOL_NAME = re.compile(r"[^\w-]", re.ASCII)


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
        name = _NOT_IN_A_TOOL_NAME.sub("_", self.name)[:64] or "unnamed"
        arguments = _encodable(self.arguments) if self.is_valid else "{}"
        sent: Message = {
            "id": self.id,
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        if self.extra:
            sent["extra_content"] = self.extra
        return sent


@dataclass
class _Entry:
    """A group of messages that is kept, summarised or dropped as a whole."""

    kind: Literal["note", "step", "summary"]
    messages: list[Message]
    summary: str = ""


class Conversation:
    """One agent's messages, which are compacted when they grow past `size` tokens."""

    def __init__(self, who: str, system: str, goal: str, size: int) -> None:
        self.who = who
        self.size = size
        self.stalls = 0
        self._system = system
        self._entries: list[_Entry] = []
        self.note(goal)

    def note(self, text: str) -> None:
        """Add a message that compacting leaves alone, such as a goal, a skill or a lesson."""
        self._entries.append(_Entry("note", [_user(text)]))

    def step(self, text: str, thoughts: Message, results: list[tuple[Call, str]], answer: str = "") -> None:
        """Add a reply of the model's with the results of its tool calls, or with `answer` if it made none."""
        messages = [_assistant(text, thoughts, [call for call, _ in results])]
        for call, result in results:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": _encodable(result)})
        if not results:
            messages.append(_user(answer))
        entry = _Entry("step", messages, _summary_of(text, results))
        # A skill is for all of the work that follows.
        if any(call.name == "load_skill" for call, _ in results):
            entry.kind = "note"
        self._entries.append(entry)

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
        for entry in self._entries:
            for message in entry.messages:
                previous = merged[-1]
                # Some servers let only the assistant speak after the user or a tool.
                if message["role"] == "user" and previous["role"] in ("user", "tool"):
                    content = f"{previous['content']}\n\n{message['content']}"
                    merged[-1] = previous | {"content": content}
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
        if spare_newest:
            steps = steps[:-1]
        for entry in steps:
            if self._tokens() > room:
                entry.kind = "summary"
                entry.messages = [_user(entry.summary)]
        for entry in self._entries:
            if entry.kind == "summary" and self._tokens() > max(room, self.size):
                entry.messages = []

    def _tokens(self) -> int:
        return tokens_in([self._system, [entry.messages for entry in self._entries]])


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _summary_of(text: str, results: list[tuple[Call, str]]) -> str:
    """Return the one line that stands for a step once it has been compacted."""
    parts = []
    if said := one_line(text):
        parts.append(said)
    for call, result in results:
        parts.append(f"{call.name} {one_line(call.arguments, 100)} -> {one_line(result, 80)}")
    return f"(Earlier: {'; '.join(parts)})"


def _assistant(text: str, thoughts: Message, calls: list[Call]) -> Message:
    if not text and not calls:
        text = "(nothing)"
    message: Message = {"role": "assistant", "content": _encodable(text), **thoughts}
    if calls:
        message["tool_calls"] = [call.as_sent() for call in calls]
    return message


def _user(text: str) -> Message:
    return {"role": "user", "content": _encodable(text)}
