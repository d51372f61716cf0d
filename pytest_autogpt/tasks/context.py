"""A task on this machine: the trees that it is made of, and snapshots of them that are ready to run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError, SetupError
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Environment, Snapshot, Sources, Task, Verification
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.execution.checkout import check_out
from pytest_autogpt.execution.local import capped, run_process
from pytest_autogpt.execution.python.catalogues import compile_catalogues
from pytest_autogpt.execution.python.dated import DatedEnvironments, dates_to_try
from pytest_autogpt.execution.python.interpreter import Interpreter, current_interpreter
from pytest_autogpt.execution.python.project import ProjectBuilder
from pytest_autogpt.execution.python.roots import import_roots
from pytest_autogpt.execution.python.thin import ThinEnvironment
from pytest_autogpt.execution.python.uv import Uv, uv_binary
from pytest_autogpt.execution.sandbox import Sandbox
from pytest_autogpt.execution.variables import clean_variables, without_credentials
from pytest_autogpt.execution.workspace import Workspace, workspaces_root
from pytest_autogpt.runners.command import run_tests
from pytest_autogpt.runners.results import Results
from pytest_autogpt.runners.settings import has_pytest_settings
from pytest_autogpt.tasks.history.files import last_release
from pytest_autogpt.tasks.invalid import decisive_line
from pytest_autogpt.tasks.layout import Layout
from pytest_autogpt.tasks.protection import Protection

SETUP_TIMEOUT_S = 1800


@dataclass(kw_only=True)
class WorkerContext:
    """What all tasks in one process share."""

    repository: Path
    config: Config
    checkouts: tuple[Path, ...] = ()
    """The repository's git folder and its other worktrees."""
    prepare: Callable[[Snapshot, Task], object] = lambda snapshot, task: None
    last_release: Callable[[Task], str] = lambda task: "0"
    dated: DatedEnvironments = field(default_factory=DatedEnvironments)

    @classmethod
    def at(cls, git: Git, config: Config) -> Self:
        """For a process that has the repository at hand."""
        return cls(repository=git.path, config=config, last_release=partial(last_release, git))

    @cached_property
    def current(self) -> Interpreter:
        return current_interpreter(self.repository)


@dataclass(frozen=True, kw_only=True)
class PreparedWorkspace:
    """A snapshot that is ready to run."""

    workspace: Workspace
    tree: Tree
    snapshot: Snapshot
    limits: Sandbox
    """What a sandbox must hide and allow here: ours, or an agent's own."""
    sandbox: Sandbox | None


