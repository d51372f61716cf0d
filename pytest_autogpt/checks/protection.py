"""Putting back the settings and scripts of checks, as they were when the agent began."""

import posixpath
import re
from collections.abc import Iterable
from functools import partial

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.scripts import ScriptFinder
from pytest_autogpt.checks.targets import Targets
from pytest_autogpt.checks.tools import PLUMBING
from pytest_autogpt.core.shell import calls_in
from pytest_autogpt.core.trees import SYMLINK, File, Tree, follow, overlaid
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
_NAMED_SETTINGS = re.compile(r"[._]?([\w-]+?)(?:(?:rc|ignore|\.config)(?:\.\w+)?|\.(?:toml|ini|cfg|jsonc?|ya?ml))")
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
        programs = set()
        for command in commands:
            needed |= self._finder.of_command(command)
            calls = Targets(context.shown).calls_behind(command)
            for hook in pre_commit.hooks_run_by(calls, pre_commit.hooks_of(context.shown)):
                needed |= self._finder.of_command(hook.command)
                calls += calls_in(hook.command)
            programs |= {call.program for call in calls} - PLUMBING
        self._programs = programs
        self.scripts = {path for path in needed if not _is_settings(path)}

    def covers(self, path: str) -> bool:
        """Return whether `path` is a check's own, and so is not what its findings are about."""
        return path in self.scripts or _is_settings(path) or self._is_named_after_a_tool(path)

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
            elif self.covers(path) or self._shadows_a_tool(path) or _leads_outside(tree, path):
                restored[path] = original
        for path in self.scripts:
            restored[path] = self._known[path]
        return overlaid(tree, restored)

    def _is_named_after_a_tool(self, path: str) -> bool:
        """Return whether `path` is the settings of any program that a check runs, such as ``.oxlintrc.json``."""
        name = _NAMED_SETTINGS.fullmatch(posixpath.basename(path))
        return bool(name and name[1] in self._programs and path not in self._context.task.source_files)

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
