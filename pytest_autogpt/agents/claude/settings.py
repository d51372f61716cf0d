"""Claude Code's settings and variables: the user's login is kept, and all else of theirs stays out."""

import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents import clouds
from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.homes import project_settings
from pytest_autogpt.agents.keychain import KeychainLogin, password_of
from pytest_autogpt.agents.logins import EXPIRES_SOON_S, Login, LoginFile, LoginStore, SharedLogin
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import dig
from pytest_autogpt.runtime.manifest import read_file
from pytest_autogpt.runtime.providers import ANTHROPIC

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
_BEHAVIOUR_VARIABLE = re.compile(r"CLAUDE\w*|AI_AGENT|MAX_THINKING_TOKENS")
_HELPERS = ("apiKeyHelper", "awsCredentialExport")
_CLOUDS: dict[str, Callable[[Reach], None]] = {
    "CLAUDE_CODE_USE_BEDROCK": clouds.add_bedrock,
    "CLAUDE_CODE_USE_MANTLE": clouds.add_bedrock,
    "CLAUDE_CODE_USE_VERTEX": clouds.add_vertex,
    "CLAUDE_CODE_USE_FOUNDRY": clouds.add_foundry,
}
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")


def user_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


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
        left_out.update(project_settings(read_file(project)))
    instructions_above = []
    for folder in snapshot.parents:
        instructions_above += [str(folder / name) for name in _INSTRUCTIONS]
    return {
        "apiKeyHelper": "",
        **{key: value for key, value in login.items() if key not in left_out},
        "disableSkillShellExecution": True,
        "autoMemoryEnabled": False,
        "claudeMdExcludes": instructions_above,
        "permissions": {
            "blockReadsOutsideWorkingDirectories": True,
            # Otherwise the agent could write itself a skill that grants more.
            "deny": ["Edit(**/.claude/**)"],
        },
    }


def reach_of(job: Job, login: Mapping[str, Any]) -> Reach:
    """Return Claude Code's way to its model, without the variables that change its behaviour.

    Some that a parent Claude Code sets would silently drop the project's instructions, or override --effort.
    """
    reach = Reach(job)
    for name in list(reach.env):
        if _BEHAVIOUR_VARIABLE.fullmatch(name) and not _LOGIN_VARIABLE.fullmatch(name):
            del reach.env[name]
    reach.env.setdefault("CLAUDE_CODE_MAX_RETRIES", RETRIES)
    reach.set(login["env"])
    folder = job.scratch / "home/.claude"
    folder.mkdir(parents=True)
    # On the task's PATH, Claude Code itself could run the agent's code.
    reach.set(
        {"CLAUDE_CONFIG_DIR": str(folder), "DISABLE_AUTOUPDATER": "1", "PATH": os.environ.get("PATH", os.defpath)}
    )
    reach.pass_on(["API_TIMEOUT_MS", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING"])
    clouds_in_use = [add for name, add in _CLOUDS.items() if reach.env.get(name, "") not in ("", "0", "false")]
    for add_cloud in clouds_in_use:
        add_cloud(reach)
    if clouds_in_use:
        reach.pass_on(ANTHROPIC.variables)
    else:
        reach.add(ANTHROPIC)
        _lend_login(reach, folder)
    return reach


def with_helpers_outside(login: Mapping[str, Any], reach: Reach) -> dict[str, Any]:
    """Return the login's settings, in which each helper only repeats what the user's own printed outside."""
    lent = dict(login)
    for key, command in login.items():
        if key in _HELPERS and command:
            lent[key] = reach.helper_command(str(command))
        elif key.endswith(("Helper", "AuthRefresh")):
            del lent[key]
    return lent


def _lend_login(reach: Reach, folder: Path) -> None:
    store: LoginStore = LoginFile(user_folder() / ".credentials.json")
    if sys.platform == "darwin" and not store.read():
        store = KeychainLogin(_keychain_service("-credentials"))
    copy = folder / ".credentials.json"
    reach.while_running(SharedLogin(store, copy, _is_due_for_renewal, entries=["claudeAiOauth"]), copy)

    state = LoginFile(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")).read()
    account = {key: state[key] for key in ("oauthAccount", "primaryApiKey") if key in state}
    if sys.platform == "darwin" and not store.read() and (key := password_of(_keychain_service(""))):
        account["primaryApiKey"] = key
    reach.write_login(folder / ".claude.json", json.dumps(account))


def _keychain_service(kind: str) -> str:
    """Each settings folder but the usual one has items of its own."""
    suffix = ""
    if folder := os.environ.get("CLAUDE_CONFIG_DIR"):
        suffix = "-" + hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
    return f"Claude Code{kind}{suffix}"


def _is_due_for_renewal(stored: Login) -> bool:
    expires_ms = dig(stored, "claudeAiOauth", "expiresAt") or 0
    return bool(0 < expires_ms / 1000 < time.time() + EXPIRES_SOON_S)
