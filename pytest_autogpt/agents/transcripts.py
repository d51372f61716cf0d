"""A transcript as a person would read it: what the agent said and did, without the JSON around it."""

from pytest_autogpt.agents.registry import PRESETS
from pytest_autogpt.core.serialization import json_lines


def readable(transcript: str) -> str:
    """Return the transcript's events as text. One in no known format is returned as it is."""
    formats = dict.fromkeys(preset.describe_event for preset in PRESETS)
    lines = (line for event in json_lines(transcript) for describe in formats for line in describe(event))
    return "\n".join(lines) or transcript
