"""Codex's settings and variables: the user's login and provider are kept, and all else of theirs stays out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli

from pytest_autogpt.agents.base import Job
from pytest_autogpt.core.errors import AutogptError

_PROVIDER_SETTINGS = (
    *("model", "model_provider", "model_providers", "openai_base_url", "chatgpt_base_url"),
    *("forced_login_method", "forced_chatgpt_workspace_id"),
)
_RETRIES = {"request_max_retries": 2, "stream_max_retries": 2}


def _user_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()


def login_file() -> Path:
    return _user_home() / "auth.json"


def _user_provider() -> dict[str, Any]:
    path = _user_home() / "config.toml"
    try:
        own = tomli.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise AutogptError(f"{path} may name your model provider, but cannot be read: {error}. Correct it.") from None
    own |= own.get("profiles", {}).get(own.get("profile"), {})
    return {key: own[key] for key in _PROVIDER_SETTINGS if key in own}


def _provider_keys() -> list[str]:
    """Return the names of the variables that hold the model providers' secrets."""
    tables = _user_provider().get("model_providers", {}).values()
    return [
        name for table in tables for name in (table.get("env_key"), *table.get("env_http_headers", {}).values()) if name
    ]


def is_logged_in(env: Mapping[str, str]) -> bool:
    other_provider = _user_provider().get("model_provider", "openai") != "openai"
    return other_provider or login_file().exists() or bool(env.get("CODEX_API_KEY") or env.get("OPENAI_API_KEY"))


def confined(job: Job, home: Path, programs: Sequence[Path]) -> dict[str, Any]:
    """Return the contents of a config.toml that confines Codex, and keeps the user's model provider."""
    provider = _user_provider()
    for name, table in provider.get("model_providers", {}).items():
        provider["model_providers"][name] = _RETRIES | table if "base_url" in table else table
    secrets = [*job.off_limits, _user_home(), home / ".codex/config.toml"]
    filesystem = dict.fromkeys(map(str, _denied(secrets, [*programs, *job.readable])), "deny")
    filesystem |= dict.fromkeys(map(str, job.writable), "write")
    chosen = {"model": job.model, "model_reasoning_effort": job.effort}
    return {
        **provider,
        **{key: value for key, value in chosen.items() if value},
        "approval_policy": "never",
        "web_search": "disabled",
        # A login shell would reset PATH, and lose the task's environment.
        "allow_login_shell": False,
        "check_for_update_on_startup": False,
        "default_permissions": "bench",
        "analytics": {"enabled": False},
        "features": {"apps": False, "plugins": False, "unbounded_connection_retries": False},
        "skills": {"bundled": {"enabled": False}},
        "shell_environment_policy": {"ignore_default_excludes": False, "exclude": _provider_keys()},
        "permissions": {"bench": {"extends": ":workspace", "filesystem": {":slash_tmp": "read", **filesystem}}},
    }


def _denied(secrets: Sequence[Path], needed: Sequence[Path]) -> Iterator[Path]:
    """Yield the paths to deny, so that `secrets` are hidden and `needed` stay readable.

    Inside a denied folder, Codex can allow writing but not reading, and it cannot deny a path a second time.
    """
    paths = {path.resolve() for path in secrets if path.exists()}
    for path in sorted(paths):
        if not paths.isdisjoint(path.parents):
            continue
        inside = [each for each in map(Path.resolve, needed) if each.is_relative_to(path)]
        if not inside:
            yield path
            continue
        rest = [] if path in inside else [child for child in path.iterdir() if not child.is_symlink()]
        yield from _denied([*rest, *(each for each in paths if path in each.parents)], inside)


def variables(inherited: Mapping[str, str], home: Path) -> dict[str, str]:
    kept = {"CODEX_API_KEY", "CODEX_CA_CERTIFICATE", *_provider_keys()}
    env = {name: value for name, value in inherited.items() if name in kept or not name.startswith("CODEX_")}
    if "OPENAI_API_KEY" in env and not login_file().exists():
        env.setdefault("CODEX_API_KEY", env["OPENAI_API_KEY"])
    # These toolchains live in the real home.
    for name, folder in (("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo"), ("GOPATH", "go")):
        if (Path.home() / folder).exists():
            env.setdefault(name, str(Path.home() / folder))
    return env | {"HOME": str(home), "CODEX_HOME": str(home / ".codex")}
