"""Reading the checks that an agent proposes. They are data, and one that is wrong loses none of the others."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tomli
import tomlkit

from pytest_autogpt.checks.workflows import list_of
from pytest_autogpt.core.trees import table_of

PROPOSALS_FILE = "checks.toml"
LARGEST_FILE = 1_000_000
LONGEST_RULE = 1000

_HEADER = re.compile(r"""^(?=[ \t]*(?:\[checks\.(?:[^].]+|["'].*["'])\]|\[\[(?:unchecked|checks)\]\]))""", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """One entry of the agent's file. It is stored as it was written, and judged anew by each run."""

    part: str
    says: str
    name: str = ""
    """It is empty for a rule that was left unchecked."""
    text: str
    """Its TOML."""

    def table(self) -> dict[str, Any]:
        """Return its keys. Raise ValueError if it is not valid TOML."""
        return next((table for _, table in _entries(tomli.loads(self.text))), {})


def read_proposals(text: str) -> list[Proposal]:
    try:
        return list(_proposals_in(tomli.loads(text)))
    except (ValueError, RecursionError):
        pass
    proposals: list[Proposal] = []
    for piece in _HEADER.split(text)[1:]:
        try:
            proposals += _proposals_in(tomli.loads(piece))
        except (ValueError, RecursionError):
            name = re.search(r"checks\.\"?([^\]\"]+)", piece.partition("\n")[0])
            proposals.append(
                Proposal(
                    part=_loosely(piece, "rule"), says=_loosely(piece, "says"), name=name[1] if name else "", text=piece
                )
            )
    return proposals


def _entries(document: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, table in table_of(document.get("checks")).items():
        yield name or "check", table_of(table)
    if isinstance(document.get("checks"), list):
        for table in map(table_of, document["checks"]):
            yield str(table.get("name") or "check"), {key: value for key, value in table.items() if key != "name"}
    for table in list_of(document.get("unchecked")):
        yield "", table_of(table)


def _proposals_in(document: Mapping[str, Any]) -> Iterator[Proposal]:
    for name, table in _entries(document):
        alone = {"checks": {name: table}} if name else {"unchecked": [table]}
        says = " ".join(str(table.get("says", "")).split())[:LONGEST_RULE]
        yield Proposal(part=str(table.get("rule", "")), says=says, name=name, text=tomlkit.dumps(alone))


def _loosely(piece: str, key: str) -> str:
    """Return a key's value from an entry that has a fault in another line."""
    line = re.search(rf"^\s*{key}\s*=(.*)", piece, re.MULTILINE)
    if not line:
        return ""
    try:
        return str(tomli.loads(line[0])[key])[:LONGEST_RULE]
    except (ValueError, RecursionError):
        return line[1].strip(" \"'")[:LONGEST_RULE]
