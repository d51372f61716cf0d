"""Which variants `autogpt compare` runs for the question that it is asked."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.core.config import Config, Variant
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.run.variants import Request, requests_named

BASE = "base"
"""The variant that has the agent files of ``--against``."""


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options that make variants. Each value of a repeated one makes a variant of its own."""

    agent: Sequence[str] = ()
    model: Sequence[str] = ()
    effort: Sequence[str] = ()
    overlay: Sequence[str] = ()
    agent_arg: Sequence[str] = ()
    agent_files: AgentFilesMode | None = None
    without: Sequence[str] = ()

    def each(self) -> list[Variant]:
        """Return a variant for every combination."""
        axes: list[Sequence[str | None]] = [self.agent, self.model, self.effort, self.overlay]
        return [
            Variant(
                agent=agent,
                model=model,
                effort=effort,
                agent_args=tuple(self.agent_arg) or None,
                agent_files=self.agent_files,
                without=tuple(self.without),
                overlay=overlay,
            )
            for agent, model, effort, overlay in itertools.product(*(axis or [None] for axis in axes))
        ]


def plan_comparison(
    names: Sequence[str], against: str | None, choices: Choices, config: Config, root: Path
) -> tuple[list[Request], Variant]:
    """Return the variants to run, with the baseline first, and the options that hold for them all."""
    given = choices.each()
    if len(given) > 1 and (names or against is not None):
        raise AutogptError(
            "A repeated --agent, --model, --effort or --overlay makes variants of its own, so it cannot go with "
            "names or --against. Ask one question at a time, or give each variant a table in the config."
        )
    named = requests_named(names, config, root)
    if against is not None:
        return _against(against, named, given[0]), given[0]
    if named:
        return [Request(name="default", shares=True)] * (len(named) == 1) + named, given[0]
    if max(map(len, (choices.agent, choices.model, choices.effort))) > 1:
        return [Request(variant=each, shares=True) for each in given], Variant()
    options = replace(given[0], agent_files=None, without=(), overlay=None)
    mode = choices.agent_files or "current"
    if not (choices.overlay or choices.without):
        return [_plain("none"), _plain(mode)], options
    changed = (Variant(agent_files=mode, without=each.without, overlay=each.overlay) for each in given)
    return [_plain(mode), *(Request(variant=each, shares=True) for each in changed)], options


def _plain(mode: AgentFilesMode) -> Request:
    return Request(name=mode, variant=Variant(agent_files=mode), shares=True)


def _against(ref: str, named: Sequence[Request], options: Variant) -> list[Request]:
    if len(named) > 1 or options.agent_files not in (None, "current"):
        raise AutogptError(
            "--against compares that commit's agent files with the checkout's, for one set-up. "
            "Name at most one variant, and drop --agent-files."
        )
    variant = replace(named[0].variant if named else Variant(), agent_files="current")
    return [
        Request(name=BASE, variant=variant, ref=ref, shares=True),
        Request(name="current", variant=variant, shares=True),
    ]
