"""Which variants `autogpt compare` runs for the question that it is asked."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autogpt.core.config import Config, Variant
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.run.variants import VariantRequest, requests_named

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

    def combinations(self) -> list[Variant]:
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
) -> tuple[list[VariantRequest], Variant]:
    """Return the variants to run, with the baseline first, and the options that hold for them all.

    A team asks about the set-up that it runs, so a variant has today's agent files unless it says otherwise.
    """
    requests, options = _variants_of(names, against, choices, config, root)
    return [replace(request, default_files="current") for request in requests], options


def _variants_of(
    names: Sequence[str], against: str | None, choices: Choices, config: Config, root: Path
) -> tuple[list[VariantRequest], Variant]:
    combinations = choices.combinations()
    first = combinations[0]
    if len(combinations) > 1 and (names or against is not None):
        raise AutogptError(
            "A repeated --agent, --model, --effort or --overlay makes variants of its own, so it cannot go with "
            "names or --against. Ask one question at a time, or give each variant a table in the config."
        )
    named = requests_named(names, config, root)
    if against is not None:
        return _against(against, named, first), first
    if len(named) == 1:
        return [VariantRequest(name="default", shares=True), *named], first
    if named:
        return named, first
    if max(len(choices.agent), len(choices.model), len(choices.effort)) > 1:
        return [VariantRequest(variant=variant, shares=True) for variant in combinations], Variant()

    options = replace(first, agent_files=None, without=(), overlay=None)
    mode = choices.agent_files or "current"
    if not (choices.overlay or choices.without):
        return [_with_files("none"), _with_files(mode)], options
    requests = [_with_files(mode)]
    for variant in combinations:
        changed = Variant(agent_files=mode, without=variant.without, overlay=variant.overlay)
        requests.append(VariantRequest(variant=changed, shares=True))
    return requests, options


def _with_files(mode: AgentFilesMode) -> VariantRequest:
    return VariantRequest(name=mode, variant=Variant(agent_files=mode), shares=True)


def _against(ref: str, named: Sequence[VariantRequest], options: Variant) -> list[VariantRequest]:
    if len(named) > 1 or options.agent_files not in (None, "current"):
        raise AutogptError(
            "--against compares that commit's agent files with the checkout's, for one set-up. "
            "Name at most one variant, and drop --agent-files."
        )
    variant = named[0].variant if named else Variant()
    variant = replace(variant, agent_files="current")
    return [
        VariantRequest(name=BASE, variant=variant, ref=ref, shares=True),
        VariantRequest(name="current", variant=variant, shares=True),
    ]
