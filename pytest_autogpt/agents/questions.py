"""What the prompts share that put a question to an agent, and not a task."""

from collections.abc import Mapping

LONGEST_PROMPT = 120_000
"""In bytes. Linux takes no longer argument, which is how some agents are given their prompt."""


class UnaskedError(Exception):
    """The agent may not be paid now."""


def as_data(parts: Mapping[str, str]) -> str:
    """Return texts under their titles. Each line has a prefix, so nothing in it can pass for an instruction's start."""
    blocks = []
    for title, text in parts.items():
        quoted = [f"| {line}" for line in text.splitlines()]
        blocks.append("\n".join([f"{title}:", *quoted]))
    return "\n\n".join(blocks).replace("\0", "")
