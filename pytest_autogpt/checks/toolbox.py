"""Giving a snapshot the tools that the checks run, each at the version of the commit's day.

The agent gets the same tools as the checks that will judge its patch, and those that its hooks and servers run.
Each is a script in the ``bin`` folder of the snapshot's own Python environment, which is first on PATH.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from pytest_autogpt.agents.add_ons import scripts
from pytest_autogpt.agents.add_ons.records import TOP, AddOn
from pytest_autogpt.agents.add_ons.uses import how_to_go_on
from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.calls import calls_of
from pytest_autogpt.checks.fetched import (
    has_own_index,
    npm_program,
    packages_fetched_by,
    packages_run_with,
    pypi_program,
)
from pytest_autogpt.checks.installer import ToolInstaller
from pytest_autogpt.checks.tools import HOOK_RUNNERS, Package
from pytest_autogpt.checks.versions import Versions, name_in
from pytest_autogpt.core import launchers
from pytest_autogpt.core.errors import AddOnError, SetupError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.trees import Tree, text_of
from pytest_autogpt.runtime.interpreter import Interpreter
from pytest_autogpt.runtime.python.requirements import Requirements
from pytest_autogpt.runtime.snapshots import PreparedWorkspace, TaskSnapshots

_PRE_COMMIT = Requirements(project="", lines=("pre-commit>=4",), locked=(), indexes=())
_VIRTUAL_ENVIRONMENT = re.compile(r"^(?:\./)?(\.?venv)/bin/")
_UV_RUN_SHEBANG = re.compile(r"#!.*\buv run\b")
_RUN_PRE_COMMIT = """\
if [ "$1" = run ] || [ $# = 0 ]; then
  [ $# = 0 ] || shift
  set -- run --config {config} "$@"
fi
PRE_COMMIT_HOME={home} exec {program} "$@"
"""


@dataclass(frozen=True)
class Equipped:
    prepared: PreparedWorkspace
    problems: dict[str, str]
    """Why some of the commands lack a tool."""


def equip(
    prepared: PreparedWorkspace,
    commands: Iterable[str],
    snapshots: TaskSnapshots,
    task: Task,
    tree: Tree,
    *,
    for_agent: bool,
    add_ons: Iterable[AddOn] = (),
) -> Equipped:
    """`tree` is the code that the agent starts from, whose files name the tools' versions.

    Raise AddOnError if a package that one of `add_ons` names cannot be installed.
    """
    toolbox = _Toolbox(prepared, snapshots, task, tree, for_agent=for_agent)
    problems = {}
    for command in commands:
        try:
            toolbox.provide(command)
        except SetupError as error:
            problems[command] = str(error)
    for add_on in add_ons:
        if not add_on.not_applied:
            toolbox.provide_for(add_on)
    return Equipped(toolbox.finish(), problems)


class _Toolbox:
    def __init__(
        self, prepared: PreparedWorkspace, snapshots: TaskSnapshots, task: Task, tree: Tree, *, for_agent: bool
    ) -> None:
        assert prepared.python
        self._prepared = prepared
        self._python = prepared.python
        self._tree = tree
        self._for_agent = for_agent
        self._installer = ToolInstaller(prepared, snapshots, task, tree, for_agent=for_agent)
        self._versions = Versions(tree)
        self._uses_path = snapshots.factory.bench.env == "current"
        self._provided: set[tuple[str, bool]] = set()
        """Each program that has been provided, and whether it is run with ``python -m``."""
        self._hooks: list[pre_commit.Hook] = []
        self._hook_programs: dict[int, Path] = {}
        """For each hook that has an environment, by its position in `_hooks`, the folder of its programs."""

    def provide(self, command: str) -> None:
        for call in calls_of(command, self._tree):
            self._provide_for_call(call)

    def provide_for(self, add_on: AddOn) -> None:
        """A hook's linters are those of the checks. Any other package is no part of the project, so it is today's."""
        variables = [name for server in add_on.servers for name in server.env]
        for command in scripts.commands_of(add_on):
            for call in calls_of(command.replace(TOP, "."), self._prepared.tree):
                try:
                    self._provide_for_add_on(call, variables)
                except SetupError as error:
                    failure = f"The {add_on.kind} {add_on.name} needs packages that could not be installed: {error}."
                    raise AddOnError(f"{failure} {how_to_go_on(add_on.name)}") from None

    def _provide_for_add_on(self, call: Call, variables: Sequence[str]) -> None:
        tree = self._prepared.tree
        script = text_of(tree, call.forms[-1][0])
        if _UV_RUN_SHEBANG.match(script) and len(call.forms) == 1:
            call = Call(("uv", "run", *call.words), call.text)
        self._provide_stand_ins(call)
        self._link_virtual_environments(call)
        wanted = packages_fetched_by(call)
        if wanted and has_own_index(wanted[0], variables, text_of(tree, ".npmrc")):
            return
        own = self._prepared.workspace.code / "node_modules/.bin" / call.program
        if wanted and not own.is_file() and not self._versions.declares(call, wanted[0]):
            self._provide_package(call, wanted)
            return
        is_run_by_uv = call.words[0] == "uv" and len(call.forms) > 1
        if is_run_by_uv and not wanted:
            further_packages = packages_run_with(call, script)
            if further_packages:
                self._provide_with(call, further_packages)
        # It may be in a branch that is never taken. If not, the hook's own error tells.
        with contextlib.suppress(SetupError):
            self._provide_known_tool(call)

    def _provide_for_call(self, call: Call) -> None:
        self._provide_stand_ins(call)
        if pre_commit.hook_named_by(call) is None:
            self._provide_program(call)
        else:
            self._provide_hooks(call)

    def _provide_stand_ins(self, call: Call) -> None:
        for form in call.forms:
            if form[0] in launchers.STAND_INS:
                self._provide_stand_in(form[0])

    def _provide_known_tool(self, call: Call) -> None:
        """Provide an add-on's program at the version that judges, and none of the packages that its launcher names."""
        if any(call.program == program for program, _ in self._programs_of_hooks()):
            return
        words = call.forms[-1]
        for form in call.forms:
            if launchers.program_of(form) == "python":
                words = form
                break
        program = _VIRTUAL_ENVIRONMENT.sub("", words[0])
        self._provide_for_call(Call((program, *words[1:]), call.text))

    def _programs_of_hooks(self) -> Iterator[tuple[str, Path]]:
        """Yield the first program of each pre-commit hook that has an environment, with its folder of programs."""
        for position, folder in self._hook_programs.items():
            if calls := calls_in(self._hooks[position].command):
                yield calls[0].program, folder

    def _link_virtual_environments(self, call: Call) -> None:
        """Hooks often name ``.venv/bin``, which a snapshot lacks. It leads to the snapshot's own programs."""
        for word in call.words:
            named = _VIRTUAL_ENVIRONMENT.match(word)
            if not named:
                continue
            folder = self._prepared.workspace.code / named[1]
            if not os.path.lexists(folder):
                folder.mkdir()
                (folder / ".gitignore").write_text("*\n")
                (folder / "bin").symlink_to(self._python.prefix / "bin")
                (self._python.prefix / "bin/activate").touch()

    def _provide_package(self, call: Call, wanted: Sequence[Package]) -> None:
        requirements = [package.name for package in wanted]
        if wanted[0].index == "npm":
            programs = self._installer.from_npm(requirements, is_dated=False)
            program = programs / npm_program(call, programs.parent)
        else:
            interpreter = self._installer.from_wheels(requirements)
            program = self._installer.isolated_programs(interpreter) / pypi_program(call)
        self._write_launcher(launchers.name_for_package(call.forms[-2]), program)

    def _provide_with(self, call: Call, requirements: Sequence[str]) -> None:
        """Give a command of ``uv run`` its further packages, beside the project's."""
        interpreter = self._installer.from_wheels(requirements)
        view = self._installer.view_of(interpreter, sees_dependencies=True)
        word = call.forms[1][0]
        if word.endswith(".py"):
            program = view.prefix / "bin" / "python"
        else:
            program = view.prefix / "bin" / launchers.program_of([word])
        if os.path.lexists(program):
            self._write_launcher(launchers.name_for_package(call.words), program)

    def finish(self) -> PreparedWorkspace:
        """Return the snapshot, with access to all that it was given."""
        if self._for_agent:
            # An agent is told to run `ruff`, and not the hook that runs it.
            for program, folder in self._programs_of_hooks():
                if (program, False) not in self._provided and (folder / program).exists():
                    self._write_launcher(program, folder / program)
        if self._hooks:
            config = pre_commit.local_config(self._tree, self._hooks, self._hook_programs)
            write_whole(self._installer.folder / pre_commit.FILE, config.encode(errors="replace"))
        return self._installer.with_access()

    def _provide_program(self, call: Call) -> None:
        program = call.program
        is_module = len(call.forms) > 1 and launchers.program_of(call.forms[-2]) == "python"
        if (program, is_module) in self._provided:
            return
        own = self._prepared.workspace.code / "node_modules/.bin" / program
        if own.is_file() and not is_module:
            self._write_launcher(program, own)
        elif not self._uses_path and (package := self._versions.package_of(call)):
            try:
                self._install(package, call, is_module=is_module)
            except SetupError as error:
                raise SetupError(
                    f"{package.name} of the commit's day could not be installed: {error}. "
                    'Fix that, or set env = "current" to use the one on your PATH.'
                ) from None
        self._provided.add((program, is_module))

    def _install(self, package: Package, call: Call, *, is_module: bool) -> None:
        if package.index == "npm":
            programs = self._installer.from_npm([self._versions.npm_requirement(package, call)])
            self._write_launcher(call.program, programs / call.program)
            return
        version = self._python.base.version.rpartition(".")[0]
        interpreter = self._installer.from_pypi(self._versions.requirements(package, call), version)
        # A tool that is built on the project, as pylint is on astroid, needs the release that it was made for.
        keeps_release = not self._for_agent and self._versions.project in _needed_by(package, interpreter)
        view = self._installer.view_of(interpreter, sees_dependencies=True, keeps_release=keeps_release)
        if is_module:
            # The agent's tests must import what they will when they are graded, so for it the tool's packages go last.
            order = "zzz" if self._for_agent else "0"
            line = f"import sys; sys.path.extend({list(map(str, view.packages))!a})\n"
            (self._python.site / f"{order}_{package.name}.pth").write_text(line)
        for prefix in (Path(interpreter.prefix), view.prefix):
            if (prefix / "bin" / call.program).exists():
                self._write_launcher(call.program, prefix / "bin" / call.program)

    def _provide_hooks(self, call: Call) -> None:
        hooks = pre_commit.hooks_run_by([call], pre_commit.hooks_of(self._tree))
        for hook in hooks:
            if hook.unavailable and pre_commit.hook_named_by(call):
                raise SetupError(f"the hook {hook.id} cannot be run: {hook.unavailable}")
            if hook.unavailable or hook in self._hooks:
                continue
            if hook.index and hook.requirements:
                try:
                    self._hook_programs[len(self._hooks)] = self._environment_of(hook)
                except SetupError as error:
                    raise SetupError(f"the hook {hook.id} could not be installed: {error}") from None
            self._hooks.append(hook)
        if ("pre-commit", False) not in self._provided:
            self._provide_pre_commit()
            self._provided.add(("pre-commit", False))

    def _environment_of(self, hook: pre_commit.Hook) -> Path:
        """Return the folder of a hook's programs. As with pre-commit, they do not see the project's dependencies."""
        if hook.index == "npm":
            return self._installer.from_npm(hook.requirements)
        wanted = Requirements(project="", lines=tuple(hook.requirements), locked=(), indexes=())
        interpreter = self._installer.from_pypi([wanted], self._tools_python())
        return self._installer.isolated_programs(interpreter)

    def _provide_pre_commit(self) -> None:
        program = self._prepared.runtime.find_program("pre-commit")
        if not (self._uses_path and program):
            interpreter = self._installer.from_pypi([_PRE_COMMIT], self._tools_python(), is_dated=False)
            program = self._installer.isolated_programs(interpreter) / "pre-commit"
        script = _RUN_PRE_COMMIT.format(
            config=shlex.quote(str(self._installer.folder / pre_commit.FILE)),
            home=shlex.quote(str(self._installer.folder / "pre-commit")),
            program=shlex.quote(str(program)),
        )
        for name in HOOK_RUNNERS:
            self._python.write_script(name, f"#!/bin/sh\n{script}")

    def _provide_stand_in(self, name: str) -> None:
        script = self._installer.folder / "launchers.py"
        if not script.exists():
            write_whole(script, Path(launchers.__file__).read_bytes())
        programs = self._python.prefix / "bin"
        self._write_launcher(name, programs / "python", "-I", "-S", script, programs, name)

    def _write_launcher(self, name: str, *command: Path | str) -> None:
        self._python.write_script(name, f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')

    def _tools_python(self) -> str:
        return self._prepared.runtime.tools_python().version.rpartition(".")[0]


def _needed_by(package: Package, interpreter: Interpreter) -> set[str]:
    names: set[str] = set()
    for distribution in distributions(name=package.name, path=interpreter.paths):
        names.update(name_in(line) for line in distribution.requires or () if "extra" not in line)
    return names
