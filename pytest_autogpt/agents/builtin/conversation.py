"""One agent's context, kept within its size."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

Message = dict[str, Any]

CHARACTERS_A_TOKEN = 3.5
AFTER_COMPACTING = 0.6
"""Well under the limit, so that the server's prompt cache is not spoilt at every step."""


def tokens_in(value: object) -> int:
    return int(len(json.dumps(value, ensure_ascii=False)) / CHARACTERS_A_TOKEN)


def one_line(text: str, length: int = 200) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 3] + "..."


@dataclass
class Call:
    name: str
    arguments: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(5)[:9])

    def as_sent(self) -> Message:
        """Servers refuse a history that holds arguments which are no JSON object."""
        try:
            is_valid = isinstance(json.loads(self.arguments), dict)
        except ValueError:
            is_valid = False
        function = {"name": self.name or "unnamed", "arguments": self.arguments if is_valid else "{}"}
        return {"id": self.id, "type": "function", "function": function}


@dataclass
class _Entry:
    kind: Literal["note", "step", "summary"]
    messages: list[Message]
    summary: str = ""


class Conversation:
    def __init__(self, who: str, system: str, goal: str, size: int) -> None:
        self.who, self.size = who, size
        self.stalls = 0
        self._system = system
        self._entries: list[_Entry] = []
        self.note(goal)

    def note(self, text: str) -> None:
        """Goals and lessons, which compacting leaves alone."""
        self._entries.append(_Entry("note", [_user(text)]))

    def step(self, text: str, results: list[tuple[Call, str]], answer: str = "") -> None:
        """A reply of the model's, with what came of its calls, or an `answer` if it made none."""
        said: Message = {"role": "assistant", "content": text or ("" if results else "(nothing)")}
        said |= {"tool_calls": [call.as_sent() for call, _ in results]} if results else {}
        replies = [{"role": "tool", "tool_call_id": call.id, "content": result} for call, result in results]
        done = [f"{call.name} {one_line(call.arguments, 100)} -> {one_line(result, 80)}" for call, result in results]
        summary = f"(Earlier: {'; '.join(filter(None, [one_line(text), *done]))})"
        self._entries.append(_Entry("step", [said, *(replies or [_user(answer)])], summary))

    def mark(self) -> int:
        return len(self._entries)

    def shrink(self, mark: int, lesson: str) -> None:
        """Put one line in place of all that came after `mark`."""
        del self._entries[mark:]
        self.note(lesson)

    def messages(self) -> list[Message]:
        if self._tokens() > self.size:
            self._compact(self.size * AFTER_COMPACTING)
        merged: list[Message] = [{"role": "system", "content": self._system}]
        for message in (message for entry in self._entries for message in entry.messages):
            # Some chat templates insist that roles alternate.
            if message["role"] == merged[-1]["role"] == "user":
                message = _user(f"{merged.pop()['content']}\n\n{message['content']}")
            merged.append(message)
        return merged

    def make_smaller(self) -> bool:
        """For a model that holds less than we were told. False if nothing more can go."""
        before = self._tokens()
        self.size = int(before * AFTER_COMPACTING)
        self._compact(self.size)
        if self._tokens() >= before:
            self._compact(self.size, spare_newest=False)
        return self._tokens() < before

    def _compact(self, room: float, *, spare_newest: bool = True) -> None:
        """The oldest steps become a line each; if that is not enough, the oldest of those lines go."""
        steps = [entry for entry in self._entries if entry.kind == "step"]
        for entry in steps[:-1] if spare_newest else steps:
            if self._tokens() > room:
                entry.kind, entry.messages = "summary", [_user(entry.summary)]
        for entry in self._entries:
            if entry.kind == "summary" and self._tokens() > max(room, self.size):
                entry.messages = []

    def _tokens(self) -> int:
        return tokens_in([self._system, [entry.messages for entry in self._entries]])


def _user(text: str) -> Message:
    return {"role": "user", "content": text}
