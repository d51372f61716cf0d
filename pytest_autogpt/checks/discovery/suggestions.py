"""What discovery comes up with."""

from dataclasses import dataclass, field

from pytest_autogpt.core.checks import Check


@dataclass(frozen=True, kw_only=True)
class SuggestedCheck:
    name: str
    check: Check
    why: str


@dataclass(frozen=True, kw_only=True)
class Suggestions:
    checks: list[SuggestedCheck] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each of some commands, hooks and rules of the project is no check."""
