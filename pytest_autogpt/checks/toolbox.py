"""Giving a snapshot the tools that the checks run, each at the version of the commit's day.

The agent gets the same tools as the checks that will judge its patch, and those that its hooks and servers run.
Each is a script in the ``bin`` folder of the snapshot's own Python environment, which is first on PATH.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from pathlib import Path

from filelock import FileLock

from pytest_autogpt.agents.add_ons import scripts
from pytest_autogpt.agents.add_ons.records import TOP, AddOn
from pytest_autogpt.agents.add_ons.uses import how_to_go_on
from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.fetched import (
    has_own_index,
    npm_program,
    packages_fetched_by,
    packages_run_with,
    pypi_program,
)
from pytest_autogpt.checks.targets import Targets
from pytest_autogpt.checks.tools import HOOK_RUNNERS, PACKAGES, Package
from pytest_autogpt.checks.versions import Versions, name_in
from pytest_autogpt.core import launchers
from pytest_autogpt.core.errors import AddOnError, SetupError
from pytest_autogpt.core.files import write_whole
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.shell import Call, calls_in
from pytest_autogpt.core.trees import Files, Tree, text_of
from pytest_autogpt.runtime.copies import Packages
from pytest_autogpt.runtime.interpreter import Interpreter
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Process
from pytest_autogpt.runtime.python.dated import dates_to_try
from pytest_autogpt.runtime.python.requirements import Requirements
from pytest_autogpt.runtime.python.thin import ThinEnvironment
from pytest_autogpt.runtime.python.uv import BUILD_TIMEOUT_S, Uv
from pytest_autogpt.runtime.python.wheels import with_wheels
from pytest_autogpt.runtime.snapshots import PreparedWorkspace, TaskSnapshots

_PRE_COMMIT = Requirements(project="", lines=("pre-commit>=4",), locked=(), indexes=())
_VIRTUAL_ENVIRONMENT = re.compile(r"^(?:\./)?(\.?venv)/bin/")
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


def calls_of(command: str, tree: Files) -> list[Call]:
    """Return all that a command runs, but for the hooks that have environments of their own."""
    targets = Targets(tree)
    calls = targets.calls_behind(command)
    if any(pre_commit.hook_named_by(call) is not None for call in calls):
        for hook in pre_commit.hooks_run_by(calls, pre_commit.hooks_of(tree)):
            if not hook.index and not hook.unavailable:
                calls += targets.calls_behind(hook.command)
    for call in list(calls):
        path = targets.script_of(call)
        if path and not targets.is_shell_script(call, path):
            script = text_of(tree, path)
            # A script in another language is not parsed, but it must spell the name of a tool that it starts.
            calls += [Call((name,), name) for name in re.findall(r"""["']([\w-]+)["' ]""", script) if name in PACKAGES]
    return calls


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
        self._snapshots = snapshots
        self._tree = tree
        self._for_agent = for_agent
        self._dates = dates_to_try(task)
        self._versions = Versions(tree)
        self._folder = prepared.workspace.env / "tools"
        self._uses_path = snapshots.factory.bench.env == "current"
        self._provided: set[tuple[str, bool]] = set()
        self._hooks: list[pre_commit.Hook] = []
        self._hook_programs: dict[int, Path] = {}
        self._views: dict[tuple[str, bool, bool], ThinEnvironment] = {}
        self._readable: list[Path] = []
        self._copies: list[Path] = []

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
        if re.match(r"#!.*\buv run\b", script) and len(call.forms) == 1:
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
        if call.words[0] == "uv" and len(call.forms) > 1 and not wanted and (added := packages_run_with(call, script)):
            self._provide_with(call, added)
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
        of_pre_commit = [calls_in(self._hooks[position].command)[:1] for position in self._hook_programs]
        if any(call.program == first.program for calls in of_pre_commit for first in calls):
            return
        words = next((form for form in call.forms if launchers.program_of(form) == "python"), call.forms[-1])
        self._provide_for_call(Call((_VIRTUAL_ENVIRONMENT.sub("", words[0]), *words[1:]), call.text))

    def _link_virtual_environments(self, call: Call) -> None:
        """Hooks often name ``.venv/bin``, which a snapshot lacks. It leads to the snapshot's own programs."""
        for named in filter(None, map(_VIRTUAL_ENVIRONMENT.match, call.words)):
            folder = self._prepared.workspace.code / named[1]
            if not os.path.lexists(folder):
                folder.mkdir()
                (folder / ".gitignore").write_text("*\n")
                (folder / "bin").symlink_to(self._python.prefix / "bin")
                (self._python.prefix / "bin/activate").touch()

    def _provide_package(self, call: Call, wanted: Sequence[Package]) -> None:
        requirements = [package.name for package in wanted]
        if wanted[0].index == "npm":
            programs = self._from_npm(requirements, is_dated=False)
            program = programs / npm_program(call, programs.parent)
        else:
            program = self._isolated(self._from_wheels(requirements)) / pypi_program(call)
        self._write_launcher(launchers.name_for_package(call.forms[-2]), program)

    def _provide_with(self, call: Call, requirements: Sequence[str]) -> None:
        """Give a command of ``uv run`` its further packages, beside the project's."""
        view = self._view_of(self._from_wheels(requirements), sees_dependencies=True)
        word = call.forms[1][0]
        program = view.prefix / "bin" / ("python" if word.endswith(".py") else launchers.program_of([word]))
        if os.path.lexists(program):
            self._write_launcher(launchers.name_for_package(call.words), program)

    def _from_wheels(self, requirements: Sequence[str]) -> Interpreter:
        interpreter = with_wheels(requirements, Uv(self._prepared.runtime, self._prepared.workspace.new_folder()))
        self._allow(interpreter)
        return interpreter

    def finish(self) -> PreparedWorkspace:
        """Return the snapshot, with access to all that it was given."""
        for position, programs in self._hook_programs.items():
            # An agent is told to run `ruff`, and not the hook that runs it.
            for call in calls_in(self._hooks[position].command)[:1]:
                if (
                    self._for_agent
                    and (call.program, False) not in self._provided
                    and (programs / call.program).exists()
                ):
                    self._write_launcher(call.program, programs / call.program)
        if self._hooks:
            config = pre_commit.local_config(self._tree, self._hooks, self._hook_programs)
            write_whole(self._folder / pre_commit.FILE, config.encode(errors="replace"))
        access = self._prepared.access.plus(readable=self._readable)
        return replace(self._prepared, access=replace(access, copies=(*access.copies, *self._copies)))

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
            programs = self._from_npm([self._versions.npm_requirement(package, call)])
            self._write_launcher(call.program, programs / call.program)
            return
        version = self._python.base.version.rpartition(".")[0]
        interpreter = self._from_pypi(self._versions.requirements(package, call), version, self._dates)
        # A tool that is built on the project, as pylint is on astroid, needs the release that it was made for.
        keeps_release = not self._for_agent and self._versions.project in _needed_by(package, interpreter)
        view = self._view_of(interpreter, sees_dependencies=True, keeps_release=keeps_release)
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
            return self._from_npm(hook.requirements)
        wanted = Requirements(project="", lines=tuple(hook.requirements), locked=(), indexes=())
        return self._isolated(self._from_pypi([wanted], self._tools_python(), self._dates))

    def _provide_pre_commit(self) -> None:
        program = self._prepared.runtime.find_program("pre-commit")
        if not (self._uses_path and program):
            program = self._isolated(self._from_pypi([_PRE_COMMIT], self._tools_python(), [""])) / "pre-commit"
        places = {"config": self._folder / pre_commit.FILE, "home": self._folder / "pre-commit", "program": program}
        script = _RUN_PRE_COMMIT.format(**{name: shlex.quote(str(path)) for name, path in places.items()})
        for name in HOOK_RUNNERS:
            self._python.write_script(name, f"#!/bin/sh\n{script}")

    def _provide_stand_in(self, name: str) -> None:
        script = self._folder / "launchers.py"
        if not script.exists():
            write_whole(script, Path(launchers.__file__).read_bytes())
        programs = self._python.prefix / "bin"
        self._write_launcher(name, programs / "python", "-I", "-S", script, programs, name)

    def _write_launcher(self, name: str, *command: Path | str) -> None:
        self._python.write_script(name, f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')

    def _isolated(self, interpreter: Interpreter) -> Path:
        programs = Path(interpreter.prefix, "bin")
        if not self._for_agent:
            return programs
        view = self._view_of(interpreter, sees_dependencies=False)
        if not view.project_copies:
            return programs
        return view.prefix / "bin"

    def _view_of(
        self, interpreter: Interpreter, *, sees_dependencies: bool, keeps_release: bool = False
    ) -> ThinEnvironment:
        """Return a tool's environment with the snapshot in place of any release of the project, which has answers."""
        key = (interpreter.prefix, sees_dependencies, keeps_release)
        if key not in self._views:
            folder = self._folder / str(len(self._views))
            workspace = self._prepared.workspace
            if keeps_release:
                view = ThinEnvironment(folder, interpreter)
                view.create(
                    code=workspace.code,
                    repository=self._prepared.runtime.repository.root,
                    paths=(),
                    roots=(),
                    changed=(),
                )
            else:
                view = self._snapshots.thin_environment(folder, interpreter, workspace)
            if sees_dependencies:
                line = f"import site; site.addsitedir({str(self._python.site)!a})\n"
                (view.site / "zzz_project.pth").write_text(line)
            if self._for_agent:
                self._copies += [*view.project_copies, *_descriptions_of(view.project_copies)]
            self._views[key] = view
        return self._views[key]

    def _tools_python(self) -> str:
        return self._prepared.runtime.tools_python().version.rpartition(".")[0]

    def _from_pypi(self, choices: Sequence[Requirements], python: str, dates: list[str]) -> Interpreter:
        """Return an environment with the first of `choices` that can be installed."""
        dated = self._snapshots.factory.dated
        uv = Uv(self._prepared.runtime, self._prepared.workspace.new_folder())
        try:
            interpreter = dated.provide(dated.of_tools(choices[0], python, dates, uv), uv)
        except SetupError:
            if len(choices) == 1:
                raise
            return self._from_pypi(choices[1:], python, dates)
        self._allow(interpreter)
        return interpreter

    def _allow(self, interpreter: Interpreter) -> None:
        self._readable += map(Path, interpreter.needs)

    def _from_npm(self, packages: list[str], *, is_dated: bool = True) -> Path:
        """Return the folder of these packages' programs."""
        limit = []
        if is_dated and not all(re.search(r"@\d+\.\d+\.\d+", package) for package in packages):
            limit = [f"--before={self._dates[0]}"]
        folder = self._prepared.runtime.cache() / "tools" / digest([packages, limit])
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "ready").exists():
                self._npm_install([*limit, "--", *packages], folder)
                (folder / "ready").touch()
        modules = folder / "node_modules"
        self._readable.append(modules)
        if self._for_agent:
            for name in Packages(self._tree).npm:
                self._copies += folder.glob(f"**/node_modules/{name}")
        return modules / ".bin"

    def _npm_install(self, arguments: list[str], folder: Path) -> None:
        runtime = self._prepared.runtime
        npm = runtime.find_program("npm")
        if not npm:
            raise SetupError("it comes from npm, which is not on PATH")
        options = ["--prefix", os.fspath(folder), "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
        process = Process(
            purpose="tool",
            argv=[str(npm), "install", *options, *arguments],
            cwd=folder,
            env=runtime.variables(),
            logs=self._prepared.workspace.new_folder(),
            timeout=BUILD_TIMEOUT_S,
        )
        done = runtime.run(process)
        if not done.ok:
            raise SetupError(f"npm install failed: {decisive_line(runtime.secrets.mask_text(done.output))}")


def _needed_by(package: Package, interpreter: Interpreter) -> set[str]:
    names: set[str] = set()
    for distribution in distributions(name=package.name, path=interpreter.paths):
        names.update(name_in(line) for line in distribution.requires or () if "extra" not in line)
    return names


def _descriptions_of(copies: Iterable[Path]) -> Iterator[Path]:
    """Yield the metadata of the packages that hold these modules. It may have their release notes."""
    for copy in copies:
        for record in copy.parent.glob("*.dist-info/RECORD"):
            if re.search(rf"(?m)^{re.escape(copy.name)}[/,]", record.read_text(errors="replace")):
                yield record.with_name("METADATA")
