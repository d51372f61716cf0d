"""The environment variables that commands in a snapshot inherit."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pytest_autogpt.core.git import GIT_LOCATION

_OUTER_PREFIXES = ("PYTEST_", "COV_CORE_", "COVERAGE_PROCESS_", "AUTOGPT_")
_OUTER_NAMES = GIT_LOCATION | {
    "_",
    "CARGO_TARGET_DIR",
    "OLDPWD",
    "PIP_PREFIX",
    "PIP_TARGET",
    "PIP_USER",
    "PYTHONHOME",
    "PYTHONOPTIMIZE",
    "PYTHONPATH",
    "PYTHONSTARTUP",
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "UV_PYTHON",
    "UV_SYSTEM_PYTHON",
    "UV_WORKING_DIR",
    "VIRTUAL_ENV",
    "VIRTUAL_ENV_PROMPT",
}
_CREDENTIAL = re.compile(
    r"\w*(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|COPILOT|OPENCODE|OPENROUTER)\w*_(KEY|TOKEN|SECRET|HEADERS)"
    r"|AWS_BEARER_TOKEN_BEDROCK|GOOGLE_(GENERATIVE_AI_)?API_KEY"
)


def clean_variables() -> dict[str, str]:
    """Return this process's variables, except those of the outer pytest run."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _OUTER_NAMES and not name.startswith(_OUTER_PREFIXES)
    }


def without_credentials(env: Mapping[str, str], *others: str) -> dict[str, str]:
    """Return `env` without model credentials or the variables named in `others`.

    Tests and builds get this, because they run what the agent wrote and their logs are stored.
    """
    kept = {}
    for name, value in env.items():
        if not _CREDENTIAL.fullmatch(name) and name not in others:
            kept[name] = value
    return kept


def cache_variables(folder: Path) -> dict[str, str]:
    """Return the variables that move tools' caches into `folder`, for a command that cannot write to the user's."""
    names = ("XDG_CACHE_HOME", "npm_config_cache", "UV_CACHE_DIR", "GOCACHE")
    return {name: str(folder / name) for name in names}
