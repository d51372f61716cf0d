"""The tables of ``.autogpt/config.toml``. docs/reference.md describes each key, and `tags` explains the tags."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import AgentFilesMode
from pytest_autogpt.core.tags import Tag, tagged
from pytest_autogpt.core.work import Usage

FOLDER = ".autogpt"
DEFAULT_BUDGET = 25.0
LONGEST_NAME = 100

Seconds = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
Text = Annotated[str, msgspec.Meta(min_length=1)]
Strings = tuple[str, ...]
Objective = Literal["tests", "accepted", "cost", "time"]
RuntimeName = Literal["sealed", "container", "host"]
Prompts = Literal["message", "full"]


@tagged
@dataclass(frozen=True, kw_only=True)
class Bench:
    """The ``[bench]`` table."""

    agent: Annotated[Text, Tag.ATTEMPT] = "claude"
    model: Annotated[str, Tag.ATTEMPT] = ""
    effort: Annotated[str, Tag.ATTEMPT] = ""
    agent_args: Annotated[Strings, Tag.ATTEMPT] = ()
    timeout: Annotated[Seconds, Tag.ATTEMPT] = 1800
    budget: Annotated[Dollars | None, Tag.NO_KEY] = None
    trial_budget: Annotated[Dollars, Tag.ATTEMPT] = 0
    test_cmd: Annotated[Text, Tag.MINING, Tag.ATTEMPT, Tag.VERIFICATION, Tag.VERDICT] = "python -m pytest -q {tests}"
    setup_cmd: Annotated[str, Tag.ATTEMPT, Tag.VERIFICATION, Tag.VERDICT] = ""
    install_cmd: Annotated[str, Tag.ATTEMPT, Tag.VERIFICATION, Tag.VERDICT] = ""
    services_cmd: Annotated[str, Tag.ATTEMPT, Tag.VERIFICATION, Tag.VERDICT] = ""
    test_timeout: Annotated[Seconds, Tag.VERIFICATION, Tag.VERDICT] = 600
    env: Annotated[Literal["auto", "current", "dated"], Tag.ATTEMPT, Tag.VERIFICATION, Tag.VERDICT] = "auto"
    regression: Annotated[Literal["auto", "all", "none"], Tag.VERDICT] = "auto"
    regression_seconds: Annotated[Seconds, Tag.VERDICT] = 120
    hide_tests: Annotated[bool, Tag.ATTEMPT] = False
    prompts: Annotated[Prompts, Tag.MINING] = "full"
    sources: Annotated[Strings, msgspec.Meta(min_length=1), Tag.MINING] = ("history",)
    test_globs: Annotated[Strings, Tag.MINING, Tag.VERIFICATION, Tag.VERDICT] = ()
    source_globs: Annotated[Strings, Tag.MINING, Tag.VERIFICATION, Tag.VERDICT] = ()
    runtime: Annotated[RuntimeName, Tag.VERIFICATION, Tag.VERDICT] = "sealed"
    # Before a run, the runtime puts the image's id in `image`, whichever of these three names it.
    image: Annotated[str, Tag.ATTEMPT, Tag.VERIFICATION] = ""
    dockerfile: Annotated[str, Tag.NO_KEY] = ""
    devcontainer: Annotated[str, Tag.NO_KEY] = ""
    engine: Annotated[Literal["auto", "podman", "docker"], Tag.NO_KEY] = "auto"
    # Like the variables and files themselves, what lets them in is no part of an attempt.
    pass_env: Annotated[Strings, Tag.VERIFICATION, Tag.VERDICT] = ()
    test_hosts: Annotated[Strings, Tag.VERIFICATION, Tag.VERDICT] = ()
    agent_hosts: Annotated[Strings, Tag.ATTEMPT] = ()
    sandbox: Annotated[bool, Tag.ATTEMPT, Tag.VERIFICATION] = False
    sandbox_readable: Annotated[Strings, Tag.VERIFICATION, Tag.VERDICT] = ()
    sandbox_writable: Annotated[Strings, Tag.VERIFICATION, Tag.VERDICT] = ()
    objective: Annotated[Objective | None, Tag.NO_KEY] = None
    margin: Annotated[float, msgspec.Meta(ge=0, le=1), Tag.NO_KEY] = 0.1
    # These two are copied into each `ask` check, and count there.
    judge: Annotated[str, Tag.NO_KEY] = ""
    judge_model: Annotated[str, Tag.NO_KEY] = ""

    @property
    def image_keys(self) -> list[str]:
        """Those of the keys for an image that are given."""
        return [key for key in ("image", "dockerfile", "devcontainer") if getattr(self, key)]

    def with_image(self, image: str) -> "Bench":
        return replace(self, image=image, dockerfile="", devcontainer="")

    @property
    def invites_tests(self) -> bool:
        """Whether the agent is told that it may write tests of its own."""
        return self.hide_tests and self.prompts == "full"


@tagged
@dataclass(frozen=True, kw_only=True)
class Variant:
    """A ``[variants.NAME]`` table, or the same choices from a command line. None means not given."""

    agent: Annotated[Text | None, Tag.ATTEMPT] = None
    model: Annotated[str | None, Tag.ATTEMPT] = None
    effort: Annotated[str | None, Tag.ATTEMPT] = None
    agent_args: Annotated[Strings | None, Tag.ATTEMPT] = None
    agent_files: Annotated[AgentFilesMode | None, Tag.ATTEMPT] = None
    without: Annotated[Strings, Tag.ATTEMPT] = ()
    overlay: Annotated[Text | None, Tag.ATTEMPT] = None
    # These two are added to those of [bench], and only for the agent.
    agent_hosts: Annotated[Strings, Tag.ATTEMPT] = ()
    pass_env: Annotated[Strings, Tag.ATTEMPT] = ()


@tagged
@dataclass(frozen=True, kw_only=True)
class Price:
    """A model's prices in dollars per million tokens, for agents that report tokens and no cost."""

    input: Annotated[Dollars, Tag.NO_KEY]
    output: Annotated[Dollars, Tag.NO_KEY]
    cached_input: Annotated[Dollars | None, Tag.NO_KEY] = None
    cache_write: Annotated[Dollars | None, Tag.NO_KEY] = None

    def of(self, usage: Usage) -> float:
        """Return the cost in dollars."""
        cached_price = self.input if self.cached_input is None else self.cached_input
        write_price = self.input if self.cache_write is None else self.cache_write
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        sent = fresh * self.input + usage.cached_tokens * cached_price + usage.cache_write_tokens * write_price
        return (sent + usage.output_tokens * self.output) / 1e6


