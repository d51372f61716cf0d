"""Putting back the settings and scripts of checks, as they were when the agent began."""

import posixpath
import re
from collections.abc import Iterable
from functools import partial

from pytest_autogpt.checks.scripts import ScriptFinder
from pytest_autogpt.core.trees import SYMLINK, File, Tree, follow, overlaid, text_of
from pytest_autogpt.runners import settings
from pytest_autogpt.tasks.context import TaskContext

_SETTINGS = re.compile(
    r"(^|/)(\.?ruff\.toml|\.flake8|\.?mypy\.ini|\.?pylintrc|\.isort\.cfg|pyrightconfig\.json"
    r"|setup\.cfg|tox\.(ini|toml)"
    r"|\.(eslint|prettier|markdownlint|stylelint)(rc|ignore)?(\.[^/]*)?"
    r"|(eslint|prettier)\.config\.\w+|biome\.jsonc?|[jt]sconfig[^/]*\.json"
    r"|\.?(clippy|rustfmt)\.toml|\.golangci\.\w+|\.cargo/config(\.toml)?|rust-toolchain(\.toml)?"
    r"|\.editorconfig|\.(git)?ignore|\.pre-commit-config\.yaml|\.npmrc|(site|user)customize\.py)$"
)
_PACKAGE_JSON: settings.Keys = (
    ("eslintConfig",),
    ("eslintIgnore",),
    ("prettier",),
    ("scripts",),
    ("devDependencies",),
    ("overrides",),
    ("pnpm",),
)
_SHARED: dict[str, settings.Merger] = {
    "pyproject.toml": partial(settings.merge_toml, (("tool",), ("project", "requires-python"))),
    "Cargo.toml": partial(settings.merge_toml, (("lints",), ("workspace", "lints"))),
    "package.json": partial(settings.merge_json, _PACKAGE_JSON),
}


class CheckProtection:
    """Knows which of one task's paths decide what these commands say."""

    def __init__(self, context: TaskContext, commands: Iterable[str]) -> None:
        self._context = context
        # A script that came with the real fix is the only version that there is.
        self._known = context.fixed | context.shown
        self._finder = ScriptFinder(self._known, context.task.source_files)
        settings_files = set(filter(_is_settings, context.shown))
        needed = self._finder.with_helpers(settings_files)
        for command in commands:
            needed |= self._finder.of_command(command)
        self.scripts = {path for path in needed if not _is_settings(path)}

    def covers(self, path: str) -> bool:
        """Return whether `path` is a check's own, and so is not what its findings are about."""
        return path in self.scripts or _is_settings(path)

    def text_of(self, command: str) -> str:
        """Return a command with the scripts that it runs, to look for tools in."""
        texts = [command]
        for path in self._finder.of_command(command):
            if not _is_settings(path):
                texts.append(text_of(self._known, path))
        return "\n".join(texts)

    def restore(self, tree: Tree) -> Tree:
        shown = self._context.shown
        restored: dict[str, File | None] = {}
        for path in tree.keys() | shown.keys():
            edited = tree.get(path)
            original = shown.get(path)
            if edited == original:
                continue
            if merge := _SHARED.get(posixpath.basename(path)):
                restored[path] = settings.with_runner_settings(merge, edited, original, original)
            elif _SETTINGS.search(path) or self._shadows_a_tool(path) or _leads_outside(tree, path):
                restored[path] = original
        for path in self.scripts:
            restored[path] = self._known[path]
        return overlaid(tree, restored)

    def _shadows_a_tool(self, path: str) -> bool:
        """Return whether `path` is a new module, such as mypy.py, that `python -m` would start."""
        if path in self._known or not path.endswith(".py"):
            return False
        module = re.split(r"[./]", path)[0]
        return module in {*self._finder.modules, "mypy", "flake8"}


def _is_settings(path: str) -> bool:
    return bool(_SETTINGS.search(path)) or posixpath.basename(path) in _SHARED


def _leads_outside(tree: Tree, path: str) -> bool:
    return path in tree and tree[path].mode == SYMLINK and follow(tree, path) is None
