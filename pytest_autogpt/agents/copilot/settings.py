"""Copilot CLI's settings and variables: the user's login and provider are kept, and all else of theirs stays out."""

import contextlib
import json
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

from pytest_autogpt.agents import keychain
from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.copilot.github import LoginRelay
from pytest_autogpt.agents.homes import user_settings
from pytest_autogpt.agents.logins import printed_by_helper
from pytest_autogpt.agents.pricing import provider_at
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.runtime.providers import COPILOT, Provider

_LOGIN_SETTING = re.compile(r"model|\w*(token|logged_?in|auth(?!or)|proxy|provider|host)\w*", re.IGNORECASE)
_BEHAVIOUR_VARIABLE = re.compile(r"COPILOT_(CUSTOM_INSTRUCTIONS_DIRS|SKILLS_DIRS|CLI|AGENT_\w+|CACHE_HOME)")
_TOKEN_VARIABLES = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
_API_VARIABLE = "COPILOT_DEBUG_GITHUB_API_URL"
_KEY_COMMAND = "COPILOT_PROVIDER_API_KEY_COMMAND"
_KEYRING_SERVICE = "copilot-cli"


def reach_of(job: Job) -> Reach:
    reach = Reach(job)
    reach.leave_out(_BEHAVIOUR_VARIABLE)
    home = job.scratch / "home"
    users = Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")
    has_stored_token = False
    # Its token is never renewed, so a copy does the user's login no harm.
    for name in ("config.json", "settings.json"):
        kept = {key: value for key, value in user_settings(users / name).items() if _LOGIN_SETTING.fullmatch(key)}
        reach.write_login(home / name, json.dumps(kept))
        has_stored_token |= any(value for key, value in kept.items() if key.lower().endswith("tokens"))
    # With exactly this value it trusts the folder, and so loads the project's hooks and servers.
    reach.set({"COPILOT_HOME": str(home), "COPILOT_ALLOW_ALL": "true"})
    if reach.env.get(_KEY_COMMAND):
        reach.set({_KEY_COMMAND: reach.helper_command(reach.env[_KEY_COMMAND])})
    if reach.env.get("COPILOT_PROVIDER_BASE_URL"):
        reach.pass_on(COPILOT.variables)
        reach.provider = provider_at(reach.env["COPILOT_PROVIDER_BASE_URL"])
    else:
        _add_github(reach, has_stored_token=has_stored_token)
    return reach


def _add_github(reach: Reach, *, has_stored_token: bool) -> None:
    given = reach.env.get("COPILOT_GH_HOST") or reach.env.get("GH_HOST") or "github.com"
    if "://" not in given:
        given = f"//{given}"
    host = urlsplit(given).hostname or "github.com"
    reach.add(COPILOT)
    if host != "github.com":
        reach.add(Provider(("GH_HOST",), (f"copilot-api.{host}",)))
    relay = LoginRelay(reach.env.get(_API_VARIABLE) or f"https://api.{host}")
    reach.while_running(relay)
    reach.set({_API_VARIABLE: relay.url})
    token = next(filter(None, map(reach.env.get, _TOKEN_VARIABLES)), "")
    if not token and not has_stored_token:
        token = _token_in_keyring(host)
    if token:
        reach.set({"COPILOT_GITHUB_TOKEN": token})


def _token_in_keyring(host: str) -> str:
    """Return the token that ``copilot login`` or ``gh auth login`` has stored. The seal keeps Copilot from both."""
    if sys.platform == "darwin" and (token := keychain.password_of(_KEYRING_SERVICE)):
        return token
    for argv in (["secret-tool", "lookup", "service", _KEYRING_SERVICE], ["gh", "auth", "token", "--hostname", host]):
        with contextlib.suppress(AutogptError):
            if shutil.which(argv[0]) and (token := printed_by_helper(argv, os.environ).strip()):
                return token
    return ""
