"""Codex's settings and variables: the user's login and provider are kept, and all else of theirs stays out."""

import base64
import json
import os
import re
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import tomli
import tomlkit

from pytest_autogpt.agents import clouds
from pytest_autogpt.agents.add_ons.settings import Settings, list_of
from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.logins import EXPIRES_SOON_S, Login, LoginFile, SharedLogin
from pytest_autogpt.agents.pricing import provider_at
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import dig, table_of
from pytest_autogpt.runtime.providers import OPENAI

_PROVIDER_SETTINGS = (
    "model",
    "model_provider",
    "model_providers",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
)
_PROJECT_SETTINGS = (
    *("hooks", "mcp_servers", "agents", "skills", "description", "developer_instructions", "personality"),
    *("model_verbosity", "model_reasoning_summary", "model_auto_compact_token_limit", "tool_output_token_limit"),
)
_SUB_AGENT_SETTINGS = (*_PROJECT_SETTINGS, "name", "nickname_candidates", "model", "model_reasoning_effort")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_LOGIN_VARIABLE = re.compile(r"CODEX_(\w+_)?(KEY|TOKEN|AUTH|CERTIFICATE|URL|PROXY)(_\w+)?")
_RENEWED_AFTER_S = 8 * 24 * 3600
_LOCAL_SERVERS = {"ollama": "http://localhost:11434", "lmstudio": "http://localhost:1234"}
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
    """Return the names of the variables that hold the chosen provider's secrets."""
    provider = _user_provider()
    table = provider.get("model_providers", {}).get(provider.get("model_provider"), {})
    names = [table.get("env_key"), *table.get("env_http_headers", {}).values()]
    return [name for name in names if name]


def is_logged_in(env: Mapping[str, str]) -> bool:
    other_provider = _user_provider().get("model_provider", "openai") != "openai"
    keys = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY")
    return other_provider or login_file().exists() or any(env.get(key) for key in keys)


def kept_of_projects(path: str, given: Settings) -> Settings:
    """A project's settings outrank ours, so it keeps only those of its add-ons and of how the model writes."""
    allowed = _SUB_AGENT_SETTINGS if "/agents/" in path else _PROJECT_SETTINGS
    kept = {key: value for key, value in given.items() if key in allowed}
    if servers := table_of(kept.get("mcp_servers")):
        kept["mcp_servers"] = {name: _as_required(table_of(server)) for name, server in servers.items()}
    return kept


def _as_required(server: Settings) -> Settings:
    """Without `required`, Codex goes on in silence if a server fails. It gives one hardly any variables."""
    if "command" in server:
        server = server | {"env_vars": [*list_of(server.get("env_vars")), *_PROXY_VARIABLES]}
    return server | {"required": True}


def reach_of(job: Job) -> Reach:
    """Write Codex's settings in a folder of its own, since no flag keeps out all of the user's."""
    home = job.scratch / "home/.codex"
    provider = _user_provider()
    reach = Reach(job)
    for name in list(reach.env):
        if name.startswith("CODEX_") and name not in _provider_keys() and not _LOGIN_VARIABLE.fullmatch(name):
            del reach.env[name]
    reach.set({"CODEX_HOME": str(home)})
    chosen = provider.get("model_provider", "openai")
    table = provider.get("model_providers", {}).get(chosen, {})
    if chosen == "openai" or table.get("requires_openai_auth"):
        _add_openai(reach, home)
    if "bedrock" in chosen:
        clouds.add_bedrock(reach, profile=dig(table, "aws", "profile") or "", region=dig(table, "aws", "region") or "")
    reach.pass_on(["CODEX_*", *_provider_keys()])
    urls = [
        provider.get("openai_base_url"),
        provider.get("chatgpt_base_url"),
        table.get("base_url", _LOCAL_SERVERS.get(chosen)),
    ]
    reach.allow_urls_in(*filter(None, urls))
    if "bedrock" in chosen:
        reach.provider = "aws"
    else:
        reach.provider = provider_at(table.get("base_url") or urls[0] or "")
    if "base_url" in table:
        table = _RETRIES | table
    if dig(table, "auth", "command"):
        printed = reach.helper_file([table["auth"]["command"], *table["auth"].get("args", [])])
        table["auth"] = {"command": "cat", "args": [str(printed)]}
    # The other providers' tables may hold their keys.
    provider["model_providers"] = {chosen: table} if table else {}
    reach.write_login(home / "config.toml", tomlkit.dumps(provider | _settings_of(job)))
    return reach


def _add_openai(reach: Reach, home: Path) -> None:
    reach.add(OPENAI)
    copy = home / "auth.json"
    reach.while_running(SharedLogin(LoginFile(login_file()), copy, is_due_for_renewal), copy)
    if "OPENAI_API_KEY" in reach.env and not (login_file().exists() or "CODEX_ACCESS_TOKEN" in reach.env):
        reach.env.setdefault("CODEX_API_KEY", reach.env["OPENAI_API_KEY"])


def _settings_of(job: Job) -> dict[str, Any]:
    chosen = {"model": job.model, "model_reasoning_effort": job.effort}
    return {
        **{key: value for key, value in chosen.items() if value},
        "projects": {str(job.snapshot.path): {"trust_level": "trusted"}},
        "approval_policy": "never",
        # The seal holds its commands. Its own sandbox would keep them from the services, and cannot always start.
        "sandbox_mode": "danger-full-access",
        "web_search": "disabled",
        # A login shell would reset PATH, and lose the task's environment.
        "allow_login_shell": False,
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "features": {"apps": False, "plugins": False, "unbounded_connection_retries": False},
        "skills": {"bundled": {"enabled": False}},
        "shell_environment_policy": {"exclude": ["CODEX_*KEY", "CODEX_*TOKEN", "OPENAI_*KEY", *_provider_keys()]},
    }