@tagged
@dataclass(frozen=True, kw_only=True)
class Evolve:
    """The ``[evolve]`` table."""

    learner: Annotated[str, Tag.NO_KEY] = ""
    learner_model: Annotated[str, Tag.NO_KEY] = ""
    budget: Annotated[Dollars | None, Tag.NO_KEY] = None
    limit: Annotated[int, msgspec.Meta(ge=0), Tag.NO_KEY] = 160
    train: Annotated[Count, Tag.NO_KEY] = 20
    candidates: Annotated[Count, Tag.NO_KEY] = 5
    screen: Annotated[Count, Tag.NO_KEY] = 12
    repeats: Annotated[Count, Tag.NO_KEY] = 2
    retest_after: Annotated[Count, Tag.NO_KEY] = 10
    baseline_days: Annotated[int, msgspec.Meta(ge=0), Tag.NO_KEY] = 14


@tagged
@dataclass(frozen=True, kw_only=True)
class Builtin:
    """The ``[builtin]`` table."""

    base_url: Annotated[str, Tag.NO_KEY] = ""
    api_key_env: Annotated[Text, Tag.NO_KEY] = "OPENAI_API_KEY"
    retries: Annotated[int, msgspec.Meta(ge=0, le=100), Tag.NO_KEY] = 4
    max_steps: Annotated[Count, Tag.ATTEMPT] = 80
    max_tokens: Annotated[Count, Tag.ATTEMPT] = 2_000_000
    max_depth: Annotated[Count, Tag.ATTEMPT] = 2
    context_tokens: Annotated[int, msgspec.Meta(ge=1000), Tag.ATTEMPT] = 24_000
    reply_tokens: Annotated[Count, Tag.ATTEMPT] = 8000
    workers: Annotated[Count, Tag.ATTEMPT] = 3


@dataclass(frozen=True, kw_only=True)
class Config:
    """The whole config file, with one field for each table."""

    bench: Bench = Bench()
    evolve: Evolve = Evolve()
    builtin: Builtin = Builtin()
    prices: dict[str, Price] = field(default_factory=dict)
    checks: dict[str, Check] = field(default_factory=dict)
    variants: dict[str, Variant] = field(default_factory=dict)

    def objective(self, *, has_hook_checks: bool = False) -> Objective:
        """Return what decides between set-ups. Unless the config says, checks have a say wherever there are any."""
        if self.bench.objective:
            return self.bench.objective
        if self.checks or has_hook_checks:
            return "accepted"
        return "tests"


def config_path(root: Path) -> Path:
    return root / FOLDER / "config.toml"


def check_variant_name(name: str, where: str = "") -> None:
    if not re.fullmatch(r"\w[\w.+-]*", name) or len(name) > LONGEST_NAME:
        raise AutogptError(
            f"{where}{name!r} cannot name a variant. Use up to {LONGEST_NAME} letters, digits and . + - _, "
            "starting with a letter or digit."
        )
