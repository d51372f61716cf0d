"""Gemini CLI's settings and variables: the user's login is kept, and all else of theirs stays out."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents import clouds
from pytest_autogpt.agents.add_ons.on_disk import replace_file
from pytest_autogpt.agents.add_ons.settings import Settings
from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.homes import project_settings, user_settings, write_private
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.files import is_real_file
from pytest_autogpt.core.trees import File, Tree, dig, table_of
from pytest_autogpt.runtime.providers import GOOGLE, Provider
from pytest_autogpt.runtime.secrets import is_secret_name

ATTEMPTS = 3
"""How often Gemini CLI tries a request. Its default takes minutes to report an outage."""

VARIABLES_FILE = ".gemini/.env"

_PROJECT_SETTINGS = (
    *("$schema", "context", "contextFileName", "contextManagement", "model", "modelConfigs", "skills", "agents"),
    *("hooks", "hooksConfig", "mcpServers", "mcp", "tools", "experimental", "general", "ui", "output"),
)
_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_LOGIN_KINDS = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}
_SIGN_IN = Provider(("GOOGLE_CLOUD_PROJECT*", "CODE_ASSIST_*"), ("www.googleapis.com",))
_STORED_VARIABLE = re.compile(
    r"""^(?:export )?((?:GEMINI|GOOGLE)_\w+)\s*=\s*(["']?)(.*?)\2(?:\s+#.*)?\s*$""", re.MULTILINE
)
# With either of the last two, it takes nearly all variables from its commands.
_BEHAVIOUR_VARIABLE = re.compile(
    r"GEMINI_(CLI|CLI_IDE_\w+|SANDBOX\w*|(WRITE_)?SYSTEM_MD|PROMPT_\w+)|SANDBOX|GITHUB_SHA|SURFACE"
)


def user_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def login_files() -> list[Path]:
    return [user_folder() / name for name in _LOGIN_FILES if (user_folder() / name).is_file()]


def login_kind(env: Mapping[str, str]) -> str:
    """Return the kind of login that the user chose, or else that their variables imply, or ""."""
    chosen = dig(user_settings(user_folder() / "settings.json"), "security", "auth", "selectedType")
    given = {name for name, value in {**_stored_variables(), **env}.items() if value not in ("", "false")}
    if chosen:
        return str(chosen)
    for variable, kind in _LOGIN_KINDS.items():
        if variable in given:
            return kind
    return ""


def kept_of_projects(given: Settings) -> Settings:
    kept = {key: value for key, value in given.items() if key in _PROJECT_SETTINGS}
    if "tools" in kept:
        kept["tools"] = {key: value for key, value in table_of(kept["tools"]).items() if "sandbox" not in key}
    return kept


def strip_own_variables(place: Path) -> list[str]:
    """Take out of a project's ``.env`` the variables that would choose a login or an endpoint, and name them."""
    if not is_real_file(place):
        return []
    file = File(place.read_bytes())
    replace_file(place, file, File(_STORED_VARIABLE.sub("", file.text).encode()))
    return [name for name, _, _ in _STORED_VARIABLE.findall(file.text)]


def _settings_of(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the user-level settings of a trial."""
    own = user_settings(user_folder() / "settings.json")
    model = dig(own, "model", "name")
    return {
        "security": {
            "auth": (dig(own, "security", "auth") or {}) | {"selectedType": login_kind(env)},
            # Redaction would take the task's variables too, such as a database's address.
            "environmentVariableRedaction": {"enabled": False},
        },
        "model": {"name": model} if model else {},
        "general": {"maxAttempts": ATTEMPTS, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "advanced": {"ignoreLocalEnv": True},
        "tools": {"exclude": ["web_fetch", "google_web_search"]},
    }


def reach_of(job: Job) -> Reach:
    home = job.scratch / "home"
    reach = Reach(job)
    reach.leave_out(_BEHAVIOUR_VARIABLE)
    # The user's file may also hold secrets that are nothing to Gemini CLI, so it is not copied.
    reach.env = _stored_variables() | reach.env
    write_private(home / ".gemini/settings.json", json.dumps(_settings_of(reach.env)))
    for add_on in job.add_ons:
        if add_on.kind == "sub-agent":
            # It loads a project's only after a person has approved each, and a user's at once.
            write_private(home / add_on.path, add_on.text)
    # Google's refresh tokens can be used again, so a copy does the user's login no harm.
    for file in login_files():
        reach.write_login(home / ".gemini" / file.name, file.read_text("utf-8"))
    reach.add(GOOGLE)
    reach.add(_SIGN_IN)
    if login_kind(reach.env) == "vertex-ai":
        clouds.add_vertex(reach)
    # Its commands need no key.
    keys = [name for name in reach.env if name.startswith(("GEMINI_", "GOOGLE_")) and is_secret_name(name)]
    write_private(job.scratch / "variables.sh", "".join(f"unset {shlex.quote(name)}\n" for name in keys))
    reach.set(
        {
            "BASH_ENV": str(job.scratch / "variables.sh"),
            "GEMINI_CLI_HOME": str(home),
            # It reads the project's settings before --skip-trust takes effect.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
    )
    return reach


def _stored_variables() -> dict[str, str]:
    """Return those of Google's variables that the user keeps in Gemini CLI's own ``.env``."""
    file = user_folder() / ".env"
    if not file.is_file():
        return {}
    return {name: value for name, _, value in _STORED_VARIABLE.findall(file.read_text("utf-8-sig"))}


def instruction_names(files: Tree) -> list[str]:
    """Return the names of the instruction files that it loads in a project with these agent files."""
    named = dig(project_settings(files.get(".gemini/settings.json")), "context", "fileName")
    if isinstance(named, str):
        return [named, "GEMINI.md"]
    if isinstance(named, list):
        return [*named, "GEMINI.md"]
    return ["GEMINI.md"]