class TaskContext:
    def __init__(self, host: WorkerContext, task: Task, sources: Sources) -> None:
        self.host, self.task, self.bench = host, task, host.config.bench
        self.before, self.fixed = sources.before, sources.after
        self.paths = self.before.keys() | self.fixed.keys()
        files = self.before | self.fixed
        self.layout = Layout(self.bench, self.paths, lambda paths: {path: files[path] for path in paths})
        self.roots = import_roots(self.paths, task.source_files)
        self.builder = ProjectBuilder(
            commit=task.commit,
            find_version=lambda: host.last_release(task),
            roots=self.roots,
            dates=dates_to_try(task),
        )
        self.log: list[str] = []
        """What each test run printed, under a heading."""

    @cached_property
    def start(self) -> Tree:
        """The code before the task, with the task's tests."""
        return self.protection(Verification()).restore(self.before)

    @property
    def shown(self) -> Tree:
        """What the agent starts from, and so what its patch applies to."""
        return self.before if self.bench.hide_tests else self.start

    def protection(self, verification: Verification) -> Protection:
        return Protection(
            bench=self.bench,
            layout=self.layout,
            before=self.before,
            fixed=self.fixed,
            roots=self.roots,
            imported=verification.imported,
            plugin_files=verification.plugin_files,
        )

    def set_up(self, workspace: Workspace, tree: Tree, environment: Environment) -> PreparedWorkspace:
        """Check out `tree`, give it an environment, build it, and run setup_cmd and the users' hooks."""
        if workspace.root.is_relative_to(self.host.repository):
            raise AutogptError("The temporary folder is inside the repository. Set TMPDIR to one outside it.")
        check_out(tree, workspace.code)
        compile_catalogues(tree, workspace.code)
        base = self.host.current
        if environment.kind == "dated":
            base = self.host.dated.provide(environment, Uv(workspace.tmp))
        thin = self._thin_environment(workspace.env, base, workspace)
        limits = self._limits(workspace, thin)
        sandbox = limits if self.bench.sandbox else None
        if environment.build:
            uv = Uv(workspace.tmp, {self.host.config.builtin.api_key_env: ""}, sandbox)
            products = self.builder.products(tree, workspace.code, Path(base.binary), uv)
            self.builder.install(products, workspace.code, thin)

        env = thin.variables(clean_variables(self.task.commit)) | {"TMPDIR": str(workspace.tmp)}
        if sandbox:
            env |= {name: str(workspace.tmp / name) for name in ("XDG_CACHE_HOME", "npm_config_cache", "UV_CACHE_DIR")}
        site = PreparedWorkspace(
            workspace=workspace,
            tree=tree,
            snapshot=Snapshot(path=workspace.code, env=env),
            limits=limits,
            sandbox=sandbox,
        )
        self._run_setup_cmd(site)
        self.host.prepare(site.snapshot, self.task)
        return site

    def test(
        self, heading: str, tree: Tree, environment: Environment, files: Sequence[str], timeout: float = 0
    ) -> Results:
        """Run `files`, or with none the whole suite, in a fresh snapshot of `tree`."""
        with Workspace.create() as workspace:
            try:
                site = self.set_up(workspace, tree, environment)
            except SetupError as error:
                results = Results(setup_error=str(error), log=f"{error}\n{error.log}")
            else:
                results = run_tests(
                    self.bench,
                    replace(site.snapshot, env=self._without_keys(site.snapshot)),
                    files,
                    scratch=workspace.root / "results",
                    timeout=timeout or self.bench.test_timeout,
                    has_pytest_settings=has_pytest_settings(tree),
                    sandbox=site.sandbox,
                )
        self.log.append(f"##### {heading}\n{results.log}\n")
        return results

    def take_log(self) -> bytes:
        log, self.log = "\n".join(self.log), []
        return capped(log.encode(errors="replace"))

    def without_the_answer(self, program: str, workspace: Workspace) -> str:
        """An agent that runs on the user's Python gets one with the same packages, less the project's copies."""
        path, base = Path(program), self.host.current
        if path.parent != Path(base.prefix, "bin") or not path.name.startswith("python"):
            return program
        return str(self._thin_environment(workspace.env / "agent", base, workspace).prefix / "bin/python")

    def _without_keys(self, snapshot: Snapshot) -> dict[str, str]:
        return without_credentials(snapshot.env, self.host.config.builtin.api_key_env)

    def _thin_environment(self, folder: Path, base: Interpreter, workspace: Workspace) -> ThinEnvironment:
        thin = ThinEnvironment(folder, base)
        thin.create(
            code=workspace.code,
            repository=self.host.repository,
            paths=self.paths,
            roots=self.roots,
            changed=self.task.source_files,
        )
        return thin

    def _limits(self, workspace: Workspace, thin: ThinEnvironment) -> Sandbox:
        repository, python = self.host.repository, thin.base
        return Sandbox(
            hidden=(repository, *self.host.checkouts, workspaces_root(), *thin.project_copies),
            readable=(
                Path(python.prefix),
                Path(python.binary).parent.parent,
                *thin.shared,
                Path(uv_binary()),
            ),
            writable=(workspace.root, *(repository / Path(path).expanduser() for path in self.bench.sandbox_writable)),
        )

    def _run_setup_cmd(self, site: PreparedWorkspace) -> None:
        if not self.bench.setup_cmd.strip():
            return
        done = run_process(
            ["/bin/sh", "-c", self.bench.setup_cmd],
            cwd=site.snapshot.path,
            env=self._without_keys(site.snapshot) | {"AUTOGPT_DATE": self.builder.dates[0]},
            logs=site.workspace.root / "setup",
            timeout=SETUP_TIMEOUT_S,
            sandbox=site.sandbox,
        )
        if not done.ok:
            raise SetupError(f"setup_cmd failed: {decisive_line(done.output)}", done.output)
