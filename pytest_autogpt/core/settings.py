"""The config's settings, grouped by the job that needs them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from pytest_autogpt.core.config import Bench, Builtin, Config, Price
from pytest_autogpt.core.keys import as_stored

GRADING_KEYS = (
    *("test_cmd", "test_timeout", "test_globs", "source_globs"),
    *("regression", "regression_seconds", "setup_cmd", "install_cmd", "services_cmd", "env"),
)
"""The keys of ``[bench]`` that can change the verdict on a patch."""


@dataclass(frozen=True, kw_only=True)
class EnvironmentSettings:
    """How a snapshot is made ready, and where its commands run."""

    env: str
    setup_cmd: str
    install_cmd: str
    services_cmd: str
    sandbox: bool
    sandbox_writable: tuple[str, ...]
    key_variable: str
    """The variable that holds the built-in agent's key, which tests and builds must not get."""

    @classmethod
    def of(cls, config: Config) -> Self:
        bench = config.bench
        return cls(
            env=bench.env,
            setup_cmd=bench.setup_cmd,
            install_cmd=bench.install_cmd,
            services_cmd=bench.services_cmd,
            sandbox=bench.sandbox,
            sandbox_writable=bench.sandbox_writable,
            key_variable=config.builtin.api_key_env,
        )


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    """How an agent is started, and what its tokens cost."""

    model: str
    effort: str
    agent_args: tuple[str, ...]
    timeout: float
    trial_budget: float
    prices: dict[str, Price]

    @classmethod
    def of(cls, config: Config) -> Self:
        bench = config.bench
        return cls(
            model=bench.model,
            effort=bench.effort,
            agent_args=bench.agent_args,
            timeout=bench.timeout,
            trial_budget=bench.trial_budget,
            prices=config.prices,
        )


def changed_settings(table: Bench | Builtin) -> dict[str, object]:
    """Return the keys that differ from their defaults.

    Defaults are left out of every key, so that a setting added in a later release orphans no stored trial.
    """
    return {each.name: value for each in fields(table) if (value := getattr(table, each.name)) != each.default}


def grading_settings(changed: Mapping[str, object]) -> dict[str, object]:
    """Return the part of `changed_settings` that a verdict records."""
    return as_stored({key: changed[key] for key in GRADING_KEYS if key in changed})


def run_settings(bench: Bench) -> list[object]:
    """Return the settings by which a test run is known. Those that format 1 lacked count only where they are set."""
    later = {key: value for key in ("install_cmd", "services_cmd") if (value := getattr(bench, key))}
    return [bench.test_cmd, bench.setup_cmd, bench.env, bench.test_globs, bench.source_globs, *filter(None, [later])]
