"""Reading ``.pre-commit-config.yaml``."""

import re
import shlex
from dataclasses import dataclass, field

import msgspec
import yaml

from pytest_autogpt.checks.tools import Tool
from pytest_autogpt.core.trees import Tree, text_of

FILE = ".pre-commit-config.yaml"

_HOOK_IDS = {
    "ruff": "ruff check",
    "black-jupyter": "black",
    "go-fmt": "gofmt",
    "clippy": "cargo clippy",
}
_FROZEN_REV = re.compile(r"rev:\s*['\"]?(\w+)['\"]?\s*#\s*(?:frozen:\s*)?(v?\d\S*)")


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
        has_subcommand = bool(self.args) and self.args[0] in ("check", "format")
        if program.endswith("ruff") and not has_subcommand:
            program += " check"
        # With no entry, the id is all that is known: `flake8-annotations` is not flake8.
        if not self.entry and program != tool.words:
            return None
        arguments = list(map(str, self.args))
        # That is the default of mypy's mirror, which runs without the project's dependencies.
        if not arguments and program == "mypy" and self.version:
            arguments = ["--ignore-missing-imports"]
        return tool.arguments_in(f"{program} {shlex.join(arguments)}")


def hooks_of(tree: Tree) -> list[Hook]:
    """Return a commit's hooks. A file that cannot be read, as in an old commit, has none."""
    text = text_of(tree, FILE)
    tags_by_commit = dict(_FROZEN_REV.findall(text))
    hooks = []
    try:
        for repo in yaml.safe_load(text)["repos"]:
            rev = str(repo.get("rev", ""))
            version = _version_in(tags_by_commit.get(rev, rev))
            for hook in repo["hooks"]:
                hooks.append(msgspec.convert({**hook, "version": version}, Hook))
    except (yaml.YAMLError, msgspec.ValidationError, LookupError, TypeError, AttributeError):
        return []
    return hooks


def _version_in(tag: str) -> str:
    if version := re.fullmatch(r"v?(\d+\.\d[\w.-]*)", tag):
        return version[1]
    return ""
