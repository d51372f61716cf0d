"""How an agent worked, in one form for all agents: what it said and did, and the tokens that it used."""

from dataclasses import dataclass
from typing import Literal

AddOnKind = Literal["hook", "server", "sub-agent", "command", "plugin", "permissions", "settings"]


@dataclass(frozen=True, kw_only=True)
class Step:
    """One message or tool call of a transcript."""

    kind: Literal["message", "command", "tool"]
    text: str
    """The message, the shell command, or the tool's arguments."""
    tool: str = ""
    outcome: Literal["", "failed", "refused"] = ""
    """A refused call was never carried out."""
    error: str = ""
    by: str = ""
    """The sub-agent that took it, if it was not the main agent."""
    paths: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The tokens of one request to a model, or of several."""

    model: str
    input_tokens: int
    """All input tokens, including those that were read from or written to a cache."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int
    """All output tokens, including those of reasoning."""
    requests: int = 1


@dataclass(frozen=True, kw_only=True)
class Work:
    """The part of a run that is too large for its record, and is stored in a file of its own."""

    steps: tuple[Step, ...] = ()
    usage: tuple[Usage, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """How a run's cost was worked out from its tokens."""

    key: str
    """A key for the prices that were used. When it changes, the run is priced again."""
    is_from_config: bool = False
    unknown_models: tuple[str, ...] = ()
    assumed_usd: float = 0.0
    """What the run counts as against a cap, if a model's price is unknown."""
    earlier_usd: float = 0.0
    """What earlier starts of the same trial cost, whose tokens are not among the run's."""


@dataclass(frozen=True, kw_only=True)
class AddOnUse:
    """What became of one hook, MCP server, sub-agent, command, plugin or set of permission rules in a run."""

    name: str
    """Its name as a part."""
    kind: AddOnKind
    labels: tuple[str, ...] = ()
    """The names by which the agent's output speaks of it."""
    tokens: int = 0
    """An estimate of what its descriptions add to each request."""
    not_applied: str = ""
    """Why the agent ran without it."""
    started: bool = False
    uses: int | None = None
    """None if they cannot be counted."""
    failures: int = 0
    """How many of those ended in an error."""
    error: str = ""
    """Why it did not start, or else the last such error."""

    @property
    def failed_to_start(self) -> bool:
        return not self.started and not self.not_applied
