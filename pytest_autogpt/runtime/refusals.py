"""Saying what the seal refused, and which line of the config would allow it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pytest_autogpt.core.hosts import Address

MOST_NAMED = 4

Key = Literal["test_hosts", "agent_hosts", "pass_env", "sandbox_readable", "sandbox_writable"]

_IN_WORDS: dict[Key, str] = {
    "test_hosts": "a connection to {}",
    "agent_hosts": "a connection to {}",
    "pass_env": "the variable {}",
    "sandbox_readable": "reading {}",
    "sandbox_writable": "writing to {}",
}


@dataclass(frozen=True)
class Refusal:
    key: Key | None
    """With None, no line would allow it, and `value` is a sentence."""
    value: str


def explain(refusals: Iterable[Refusal]) -> str:
    """Return the sentences for a user, or "" if nothing was refused."""
    values: dict[Key, list[str]] = {}
    sentences = []
    for refusal in dict.fromkeys(refusals):
        if refusal.key:
            values.setdefault(refusal.key, []).append(refusal.value)
        else:
            sentences.append(refusal.value)
    if values:
        sentences.insert(0, _with_lines_to_add(values))
    return " ".join(sentences)


def _with_lines_to_add(values: dict[Key, list[str]]) -> str:
    what = "; ".join(_IN_WORDS[key].format(", ".join(names[:MOST_NAMED])) for key, names in values.items())
    lines = " and ".join(
        f"`{key} = {json.dumps(names[:MOST_NAMED], ensure_ascii=False)}`" for key, names in values.items()
    )
    text = f"The seal refused {what}. If that is needed, add {lines} under [bench]."
    hosts = [Address.parse(host) for host in (*values.get("test_hosts", ()), *values.get("agent_hosts", ()))]
    if any(host.ip and not host.is_loopback for host in hosts):
        text += " For any protocol but HTTP, give another machine by its name, there and to the program."
    return text
