"""The YAML front matter of a SKILL.md, a sub-agent or a command."""

import json
import re
from typing import Any

import yaml

from pytest_autogpt.core.errors import AutogptError

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(
    r"""^([ \t]*[\w-]+:[ \t]+)(?!(?:"[^"\n]*"|'[^'\n]*'|[|>][+-]?)[ \t]*$)(\S.*)$""", re.MULTILINE
)


class SkillError(AutogptError):
    """A skill cannot be used. The message says why, and what to change."""


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the fields and the body. As agents do, this takes a value with a colon that is not in quotes."""
    parts = _FRONT_MATTER.match(text)
    if not parts:
        raise SkillError("SKILL.md must start with front matter: `name` and `description` between two --- lines.")
    try:
        fields = _load(_PLAIN_VALUE.sub(_quoted, parts[1]) if is_loose(text) else parts[1])
    except yaml.YAMLError as error:
        problem = " ".join(str(error).split())[:200]
        raise SkillError(f"Its front matter is not valid YAML ({problem}). Put its values in quotes.") from None
    if not isinstance(fields, dict):
        raise SkillError("Its front matter must be `key: value` lines, with `name` and `description`.")
    return fields, parts[2].strip("\n").rstrip()


def front_matter_of(text: str) -> dict[str, Any]:
    """Return the fields of any Markdown file's front matter. A file whose front matter cannot be read has none."""
    try:
        return split_front_matter(text.replace("\r\n", "\n"))[0]
    except SkillError:
        return {}


def is_loose(text: str) -> bool:
    """Return whether a text has front matter that is not valid YAML as it stands."""
    try:
        _load(parts[1] if (parts := _FRONT_MATTER.match(text)) else "")
    except yaml.YAMLError:
        return True
    return False


def _load(text: str) -> object:
    # Every value stays text, as the format asks: a task id such as 12e4567890 is no number.
    return yaml.load(text, yaml.BaseLoader)


def _quoted(line: re.Match[str]) -> str:
    return line[1] + json.dumps(line[2].strip(), ensure_ascii=False)
