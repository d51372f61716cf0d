"""A transcript as a person would read it: what the agent said and did, without the JSON around it."""

import json
from collections.abc import Iterator
from typing import Any

from pytest_autogpt.core.serialization import json_lines
from pytest_autogpt.core.trees import dig

LONGEST_LINE = 300


def readable(transcript: str) -> str:
    """A transcript in no known format is returned as it is."""
    return "\n".join(line for event in json_lines(transcript) for line in _lines(event)) or transcript


def _lines(event: dict[str, Any]) -> Iterator[str]:
    if {"event", "who", "says"} <= event.keys() and event["says"]:
        yield f"[{event['who']}] {event['says']}"
    blocks = dig(event, "message", "content")
    item = event.get("item") if event.get("type") == "item.completed" else None
    for part in blocks if isinstance(blocks, list) else [item]:
        match part:
            case {"type": "text" | "agent_message", "text": str(text)}:
                yield text
            case {"type": "tool_use", "name": name, "input": given}:
                yield _short(f"> {name} {json.dumps(given, ensure_ascii=False)}")
            case {"type": "tool_result", "is_error": True, "content": content}:
                yield _short(f"  error: {content}")
            case {"type": "command_execution", "command": command, "exit_code": status}:
                yield _short(f"> {command}") + (f"\n  exit status {status}" if status else "")
            case {"type": "file_change", "changes": list(changes)}:
                yield _short(f"> edit {', '.join(str(dig(change, 'path')) for change in changes)}")


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_LINE else text[: LONGEST_LINE - 3] + "..."
