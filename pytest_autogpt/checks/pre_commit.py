"""Reading ``.pre-commit-config.yaml``."""

import re
import shlex
from dataclasses import dataclass, field

import msgspec
import yaml

from pytest_autogpt.checks.tools import Tool
from pytest_autogpt.core.trees import Tree, text_of

FILE = ".pre-commit-config.yaml"

_HOOK_IDS = {"ruff": "ruff check", "black-jupyter": "black", "go-fmt": "gofmt", "clippy": "cargo clippy"}


@dataclass(frozen=True, kw_only=True)
class Hook:
    id: str
    entry: str = ""
    args: list[str | float] = field(default_factory=list)
    additional_dependencies: list[str] = field(default_factory=list)
    files: str = ""
    exclude: str = ""
    types: list[str] = field(default_factory=list)
    types_or: list[str] = field(default_factory=list)
    version: str = ""
    """The version of its tool, which mirrors use as their tag. A local hook has none."""

    def arguments_for(self, tool: Tool) -> str | None:
        """Return the arguments that the hook gives `tool`, or None if it runs another."""
        program = self.entry or _HOOK_IDS.get(self.id, self.id.replace("-", " "))
        if program.endswith("ruff") and not {"check", "format"} & {*self.args[:1]}:
            program += " check"
        # That is the default of mypy's mirror, which runs without the project's dependencies.
        default = ["--ignore-missing-imports"] if program == "mypy" and self.version else []
        arguments = shlex.join(map(str, self.args or default))
        # With no entry, the id is all that is known: `flake8-annotations` is not flake8.
        return tool.arguments_in(f"{program} {arguments}") if self.entry or program == tool.words else None


def hooks_of(tree: Tree) -> list[Hook]:
    """Return a commit's hooks. A file that cannot be read, as in an old commit, has none."""
    text = text_of(tree, FILE)
    frozen = dict(re.findall(r"rev:\s*['\"]?(\w+)['\"]?\s*#\s*(?:frozen:\s*)?(v?\d\S*)", text))
    try:
        return [
            msgspec.convert({**hook, "version": _version(str(repo.get("rev", "")), frozen)}, Hook)
            for repo in yaml.safe_load(text)["repos"]
            for hook in repo["hooks"]
        ]
    except (yaml.YAMLError, msgspec.ValidationError, LookupError, TypeError, AttributeError):
        return []


def _version(rev: str, frozen: dict[str, str]) -> str:
    found = re.fullmatch(r"v?(\d+\.\d[\w.-]*)", frozen.get(rev, rev))
    return found[1] if found else ""
