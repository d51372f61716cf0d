"""From the variants that are asked for, by name or by options, to the settings and files of each."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.agents.files.choice import AgentFiles
from pytest_autogpt.agents.files.reading import read_agent_files, with_installed_plugins
from pytest_autogpt.agents.registry import DRY_RUNS, AgentFinder
from pytest_autogpt.core.config import FOLDER, LONGEST_NAME, Bench, Config, Variant, check_variant_name
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import AgentFilesMode

_MODES = {mode: Variant(agent_files=mode) for mode in get_args(AgentFilesMode)}
_FOR_THE_AGENT = ("model", "effort", "agent_args")


@dataclass(frozen=True, kw_only=True)
class VariantRequest:
    """One variant that a run is asked for."""

    name: str | None = None
    """None for the name that its agent, model and files give it."""
    variant: Variant = field(default_factory=Variant)
    """Its own choices. The run's options fill in the rest."""
    default_files: AgentFilesMode = "history"
    """Its agent files, unless it or the options choose."""
    ref: str | None = None
    """The commit whose agent files are its `current` ones."""
    shares: bool = False
    """Whether the user did not name it, so that it may replay another variant's trials."""


@dataclass(frozen=True, kw_only=True)
class ResolvedVariant:
    name: str
    config: Config
    agent: Agent
    files: AgentFiles
    labels: dict[str, str]
    pass_env: tuple[str, ...]
    shares: bool
    has_default_files: bool
    """Whether it has today's agent files only by default."""


def requests_from_option(option: str | None, config: Config, root: Path) -> list[VariantRequest]:
    """Return the variants that ``--autogpt-variant`` asks for. A lone name that the config lacks is just a name."""
    if option is None or ("," not in option and option not in config.variants):
        return [VariantRequest(name=option)]
    return requests_named([name.strip() for name in option.split(",")], config, root)


def requests_named(names: Sequence[str], config: Config, root: Path) -> list[VariantRequest]:
    """Return the config's variants of these names. `none`, `current` and `history` need no table."""
    known = _MODES | config.variants
    requests = []
    for name in names:
        if name not in known:
            [nearest] = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise AutogptError(
                f"There is no variant `{name}` to run; the nearest is `{nearest}`. Give it a table [variants.{name}] "
                f"in {FOLDER}/config.toml, or use `autogpt bench report` to compare stored results."
            )
        if names.count(name) > 1:
            raise AutogptError(f"The variant `{name}` is named twice. Name each once.")
        variant = known[name]
        if variant.overlay:
            variant = replace(variant, overlay=str(root / Path(variant.overlay).expanduser()))
        requests.append(VariantRequest(name=name, variant=variant, shares=name not in config.variants))
    return requests


def resolve(
    requests: Sequence[VariantRequest], options: Variant, config: Config, git: Git, find_agent: AgentFinder
) -> list[ResolvedVariant]:
    """Return each request's variant. `config` has the run's options in it, but for those of `options`."""
    for key in (*_FOR_THE_AGENT, "agent_files", "overlay"):
        own_values = {getattr(request.variant, key) for request in requests}
        if None not in own_values and getattr(options, key) not in (None, *own_values):
            raise AutogptError(
                f"The option for `{key}` would do nothing, since every variant has its own. Drop it, or edit them."
            )
    variants: list[ResolvedVariant] = []
    for request in requests:
        variant = _resolve(request, options, config, git, find_agent)
        taken = {earlier.name.lower() for earlier in variants}
        variants.append(replace(variant, name=_unused_name(variant.name, taken)))
    return variants


def misleading_options(options: Variant, variants: Sequence[ResolvedVariant]) -> Iterator[str]:
    for variant in variants:
        name = variant.name
        for key in ("model", "effort"):
            if getattr(options, key) and not getattr(variant.config.bench, key):
                yield f"--{key} does not reach {name}, which has an agent of its own. Give it one in the config."
        if name in _MODES and name != variant.files.mode:
            yield f"{name} is only a name here. Its agent files are `{variant.files.mode}`: see --agent-files."


def _unused_name(name: str, taken: set[str]) -> str:
    numbered = (f"{name[: LONGEST_NAME - 4]}-{number}" for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([name], numbered) if candidate.lower() not in taken)


def _resolve(
    request: VariantRequest, options: Variant, config: Config, git: Git, find_agent: AgentFinder
) -> ResolvedVariant:
    own = request.variant
    if request.name is not None and own.agent and options.agent in DRY_RUNS:
        # Whoever asks for a free run must not get a paid one, whatever agent the config gives the variant.
        own = replace(own, agent=options.agent)
    bench = _bench(config.bench, options, own)
    config = replace(config, bench=bench)
    agent = find_agent(bench.agent, config)

    overlay = own.overlay or options.overlay
    folder = None if overlay is None else Path(overlay).expanduser().absolute()
    chosen_mode = own.agent_files or options.agent_files
    without = list(own.without)
    if own.agent_files != "none":
        without += options.without
    files = read_agent_files(git, chosen_mode or request.default_files, without, folder, request.ref)
    files = with_installed_plugins(files, agent, git)

    # A command may hold a key, so reports show only its name.
    agent_label = agent.name if "{prompt" in bench.agent else bench.agent
    labels = {"agent": agent_label, "overlay": (overlay or "").removeprefix(f"{git.path}/")}
    if request.ref:
        labels["ref"] = request.ref

    if request.name is None:
        name = _default_name(agent_label, bench, files, folder)
    elif bench.agent in DRY_RUNS and own != Variant():
        # A free check must not take the place of that variant's results.
        name = f"{bench.agent}+{request.name}"[:LONGEST_NAME]
    else:
        name = request.name
    check_variant_name(name)
    return ResolvedVariant(
        name=name,
        config=config,
        agent=agent,
        files=files,
        labels=labels,
        pass_env=own.pass_env,
        shares=request.shares,
        has_default_files=chosen_mode is None and files.mode == "current",
    )


def _bench(bench: Bench, options: Variant, own: Variant) -> Bench:
    """A model, an effort and arguments hold only for the agent that they were given with."""
    agent = next(name for name in (own.agent, options.agent, bench.agent) if name is not None)
    if agent != bench.agent:
        bench = replace(bench, agent=agent, model="", effort="", agent_args=())
    layers = [own]
    if options.agent in (None, agent):
        layers = [options, own]
    for layer in layers:
        given = {key: getattr(layer, key) for key in _FOR_THE_AGENT if getattr(layer, key) is not None}
        bench = replace(bench, **given)
    return replace(bench, agent_hosts=tuple(dict.fromkeys([*bench.agent_hosts, *own.agent_hosts])))


def _default_name(agent: str, bench: Bench, files: AgentFiles, overlay: Path | None) -> str:
    parts = [agent, bench.model, bench.effort]
    if files.mode != "history":
        parts.append(files.mode)
    parts += [f"without-{Path(path).name}" for path in files.without]
    if overlay:
        parts.append(overlay.resolve().name)
    name = "+".join(re.sub(r"[^\w.-]+", "-", part).strip(".-") for part in parts if part)
    return name[:LONGEST_NAME].lstrip("+") or "agent"
