"""The YAML front matter of a SKILL.md, which evolution and the built-in agent both read."""

import re
from typing import Any

import yaml

from pytest_autogpt.core.errors import AutogptError

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


class SkillError(AutogptError):
    """A skill cannot be used. The message says why, and what to change."""


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    parts = _FRONT_MATTER.match(text)
    if not parts:
        raise SkillError("SKILL.md must start with front matter: `name` and `description` between two --- lines.")
    try:
        # Every value stays text, as the format asks: a task id such as 12e4567890 is no number.
        fields = yaml.load(parts[1], yaml.BaseLoader)
    except yaml.YAMLError as error:
        problem = " ".join(str(error).split())[:200]
        raise SkillError(f"Its front matter is not valid YAML ({problem}). Quote values that hold a colon.") from None
    if not isinstance(fields, dict):
        raise SkillError("Its front matter must be `key: value` lines, with `name` and `description`.")
    return fields, parts[2].strip("\n").rstrip()
