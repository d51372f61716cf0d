"""Providing the tools that a check calls, each at the version of the commit's day."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pytest_autogpt.checks.findings import BrokenCheckError
from pytest_autogpt.checks.pre_commit import Hook, hooks_of
from pytest_autogpt.checks.tools import TOOLS, Tool
from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Environment, Task
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace, cache_root
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Process, Runtime
from pytest_autogpt.runtime.python import declarations
from pytest_autogpt.runtime.python.dated import dates_to_try
from pytest_autogpt.runtime.python.requirements import Requirements, every_declared
from pytest_autogpt.runtime.python.uv import BUILD_TIMEOUT_S, Uv
from pytest_autogpt.runtime.seal.toolchains import needed_by_program
from pytest_autogpt.runtime.snapshots import SnapshotFactory


@dataclass(frozen=True, kw_only=True)
class Installed:
    """Where a tool is found. With no folder, it is whatever the snapshot or the machine has."""

    programs: list[Path] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    version: tuple[int, ...] | None = None
    readable: list[Path] = field(default_factory=list)


class Toolbox:
    """The tools of one task. `tree` is the code that the agent started from, whose settings name their versions."""

    def __init__(self, factory: SnapshotFactory, task: Task, tree: Tree, environment: Environment) -> None:
        self._factory = factory
        self._tree = tree
        self._dates = dates_to_try(task)
        self._python = environment.python or factory.runtime.python().version.rpartition(".")[0]

    def provide(self, tool: Tool, workspace: Workspace) -> Installed:
        if self._factory.bench.env == "current":
            return Installed()
        if (workspace.code / "node_modules/.bin" / tool.program).exists():
            return Installed()
        try:
            if tool.index == "pypi":
                return self._from_pypi(tool, workspace)
            return self._from_npm(tool, workspace)
        except SetupError as error:
            raise BrokenCheckError(
                f"{tool.package} of the commit's day could not be installed: {error}. "
                'Fix that, or set env = "current" to use the one on your PATH.'
            ) from None

    def _hooks(self, tool: Tool) -> list[Hook]:
        """Return the pre-commit hooks that run any tool from this one's package."""
        siblings = [sibling for sibling in TOOLS if sibling.package == tool.package]
        hooks = []
        for hook in hooks_of(self._tree):
            if any(hook.arguments_for(sibling) is not None for sibling in siblings):
                hooks.append(hook)
        return hooks

    def _declared(self) -> list[Requirement]:
        try:
            return [*map(Requirement, declarations.locked_versions(self._tree)), *every_declared(self._tree)]
        except (AttributeError, TypeError, KeyError, ValueError):
            # An old commit may declare its dependencies in a shape that is not valid. The date then decides.
            return []

    def _range(self, package: str, hooks: list[Hook]) -> str:
        """Return the versions that the project asks for: its pre-commit hook's, else its pinned or declared ones."""
        ranges = [f"=={hook.version}" for hook in hooks if hook.version]
        for requirement in self._declared():
            if canonicalize_name(requirement.name) == package and requirement.specifier:
                ranges.append(str(requirement.specifier))
        pins = [versions for versions in ranges if versions.startswith("==")]
        if pins:
            return pins[0]
        if ranges:
            return ranges[0]
        return ""

    def _requirements(self, tool: Tool) -> Requirements:
        """Return the tool, its companions that the project declares, and what its hooks add."""
        hooks = self._hooks(tool)
        lines = [tool.package + self._range(tool.package, hooks)]
        declared_names = {canonicalize_name(requirement.name) for requirement in self._declared()}
        for name in sorted(declared_names):
            if re.fullmatch(tool.companions, name):
                lines.append(name + self._range(name, []))
        for hook in hooks:
            lines.extend(hook.additional_dependencies)
        return Requirements(project="", lines=tuple(lines), locked=(), indexes=())

    def _from_pypi(self, tool: Tool, workspace: Workspace) -> Installed:
        uv = Uv(self._factory.runtime, workspace.new_folder())
        environment = self._factory.dated.of_tools(self._requirements(tool), self._python, self._dates, uv)
        interpreter = self._factory.dated.provide(environment, uv)
        pin = next(pin for pin in environment.pins if pin.startswith(f"{tool.package}=="))
        if tool.imports_project:
            start = f"python -m {tool.program}"
            modules = interpreter.paths
        else:
            start = shlex.quote(f"{interpreter.prefix}/bin/{tool.program}")
            modules = []

        # A folder of its own, because the environment's also holds a `python` that would hide the project's.
        folder = workspace.root / "tools" / tool.program
        folder.mkdir(parents=True, exist_ok=True)
        launcher = folder / tool.program
        launcher.write_text(f'#!/bin/sh\nexec {start} "$@"\n')
        launcher.chmod(0o755)
        return Installed(
            programs=[folder],
            modules=modules,
            version=_numbers(pin.partition("==")[2]),
            readable=[folder, Path(interpreter.prefix), *needed_by_program(Path(interpreter.prefix, "bin/python"))],
        )

    def _from_npm(self, tool: Tool, workspace: Workspace) -> Installed:
        hooks = self._hooks(tool)
        pinned = re.match(r"==(\d+\.\d+\.\d+(-[\w.]+)?)", self._range(tool.package, hooks))
        extras: list[str] = []
        for hook in hooks:
            extras.extend(hook.additional_dependencies)
        limit = []
        if any(line.startswith(f"{tool.package}@") for line in extras):
            # A hook that pins its tool among its dependencies has a tag of its own.
            packages = extras
        elif pinned:
            packages = [f"{tool.package}@{pinned[1]}", *extras]
        else:
            packages = [tool.package, *extras]
            limit = [f"--before={self._dates[0]}"]

        folder = cache_root() / "tools" / digest([packages, limit])
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "ready").exists():
                _npm_install(self._factory.runtime, [*limit, "--", *packages], folder, workspace)
                (folder / "ready").touch()
        manifest = json.loads((folder / "node_modules" / tool.package / "package.json").read_bytes())
        packages_folder = folder / "node_modules"
        return Installed(
            programs=[packages_folder / ".bin"], version=_numbers(manifest["version"]), readable=[packages_folder]
        )


def _npm_install(runtime: Runtime, arguments: list[str], folder: Path, workspace: Workspace) -> None:
    npm = runtime.find_program("npm")
    if not npm:
        raise SetupError("it comes from npm, which is not on PATH")
    options = ["--prefix", os.fspath(folder), "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    process = Process(
        purpose="tool",
        argv=[str(npm), "install", *options, *arguments],
        cwd=folder,
        env=runtime.variables(),
        logs=workspace.new_folder(),
        timeout=BUILD_TIMEOUT_S,
    )
    done = runtime.run(process)
    if not done.ok:
        raise SetupError(f"npm install failed: {decisive_line(runtime.secrets.mask_text(done.output))}")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
