"""Installing tools from PyPI and npm, each in an environment apart from the project's.

``toolbox.py`` decides which tools a snapshot needs, and puts them on its PATH.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from pytest_autogpt.core.errors import SetupError
from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.trees import Tree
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

_EXACT_NPM_VERSION = re.compile(r"@\d+\.\d+\.\d+")
_NPM_OPTIONS = ("--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")


class ToolInstaller:
    """Installs tools for one snapshot, and notes what the snapshot must be able to read in order to run them."""

    def __init__(
        self, prepared: PreparedWorkspace, snapshots: TaskSnapshots, task: Task, tree: Tree, *, for_agent: bool
    ) -> None:
        assert prepared.python
        self.folder = prepared.workspace.env / "tools"
        self._prepared = prepared
        self._python = prepared.python
        self._snapshots = snapshots
        self._tree = tree
        self._for_agent = for_agent
        self._dates = dates_to_try(task)
        self._views: dict[tuple[str, bool, bool], ThinEnvironment] = {}
        self._readable: list[Path] = []
        self._project_copies: list[Path] = []

    def with_access(self) -> PreparedWorkspace:
        """Return the snapshot, with access to all that has been installed for it."""
        access = self._prepared.access.plus(readable=self._readable)
        access = replace(access, copies=(*access.copies, *self._project_copies))
        return replace(self._prepared, access=access)

    def from_pypi(self, choices: Sequence[Requirements], python: str, *, is_dated: bool = True) -> Interpreter:
        """Return an environment with the first of `choices` that can be installed.

        If `is_dated`, it has the releases of the commit's day.
        """
        dates = self._dates if is_dated else [""]
        dated = self._snapshots.factory.dated
        uv = self._new_uv()
        try:
            interpreter = dated.provide(dated.of_tools(choices[0], python, dates, uv), uv)
        except SetupError:
            if len(choices) == 1:
                raise
            return self.from_pypi(choices[1:], python, is_dated=is_dated)
        self._allow_reading(interpreter)
        return interpreter

    def from_wheels(self, requirements: Sequence[str]) -> Interpreter:
        interpreter = with_wheels(requirements, self._new_uv())
        self._allow_reading(interpreter)
        return interpreter

    def from_npm(self, packages: list[str], *, is_dated: bool = True) -> Path:
        """Return the folder of these packages' programs."""
        are_pinned = all(_EXACT_NPM_VERSION.search(package) for package in packages)
        limit = []
        if is_dated and not are_pinned:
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
                self._project_copies += folder.glob(f"**/node_modules/{name}")
        return modules / ".bin"

    def isolated_programs(self, interpreter: Interpreter) -> Path:
        """Return the folder of an environment's programs, which do not see the project's dependencies."""
        programs = Path(interpreter.prefix, "bin")
        if not self._for_agent:
            return programs
        view = self.view_of(interpreter, sees_dependencies=False)
        if not view.project_copies:
            return programs
        return view.prefix / "bin"

    def view_of(
        self, interpreter: Interpreter, *, sees_dependencies: bool, keeps_release: bool = False
    ) -> ThinEnvironment:
        """Return a tool's environment with the snapshot in place of any release of the project, which has answers."""
        key = (interpreter.prefix, sees_dependencies, keeps_release)
        if key in self._views:
            return self._views[key]
        view = self._new_view(interpreter, keeps_release=keeps_release)
        if sees_dependencies:
            line = f"import site; site.addsitedir({str(self._python.site)!a})\n"
            (view.site / "zzz_project.pth").write_text(line)
        if self._for_agent:
            self._project_copies += view.project_copies
            self._project_copies += _metadata_of(view.project_copies)
        self._views[key] = view
        return view

    def _new_view(self, interpreter: Interpreter, *, keeps_release: bool) -> ThinEnvironment:
        folder = self.folder / str(len(self._views))
        workspace = self._prepared.workspace
        if not keeps_release:
            return self._snapshots.thin_environment(folder, interpreter, workspace)
        view = ThinEnvironment(folder, interpreter)
        repository = self._prepared.runtime.repository.root
        view.create(code=workspace.code, repository=repository, paths=(), roots=(), changed=())
        return view

    def _new_uv(self) -> Uv:
        return Uv(self._prepared.runtime, self._prepared.workspace.new_folder())

    def _allow_reading(self, interpreter: Interpreter) -> None:
        self._readable += map(Path, interpreter.needs)

    def _npm_install(self, arguments: list[str], folder: Path) -> None:
        runtime = self._prepared.runtime
        npm = runtime.find_program("npm")
        if not npm:
            raise SetupError("it comes from npm, which is not on PATH")
        process = Process(
            purpose="tool",
            argv=[str(npm), "install", "--prefix", os.fspath(folder), *_NPM_OPTIONS, *arguments],
            cwd=folder,
            env=runtime.variables(),
            logs=self._prepared.workspace.new_folder(),
            timeout=BUILD_TIMEOUT_S,
        )
        done = runtime.run(process)
        if not done.ok:
            output = runtime.secrets.mask_text(done.output)
            raise SetupError(f"npm install failed: {decisive_line(output)}")


def _metadata_of(copies: Iterable[Path]) -> Iterator[Path]:
    """Yield the metadata of the packages that hold these modules. It may have their release notes."""
    for copy in copies:
        line_of_module = re.compile(rf"(?m)^{re.escape(copy.name)}[/,]")
        for record in copy.parent.glob("*.dist-info/RECORD"):
            if line_of_module.search(record.read_text(errors="replace")):
                yield record.with_name("METADATA")
