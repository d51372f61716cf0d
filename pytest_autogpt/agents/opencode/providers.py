"""The hosts and variables of the many providers that opencode can use."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_autogpt.agents import clouds
from pytest_autogpt.agents.homes import opencode_folder
from pytest_autogpt.agents.logins import LoginFile
from pytest_autogpt.agents.reach import Reach
from pytest_autogpt.core.trees import dig
from pytest_autogpt.runtime import providers
from pytest_autogpt.runtime.providers import Provider
from pytest_autogpt.runtime.seal.variables import matches

_KNOWN = {
    "anthropic": Provider(("ANTHROPIC_*",), providers.ANTHROPIC.hosts),
    "openai": Provider(("OPENAI_*",), providers.OPENAI.hosts),
    "google": providers.GOOGLE,
    "github-copilot": Provider((), providers.COPILOT.hosts),
    "openrouter": providers.OPENROUTER,
    "xai": Provider(("XAI_*",), ("api.x.ai",)),
    "groq": Provider(("GROQ_*",), ("api.groq.com",)),
    "mistral": Provider(("MISTRAL_*",), ("api.mistral.ai",)),
    "cerebras": Provider(("CEREBRAS_*",), ("api.cerebras.ai",)),
    "deepseek": Provider(("DEEPSEEK_*",), ("api.deepseek.com",)),
    "togetherai": Provider(("TOGETHER_*",), ("api.together.xyz",)),
    "vercel": Provider(("AI_GATEWAY_*",), ("ai-gateway.vercel.sh",)),
}
"""Those whose address is in opencode's code. Its catalogue has the others'."""

_VARIABLE_REFERENCE = re.compile(r"\{env:(\w+)\}")
_FILE_REFERENCE = re.compile(r"\{file:([^}]+)\}")


def with_keys_in(variables: Mapping[str, str]) -> list[str]:
    keys = [name for name in variables if name.endswith("API_KEY")]
    return [name for name, provider in _KNOWN.items() if any(matches(key, provider.variables) for key in keys)]


def add(reach: Reach, name: str, table: Mapping[str, Any]) -> None:
    """`table` is what the user's settings say of this provider."""
    options = table.get("options") or {}
    if name in _KNOWN:
        reach.add(_KNOWN[name])
    elif name == "amazon-bedrock":
        clouds.add_bedrock(reach, profile=options.get("profile", ""), region=options.get("region", ""))
    elif name.startswith("google-vertex"):
        clouds.add_vertex(reach, location=options.get("location", ""))
    elif name.startswith("azure"):
        clouds.add_foundry(reach, resource=options.get("resourceName", ""))
    else:
        listed = LoginFile(opencode_folder("CACHE") / "models.json").read().get(name)
        reach.pass_on(dig(listed, "env") or ())
        reach.allow_urls_in(dig(listed, "api") or "")

    text = json.dumps(table, ensure_ascii=False)
    named = _VARIABLE_REFERENCE.findall(text)
    reach.pass_on([*named, *table.get("env", ())])
    for endpoint in (options.get("baseURL"), options.get("endpoint"), table.get("api")):
        url = _VARIABLE_REFERENCE.sub(lambda reference: reach.env.get(reference[1], ""), str(endpoint or ""))
        reach.allow_urls_in(url)
    for path in _FILE_REFERENCE.findall(text):
        reach.lend_file(Path(path))
