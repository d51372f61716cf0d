"""Gemini CLI's settings and variables: the user's login is kept, and all else of theirs stays out."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.homes import project_settings, user_settings
from pytest_autogpt.core.trees import Tree, dig

ATTEMPTS = 3
"""How often Gemini CLI tries a request. Its default takes minutes to report an outage."""

_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env")
_LOGIN_KINDS = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}
_BEHAVIOUR_VARIABLE = re.compile(r"GEMINI_(CLI|CLI_IDE_\w+|SANDBOX\w*|(WRITE_)?SYSTEM_MD|PROMPT_\w+)|SANDBOX")


def user_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def login_files() -> list[Path]:
    return [user_folder() / name for name in _LOGIN_FILES if (user_folder() / name).is_file()]


def login_kind(env: Mapping[str, str]) -> str:
    """Return the kind of login that the user chose, or else that their variables imply, or ""."""
    chosen = dig(user_settings(user_folder() / "settings.json"), "security", "auth", "selectedType")
    file = user_folder() / ".env"
    stored = re.findall(r"^(?:export )?(\w+)=", file.read_text("utf-8-sig"), re.MULTILINE) if file.is_file() else []
    given = {*stored, *(name for name, value in env.items() if value not in ("", "false"))}
    return str(chosen or next((kind for name, kind in _LOGIN_KINDS.items() if name in given), ""))


def confined(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the user-level settings of a trial."""
    own = user_settings(user_folder() / "settings.json")
    model = dig(own, "model", "name")
    return {
        "security": {
            "auth": (dig(own, "security", "auth") or {}) | {"selectedType": login_kind(env)},
            # This keeps keys out of its commands' variables.
            "environmentVariableRedaction": {"enabled": True},
        },
        "model": {"name": model} if model else {},
        "general": {"maxAttempts": ATTEMPTS, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "advanced": {"ignoreLocalEnv": True},
        "tools": {"exclude": ["web_fetch", "google_web_search"]},
    }


def variables(inherited: Mapping[str, str], home: Path) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if not _BEHAVIOUR_VARIABLE.fullmatch(name)}
    return kept | {
        "GEMINI_CLI_HOME": str(home),
        # It reads the project's settings before --skip-trust takes effect.
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }


def instruction_names(files: Tree) -> list[str]:
    """Return the names of the instruction files that it loads in a project with these agent files."""
    named = dig(project_settings(files.get(".gemini/settings.json")), "context", "fileName")
    return [*([named] if isinstance(named, str) else named if isinstance(named, list) else []), "GEMINI.md"]
