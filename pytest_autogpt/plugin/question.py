"""How `autogpt compare` and `autogpt audit` tell a run which variants it has, and learn what became of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_autogpt.agents.files.parts import Part
from pytest_autogpt.run.plan import Plan
from pytest_autogpt.run.variants import Request


@dataclass(eq=False)
class Question:
    """A plugin for one run. Unlike a `BatchPlugin`, it leaves the run its usual output and options."""

    requests: Sequence[Request]
    is_audit: bool = False
    refusal: Exception | None = None
    """Why the run could not start."""
    plan: Plan | None = None
    has_run: bool = False
    """Whether any item was run, and not just collected."""
    parts: list[Part] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What a reader of the answer should know of the run."""
