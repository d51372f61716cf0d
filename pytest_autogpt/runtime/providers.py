"""The services that agents reach their models through: the hosts of each, and the variables that configure it."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_autogpt.runtime.seal.variables import matches


@dataclass(frozen=True)
class Provider:
    variables: tuple[str, ...]
    """Globs."""
    hosts: tuple[str, ...]
    """Each is reached by HTTPS."""


ANTHROPIC = Provider(("ANTHROPIC_*", "CLAUDE_*"), ("api.anthropic.com", "platform.claude.com", "console.anthropic.com"))
OPENAI = Provider(("OPENAI_*", "CODEX_*"), ("api.openai.com", "auth.openai.com", "chatgpt.com"))
GOOGLE = Provider(
    ("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_*", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*"),
    ("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"),
)
COPILOT = Provider(("COPILOT_*",), ("*.githubcopilot.com",))
OPENCODE = Provider(("OPENCODE_*",), ("opencode.ai", "*.opencode.ai", "models.dev"))
OPENROUTER = Provider(("OPENROUTER_*",), ("openrouter.ai",))

_OF_A_MAKER = [
    f"*{glob}" for provider in (ANTHROPIC, OPENAI, GOOGLE, COPILOT, OPENCODE, OPENROUTER) for glob in provider.variables
]


def without_model_keys(variables: Mapping[str, str], *others: str) -> dict[str, str]:
    """Return the variables without the providers' keys, or those named in `others`. This is for unsealed commands."""
    return {name: value for name, value in variables.items() if name not in others and not _is_model_key(name)}


def _is_model_key(name: str) -> bool:
    is_key = name.endswith(("_KEY", "_TOKEN", "_SECRET", "_HEADERS"))
    return (is_key and matches(name, _OF_A_MAKER)) or name == "AWS_BEARER_TOKEN_BEDROCK"
