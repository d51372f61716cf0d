"""Codex's settings and variables: the user's login and provider are kept, and all else of theirs stays out."""

import base64
import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import tomli

from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.homes import personal_paths
from pytest_autogpt.agents.logins import EXPIRES_SOON_S, Login
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import dig
from pytest_autogpt.runtime.variables import cache_variables

_PROVIDER_SETTINGS = (
    "model",
    "model_provider",
    "model_providers",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
)
_LOGIN_VARIABLE = re.compile(r"CODEX_(\w+_)?(KEY|TOKEN|AUTH|CERTIFICATE|URL|PROXY)(_\w+)?")
_RENEWED_AFTER_S = 8 * 24 * 3600
_RETRIES = {"request_max_retries": 2, "stream_max_retries": 2}


def _user_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()


def login_file() -> Path:
    return _user_home() / "auth.json"


def is_due_for_renewal(stored: Login) -> bool:
    """Return whether Codex will spend the refresh token of a ChatGPT login as it starts."""
    token = dig(stored, "tokens", "access_token")
    if not token:
        return False
    claims = _claims_of(token)
    if "exp" in claims:
        return bool(claims["exp"] < time.time() + EXPIRES_SOON_S)
    renewed = dig(stored, "last_refresh")
    if not renewed:
        return True
    return datetime.fromisoformat(renewed).timestamp() + _RENEWED_AFTER_S < time.time()


def _claims_of(token: str) -> Any:
    """Return what a JSON Web Token says. A token of another kind says nothing."""
    parts = token.split(".")
    if len(parts) != 3:
        return {}
    return json.loads(base64.urlsafe_b64decode(parts[1] + "=="))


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
    names = []
    for table in _user_provider().get("model_providers", {}).values():
        names.append(table.get("env_key"))
        names.extend(table.get("env_http_headers", {}).values())
    return [name for name in names if name]


def is_logged_in(env: Mapping[str, str]) -> bool:
    other_provider = _user_provider().get("model_provider", "openai") != "openai"
    keys = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY")
    return other_provider or login_file().exists() or any(env.get(key) for key in keys)


def confined(job: Job, home: Path, programs: Sequence[Path]) -> dict[str, Any]:
    """Return the contents of a config.toml that confines Codex, and keeps the user's model provider."""
    provider = _user_provider()
    for name, table in provider.get("model_providers", {}).items():
        if "base_url" in table:
            provider["model_providers"][name] = _RETRIES | table
    secrets = [*job.off_limits, *personal_paths(), _user_home(), home / "config.toml", home / "auth.json"]
    filesystem = {}
    for path in _denied(secrets, [*programs, *job.readable]):
        filesystem[str(path)] = "deny"
    for path in job.writable:
        filesystem[str(path)] = "write"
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
        "skills": {
            "bundled": {"enabled": False},
            "config": [{"path": str(path), "enabled": False} for path in _personal_skills()],
        },
        "shell_environment_policy": {"ignore_default_excludes": False, "exclude": _provider_keys()},
        "permissions": {"bench": {"extends": ":workspace", "filesystem": {":slash_tmp": "read", **filesystem}}},
    }


def _personal_skills() -> Iterator[Path]:
    """Yield the skills that Codex finds by HOME, which stays the user's so that their tools and helpers work."""
    for folder, below, files in os.walk(Path.home() / ".agents/skills", followlinks=True):
        # A link may lead back up.
        real_folder = Path(folder).resolve()
        below[:] = [name for name in below if not real_folder.is_relative_to(Path(folder, name).resolve())]
        if "SKILL.md" in files:
            skill = Path(folder, "SKILL.md")
            yield skill
            if skill.resolve() != skill:
                yield skill.resolve()


def _denied(secrets: Sequence[Path], needed: Sequence[Path]) -> Iterator[Path]:
    """Yield the paths to deny, so that `secrets` are hidden and `needed` stay readable.

    Inside a denied folder, Codex can allow writing but not reading, and it cannot deny a path a second time.
    """
    paths = {path.resolve() for path in secrets if path.exists()}
    real_needed = [path.resolve() for path in needed]
    for path in sorted(paths):
        if not paths.isdisjoint(path.parents):
            continue
        needed_inside = [other for other in real_needed if other.is_relative_to(path)]
        if not needed_inside:
            yield path
            continue
        secrets_inside = [other for other in paths if path in other.parents]
        if path not in needed_inside:
            secrets_inside += [child for child in path.iterdir() if not child.is_symlink()]
        yield from _denied(secrets_inside, needed_inside)


def variables(inherited: Mapping[str, str], home: Path) -> dict[str, str]:
    own = _provider_keys()
    env = {
        name: value
        for name, value in inherited.items()
        if not name.startswith("CODEX_") or name in own or _LOGIN_VARIABLE.fullmatch(name)
    }
    if "OPENAI_API_KEY" in env and not (login_file().exists() or "CODEX_ACCESS_TOKEN" in env):
        env.setdefault("CODEX_API_KEY", env["OPENAI_API_KEY"])
    return env | cache_variables(Path(env["TMPDIR"])) | {"CODEX_HOME": str(home)}
