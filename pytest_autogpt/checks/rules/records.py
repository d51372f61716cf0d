"""The rules that ``autogpt rules`` last found, which reports read."""

from dataclasses import dataclass

STORED_RULES = "rules"


@dataclass(frozen=True, kw_only=True)
class Rule:
    part: str
    says: str
    check: str | None = None
    """The name of the check that measures it."""
    followed: float | None = None
    """The share of real fixes that pass its check, of those that the check had something to look at in."""
    why: str = ""
    """Why it has no check."""
    fixes: int = 0
    """How many real fixes that share is of."""
    is_ignored: bool = False
    """Whether most of the commits that were made while the agent files had the rule fail its check."""
    visible: bool = True
    """Whether a trial could show it at all."""
    key: str = ""
    """The key of its check, which the config may have under any name."""
