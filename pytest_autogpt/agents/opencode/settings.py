"""opencode's settings and variables: the user's login and providers are kept, and all else of theirs stays out."""

import json
import os
import re
import time
from functools import partial
from pathlib import Path
from typing import Any

from pytest_autogpt.agents.add_ons import hook_log
from pytest_autogpt.agents.add_ons.on_disk import declaring_files
from pytest_autogpt.agents.add_ons.settings import Settings, list_of, read
from pytest_autogpt.agents.base import Job
from pytest_autogpt.agents.homes import opencode_folder, user_settings, write_private
from pytest_autogpt.agents.logins import EXPIRES_SOON_S, Login, LoginFile, SharedLogin
from pytest_autogpt.agents.opencode import providers
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.trees import dig, table_of
from pytest_autogpt.runtime.providers import OPENCODE

_PROVIDER_SETTINGS = ("provider", "model", "small_model", "enabled_providers", "disabled_providers")
_LOGIN_VARIABLE = re.compile(r"OPENCODE_(\w+_)?(KEY|TOKEN|AUTH|URL|MODELS)(_\w+)?")
_RELATIVE_FILE_REFERENCE = re.compile(r"\{file:(?!/)")
_ENFORCED = {"share": "disabled", "autoupdate": False, "permission": {"webfetch": "deny", "websearch": "deny"}}
_CHOOSE_A_PROVIDER = ("provider", "enabled_providers", "disabled_providers", "enterprise")
# It says nothing of a plugin that cannot be loaded, so one of ours imports each again.
_LOAD_CHECK = """\
import { appendFileSync } from "node:fs";
export const LoadCheck = async ({ directory }) => {
  for (const name of NAMES) {
    await import(`${directory}/${name}`).catch((error) =>
      appendFileSync(process.env.VARIABLE, `${name}\\t127\\t${String(error.message).split("\\n")[0]}\\n`));
  }
  return {};
};
"""


def kept_of_projects(given: Settings) -> Settings:
    kept = {key: value for key, value in given.items() if key not in _CHOOSE_A_PROVIDER}
    if "plugin" in kept:
        kept["plugin"] = [plugin for plugin in list_of(kept["plugin"]) if str(plugin).startswith((".", "file:"))]
    return kept


def require_projects_provider(root: Path) -> None:
    """Refuse to run if only the project's settings give a provider its address, since snapshots lack that."""
    own = user_provider()["provider"]
    for path, file in declaring_files(root.resolve()).items():
        if "opencode.json" not in path:
            continue
        for name, table in table_of(read(path, file).get("provider")).items():
            if dig(table, "options", "baseURL") and name not in own:
                raise AutogptError(
                    f"{path} gives the provider {name} an address, but a snapshot's settings may not choose where "
                    f"requests go. Copy that provider's entry to {opencode_folder('CONFIG') / 'opencode.json'}."
                )


def user_provider() -> dict[str, Any]:
    """Return the part of the user's own settings that says how to reach a model."""
    files = [opencode_folder("CONFIG") / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    if chosen_file := os.environ.get("OPENCODE_CONFIG"):
        files.append(Path(chosen_file))
    layers = [_with_whole_paths(user_settings(file), file.parent) for file in files]
    layers.append(json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    kept = {}
    tables = {}
    for layer in layers:
        kept.update({key: layer[key] for key in _PROVIDER_SETTINGS if key in layer})
        tables.update(layer.get("provider", {}).items())
    kept["provider"] = tables
    return kept


def _with_whole_paths(own: dict[str, Any], folder: Path) -> Any:
    """A value such as ``{file:key.txt}`` is read from beside the settings or from HOME, which both move."""
    text = json.dumps(own).replace("{file:~/", f"{{file:{Path.home()}/")
    text = _RELATIVE_FILE_REFERENCE.sub(lambda start: f"{start[0]}{folder}/", text)
    return json.loads(text)


def is_due_for_renewal(logins: Login, model: str) -> bool:
    """Return whether the login for the model's provider, or with no model any login, is about to expire."""
    if not model:
        return any(_expires_soon(login) for login in logins.values())
    provider = model.partition("/")[0]
    return _expires_soon(logins.get(provider))


def _expires_soon(login: object) -> bool:
    expires_ms: float = dig(login, "expires") or 0
    return 0 < expires_ms / 1000 < time.time() + EXPIRES_SOON_S


def with_its_tools(path: str) -> str:
    """Return a PATH that ends with the programs which opencode has downloaded for the user."""
    return os.pathsep.join([path, str(opencode_folder("CACHE") / "bin")])


def stay_offline(folder: Path) -> None:
    """It installs its plugin package in each folder of settings, which would look like an agent that tries an index."""
    if folder.is_dir() and not folder.is_symlink() and not os.path.lexists(folder / ".npmrc"):
        (folder / ".npmrc").write_text("offline=true\n")


def reach_of(job: Job) -> Reach:
    home = job.scratch / "home"
    own = user_provider()
    login_file = LoginFile(opencode_folder("DATA") / "auth.json")
    model = job.model or own.get("model", "")
    reach = Reach(job)
    for name in list(reach.env):
        if name.startswith("OPENCODE") and not _LOGIN_VARIABLE.fullmatch(name):
            del reach.env[name]
    reach.add(OPENCODE)

    # With no model named, it may choose any provider that has a login.
    names = {*own["provider"], *login_file.read(), *providers.with_keys_in(reach.env)}
    if model:
        names = {name.partition("/")[0] for name in (model, own.get("small_model")) if name}
    own["provider"] = {name: table for name, table in own["provider"].items() if name in names}
    for name in sorted(names):
        providers.add(reach, name, own["provider"].get(name, {}))
    reach.write_login(home / "config/opencode/opencode.json", json.dumps(own))
    stay_offline(home / "config/opencode")
    if plugins := [add_on.path for add_on in job.add_ons if add_on.kind == "plugin"]:
        code = _LOAD_CHECK.replace("VARIABLE", hook_log.VARIABLE).replace("NAMES", json.dumps(plugins))
        write_private(home / "config/opencode/plugins/load-check.js", code)
    copy = home / "data/opencode/auth.json"
    reach.while_running(SharedLogin(login_file, copy, partial(is_due_for_renewal, model=model), entries=names), copy)

    reach.allow_reading(opencode_folder("CACHE") / "bin")
    reach.set({f"XDG_{name.upper()}_HOME": str(home / name) for name in ("config", "data", "state")})
    # These settings outrank the project's.
    reach.set({"PATH": with_its_tools(reach.env["PATH"]), "OPENCODE_CONFIG_CONTENT": json.dumps(_ENFORCED)})
    return reach
