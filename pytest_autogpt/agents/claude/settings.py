"""Claude Code's settings and variables: the user's login is kept, and all else of theirs stays out."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.homes import project_settings
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.manifest import read_file
from pytest_autogpt.runtime.variables import without_credentials

RETRIES = "4"
"""How often Claude Code retries a request. Its default of ten takes three minutes to report a bad key."""

# New providers and gateways come often, so these go by the words in a name and not by a list of names.
_LOGIN_SETTING = re.compile(
    r"model|modelOverrides|\w+Helper|(?i:\w*(auth(?!or)|credential|login|proxy|gateway|provider)\w*)"
)
_LOGIN_VARIABLE = re.compile(
    r"(ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUD_ML|VERTEX|CLAUDE_CODE_USE)_\w+|CLAUDE_CONFIG_DIR|API_TIMEOUT_MS"
    r"|DISABLE_(TELEMETRY|ERROR_REPORTING|PROMPT_CACHING)|CLAUDE_CODE_DISABLE_(NONESSENTIAL_TRAFFIC|EXPERIMENTAL_BETAS)"
    r"|(?!CLAUDE_CODE_(MESSAGING|SESSION)_)(\w+_)?(O?AUTH|TOKEN|KEY|SECRET|CREDENTIALS?|HEADERS|CERTS?|TLS|CLIENT"
    r"|PROXY|GATEWAY|PROVIDER|URL|HOST|ENDPOINT|REGION|RETRIES)(_\w+)?",
    re.IGNORECASE,
)
_CHOOSES_PROVIDER = re.compile(r"CLAUDE_CODE_USE_(?!\w*(TOOL|SEARCH))\w+|ANTHROPIC_(\w+_)?BASE_URL")
_SECRET = re.compile(r"(\w+_)?(TOKEN|KEY|SECRET|PASSWORD|PASSPHRASE|CREDENTIALS?|HEADERS)(_\w+)?")
_BEHAVIOUR_VARIABLE = re.compile(r"CLAUDE\w*|AI_AGENT|MAX_THINKING_TOKENS")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")


def user_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def has_stored_login() -> bool:
    return (user_folder() / ".credentials.json").exists()


def cloud_logins(env: Mapping[str, str]) -> list[Path]:
    """Return where the key is kept if the model is reached through a cloud provider."""
    named = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "CLAUDE_CODE_CLIENT_KEY")
    folders = [Path.home() / name for name in (".aws", ".azure", ".config/gcloud")]
    files = [Path(env[name]) for name in named if env.get(name)]
    return folders + files


def secrets_in(env: Mapping[str, str]) -> list[str]:
    """Return the names of the variables that hold, or may hold, the key to a model."""
    prefixes = ("AWS_", "AZURE_", "GOOGLE_", "ANTHROPIC_", "CLAUDE")
    candidates = [name for name in env if name.startswith(prefixes)]
    candidates.extend(user_login()["env"])
    possible_secrets = {name for name in candidates if _SECRET.fullmatch(name)}
    credentials = env.keys() - without_credentials(env).keys()
    return sorted(possible_secrets | credentials)


def require_projects_provider(root: Path) -> None:
    """Refuse to run if the project's settings choose a provider, since they are stripped from snapshots."""
    in_effect = {**os.environ, **user_login()["env"]}
    for name in (".claude/settings.json", ".claude/settings.local.json"):
        for variable in _variables_set_by(root / name):
            if _CHOOSES_PROVIDER.fullmatch(variable) and variable not in in_effect:
                raise AutogptError(
                    f"{name} sets {variable}, but a snapshot's settings may not choose where requests go. Your code "
                    f"would be sent to another provider. Export {variable}, and that provider's other variables."
                )


def _variables_set_by(settings_file: Path) -> list[str]:
    env = project_settings(read_file(settings_file.resolve())).get("env")
    if not isinstance(env, dict):
        return []
    return [name for name, value in env.items() if value not in ("", "0")]


def user_login() -> dict[str, Any]:
    """Return the part of the user's own settings that says how to reach a model."""
    path = user_folder() / "settings.json"
    try:
        own = dict(json.loads(path.read_bytes()))
        env = {}
        for name, value in own.get("env", {}).items():
            if _LOGIN_VARIABLE.fullmatch(name):
                env[name] = str(value)
    except FileNotFoundError:
        return {"env": {}}
    except (ValueError, TypeError, AttributeError) as error:
        raise AutogptError(f"{path} may hold your gateway or login, but cannot be read: {error}. Correct it.") from None
    login = {key: value for key, value in own.items() if _LOGIN_SETTING.fullmatch(key)}
    return login | {"env": env}


def confined(snapshot: Path, login: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that confine Claude Code to `snapshot`, together with the user's `login`."""
    project = snapshot / ".claude/settings.json"
    # These settings outrank the project's, where the user's own would not.
    left_out = {"env"}
    if project.is_file():
        left_out.update(json.loads(project.read_bytes()))
    instructions_above = []
    for folder in snapshot.parents:
        instructions_above += [str(folder / name) for name in _INSTRUCTIONS]
    return {
        "apiKeyHelper": "",
        **{key: value for key, value in login.items() if key not in left_out},
        "disableAllHooks": True,
        "disableSkillShellExecution": True,
        "autoMemoryEnabled": False,
        "claudeMdExcludes": instructions_above,
        "permissions": {
            "blockReadsOutsideWorkingDirectories": True,
            # Otherwise the agent could write itself a skill that grants more.
            "deny": ["Edit(**/.claude/**)"],
        },
    }


def variables(inherited: Mapping[str, str], login: Mapping[str, Any]) -> dict[str, str]:
    """Return the environment for Claude Code, without the variables that change its behaviour.

    Some that a parent Claude Code sets would silently drop the project's instructions, or override --effort.
    """
    kept = {
        name: value
        for name, value in inherited.items()
        if _LOGIN_VARIABLE.fullmatch(name) or not _BEHAVIOUR_VARIABLE.fullmatch(name)
    }
    return {"CLAUDE_CODE_MAX_RETRIES": RETRIES, **kept, **login["env"], "DISABLE_AUTOUPDATER": "1"}
