"""opencode's settings and variables: the user's login and providers are kept, and all else of theirs stays out."""

import json
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.homes import opencode_folder, user_settings
from pytest_autogpt.agents.logins import EXPIRES_SOON_S, Login
from pytest_autogpt.core.trees import dig

_PROVIDER_SETTINGS = ("provider", "model", "small_model", "enabled_providers", "disabled_providers")
_LOGIN_VARIABLE = re.compile(r"OPENCODE_(\w+_)?(KEY|TOKEN|AUTH|URL|MODELS)(_\w+)?")
_ENFORCED = {"share": "disabled", "autoupdate": False, "permission": {"webfetch": "deny", "websearch": "deny"}}


def personal_instructions() -> list[Path]:
    """Return the user's own instructions and skills. The rest of their folder may hold a key that a provider names."""
    return [opencode_folder("CONFIG") / name for name in ("AGENTS.md", "skill", "skills", "agent", "agents")]


def user_provider() -> dict[str, Any]:
    """Return the part of the user's own settings that says how to reach a model."""
    files = [opencode_folder("CONFIG") / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    files += [Path(os.environ["OPENCODE_CONFIG"])] if os.environ.get("OPENCODE_CONFIG") else []
    layers = [_with_whole_paths(user_settings(file), file.parent) for file in files]
    layers.append(json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    kept = {key: layer[key] for layer in layers for key in _PROVIDER_SETTINGS if key in layer}
    return kept | {"provider": {name: each for layer in layers for name, each in layer.get("provider", {}).items()}}


def _with_whole_paths(own: dict[str, Any], folder: Path) -> Any:
    """A value such as ``{file:key.txt}`` is read from beside the settings, which are about to move."""
    return json.loads(re.sub(r"\{file:(?![/~])", lambda found: f"{found[0]}{folder}/", json.dumps(own)))


def is_due_for_renewal(logins: Login, model: str) -> bool:
    """Return whether the login for the model's provider, or with no model any login, is about to expire."""
    used = [logins.get(model.partition("/")[0])] if model else logins.values()
    return any(0 < (dig(each, "expires") or 0) / 1000 < time.time() + EXPIRES_SOON_S for each in used)


def with_its_tools(path: str) -> str:
    """Return a PATH that ends with the programs which opencode has downloaded for the user."""
    return os.pathsep.join([path, str(opencode_folder("CACHE") / "bin")])


def variables(inherited: Mapping[str, str], home: Path) -> dict[str, str]:
    kept = {
        name: value
        for name, value in inherited.items()
        if not name.startswith("OPENCODE") or _LOGIN_VARIABLE.fullmatch(name)
    }
    folders = {f"XDG_{name.upper()}_HOME": str(home / name) for name in ("config", "data", "state")}
    kept["PATH"] = with_its_tools(kept["PATH"])
    # These settings outrank the project's.
    return kept | folders | {"OPENCODE_CONFIG_CONTENT": json.dumps(_ENFORCED)}
