"""Claude Code's settings and variables: the user's login is kept, and all else of theirs stays out."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.core.errors import AutogptError

RETRIES = "4"
"""How often Claude Code retries a request. Its default of ten takes three minutes to report a bad key."""

_LOGIN_SETTINGS = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("forceLoginMethod", "forceLoginOrgUUID", "model", "modelOverrides"),
)
_LOGIN_VARIABLE = re.compile(
    r"(ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUD_ML|VERTEX)_\w+|(HTTPS?|NO|ALL)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+"
    r"|API_TIMEOUT_MS|DISABLE_(TELEMETRY|ERROR_REPORTING|PROMPT_CACHING)|CLAUDE_CONFIG_DIR"
    r"|CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE)|SKIP_\w+_AUTH|OAUTH_\w+|CLIENT_\w+|API_KEY_\w+|CERT_STORE"
    r"|PROXY_\w+|MAX_RETRIES|DISABLE_(NONESSENTIAL_TRAFFIC|EXPERIMENTAL_BETAS))",
    re.IGNORECASE,
)
_BEHAVIOUR_VARIABLE = re.compile(r"CLAUDE\w*|AI_AGENT|MAX_THINKING_TOKENS")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")


def user_login() -> dict[str, Any]:
    """Return the part of the user's own settings that says how to reach a model."""
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")
    try:
        own = dict(json.loads(path.read_bytes()))
        env = {name: str(value) for name, value in own.get("env", {}).items() if _LOGIN_VARIABLE.fullmatch(name)}
    except FileNotFoundError:
        return {"env": {}}
    except (ValueError, TypeError, AttributeError) as error:
        raise AutogptError(f"{path} may hold your gateway or login, but cannot be read: {error}. Correct it.") from None
    return {key: own[key] for key in _LOGIN_SETTINGS if key in own} | {"env": env}


def confined(snapshot: Path, login: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that confine Claude Code to `snapshot`, together with the user's `login`."""
    project = snapshot / ".claude/settings.json"
    # These settings outrank the project's, where the user's own would not.
    left_out = {"env", *(json.loads(project.read_bytes()) if project.is_file() else ())}
    return {
        "apiKeyHelper": "",
        **{key: value for key, value in login.items() if key not in left_out},
        "disableAllHooks": True,
        "disableSkillShellExecution": True,
        "autoMemoryEnabled": False,
        "claudeMdExcludes": [str(folder / name) for folder in snapshot.parents for name in _INSTRUCTIONS],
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
