"""From the variants that are asked for, by name or by options, to the settings and files of each."""

import difflib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.reading import read_agent_files
from pytest_autogpt.agents.registry import DRY_RUNS
from pytest_autogpt.core.config import FOLDER, LONGEST_NAME, Bench, Config, Variant, check_variant_name
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.run.recovery import AgentFinder

_MODES = {mode: Variant(agent_files=mode) for mode in get_args(AgentFilesMode)}
_FOR_THE_AGENT = ("model", "effort", "agent_args")


@dataclass(frozen=True, kw_only=True)
class Request:
    """One variant that a run is asked for."""

    name: str | None = None
    """None for the name that its agent, model and files give it."""
    variant: Variant = field(default_factory=Variant)
    """Its own choices. The run's options fill in the rest."""
    ref: str | None = None
    """The commit whose agent files are its `current` ones."""
    shares: bool = False
    """Whether the user did not name it, so that it may replay another variant's trials of the same set-up."""


@dataclass(frozen=True, kw_only=True)
class ResolvedVariant:
    name: str
    config: Config
    agent: Agent
    files: AgentFiles
    labels: dict[str, str]
    shares: bool


def requests_named(names: Sequence[str], config: Config, root: Path) -> list[Request]:
    """Return the config's variants of these names. `none`, `current` and `history` need no table."""
    known = _MODES | config.variants
    for name in names:
        if name not in known:
            [nearest] = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise AutogptError(
                f"There is no variant `{name}` to run; the nearest is `{nearest}`. Give it a table [variants.{name}] "
                f"in {FOLDER}/config.toml, or use `autogpt bench report` to compare stored results."
            )
        if names.count(name) > 1:
            raise AutogptError(f"The variant `{name}` is named twice. Name each once.")

    def from_root(variant: Variant) -> Variant:
        return replace(variant, overlay=variant.overlay and str(root / Path(variant.overlay).expanduser()))

    return [Request(name=name, variant=from_root(known[name]), shares=name not in config.variants) for name in names]


def resolve(
    requests: Sequence[Request], options: Variant, config: Config, git: Git, find_agent: AgentFinder
) -> list[ResolvedVariant]:
    """Return each request's variant. `config` has the run's options in it, but for those of `options`."""
    for key in (*_FOR_THE_AGENT, "agent_files", "overlay"):
        own = {getattr(each.variant, key) for each in requests}
        if getattr(options, key) not in (None, *own) and None not in own:
            raise AutogptError(
                f"The option for `{key}` would do nothing, since every variant has its own. Drop it, or edit them."
            )
    resolved: list[ResolvedVariant] = []
    for request in requests:
        found = _resolve(request, options, config, git, find_agent)
        numbered = (f"{found.name[: LONGEST_NAME - 4]}-{number}" for number in itertools.count(2))
        taken = {each.name.lower() for each in resolved}
        name = next(name for name in itertools.chain([found.name], numbered) if name.lower() not in taken)
        resolved.append(replace(found, name=name))
    return resolved


def _resolve(request: Request, options: Variant, config: Config, git: Git, find_agent: AgentFinder) -> ResolvedVariant:
    own = request.variant
    if request.name is not None and options.agent in DRY_RUNS:
        # Whoever asks for a free run must not get a paid one, whatever agent the config gives the variant.
        own = replace(own, agent=own.agent and options.agent)
    config = replace(config, bench=_bench(config.bench, options, own))
    bench, overlay = config.bench, own.overlay or options.overlay
    agent, folder = find_agent(bench.agent, config), None if overlay is None else Path(overlay).expanduser().absolute()
    mode = own.agent_files or options.agent_files or "history"
    files = read_agent_files(git, mode, [*own.without, *options.without], folder, request.ref)
    # A command may hold a key, so reports show only its name.
    shown_as = agent.name if "{prompt" in bench.agent else bench.agent
    name = _default_name(shown_as, bench, files, folder) if request.name is None else request.name
    if bench.agent in DRY_RUNS and request.name is not None and own != Variant():
        # A free check must not take the place of that variant's results.
        name = f"{bench.agent}+{name}"[:LONGEST_NAME]
    check_variant_name(name)
    labels = {"agent": shown_as, "overlay": (overlay or "").removeprefix(f"{git.path}/")}
    return ResolvedVariant(
        name=name,
        config=config,
        agent=agent,
        files=files,
        labels=labels | ({"ref": request.ref} if request.ref else {}),
        shares=request.shares,
    )


def _bench(bench: Bench, options: Variant, own: Variant) -> Bench:
    """A model, an effort and arguments hold only for the agent that they were given with."""
    agent = next(each for each in (own.agent, options.agent, bench.agent) if each is not None)
    chosen = bench if agent == bench.agent else replace(bench, agent=agent, model="", effort="", agent_args=())
    for layer in (options, own) if options.agent in (None, agent) else (own,):
        given = {key: value for key in _FOR_THE_AGENT if (value := getattr(layer, key)) is not None}
        chosen = replace(chosen, **given)
    return chosen


def _default_name(agent: str, bench: Bench, files: AgentFiles, overlay: Path | None) -> str:
    parts = [agent, bench.model, bench.effort, "" if files.mode == "history" else files.mode]
    parts += [*(f"without-{Path(path).name}" for path in files.without), overlay.resolve().name if overlay else ""]
    name = "+".join(re.sub(r"[^\w.-]+", "-", part).strip(".-") for part in parts if part)[:LONGEST_NAME]
    return name.lstrip("+") or "agent"
