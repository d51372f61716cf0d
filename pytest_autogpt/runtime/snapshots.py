"""Making a snapshot ready to run: its files, its Python environment, its build and the user's commands."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

from pytest_autogpt.core.checkout import Pack, Uncommitted, check_out
from pytest_autogpt.core.config import Config
from pytest_autogpt.core.errors import AutogptError, SetupError
from pytest_autogpt.core.hosts import covered
from pytest_autogpt.core.records import Environment, Snapshot, Task
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.copies import Packages, Releases, remove_copies, remove_python_copies
from pytest_autogpt.runtime.installs import Install, Places, is_locked, manifests_of
from pytest_autogpt.runtime.interpreter import Interpreter, own_python
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Access, Care, Finished, Home, Process, Purpose, Runtime
from pytest_autogpt.runtime.python.catalogues import compile_catalogues
from pytest_autogpt.runtime.python.dated import DatedEnvironments, dates_to_try, install_added
from pytest_autogpt.runtime.python.declarations import static_metadata
from pytest_autogpt.runtime.python.project import ProjectBuilder
from pytest_autogpt.runtime.python.roots import import_roots
from pytest_autogpt.runtime.python.thin import ThinEnvironment
from pytest_autogpt.runtime.python.uv import Uv
from pytest_autogpt.runtime.refusals import explain
from pytest_autogpt.runtime.services import Services
from pytest_autogpt.runtime.variables import SnapshotVariables

SETUP_TIMEOUT_S = 1800
LEAST_FILES_TO_PACK = 400

User = Literal["agent", "tests", "checks"]
"""Whom a snapshot is made for."""
SnapshotHook = Callable[[Snapshot, Task], object]


@dataclass(frozen=True, kw_only=True)
class PreparedWorkspace:
    """A snapshot in which commands can be run."""

    workspace: Workspace
    tree: Tree
    """The files that were checked out, before set-up changed any."""
    snapshot: Snapshot
    runtime: Runtime
    access: Access
    """What the seal must hide and allow here."""
    python: ThinEnvironment | None = None
    """A task's snapshot always has one."""
    setup_hosts: set[str] = field(default_factory=set)
    """Those that its set-up has reached."""

    def process(self, purpose: Purpose, argv: Sequence[str], *, logs: str, timeout: float) -> Process:
        """Describe a command in the snapshot, whose output goes to the workspace's folder `logs`."""
        access = self.access
        if isinstance(self.snapshot.env, SnapshotVariables):
            access = access.plus(variables=self.snapshot.env.assigned)
        return Process(
            purpose=purpose,
            argv=argv,
            cwd=self.workspace.code,
            env=self.snapshot.env,
            logs=self.workspace.root / logs,
            timeout=timeout,
            access=access,
        )


def prepare_plain_folder(workspace: Workspace, tree: Tree, runtime: Runtime) -> PreparedWorkspace:
    """Check out files that are no task's, for a learner or a judge."""
    check_out(tree, workspace.code)
    variables = runtime.variables() | {"TMPDIR": str(workspace.tmp)}
    return PreparedWorkspace(
        workspace=workspace,
        tree=tree,
        snapshot=Snapshot(path=workspace.code, env=variables),
        runtime=runtime,
        access=_access_in(workspace, tree, runtime, is_trusted=False).plus(readable=own_python()),
    )


def _access_in(workspace: Workspace, tree: Tree, runtime: Runtime, *, is_trusted: bool) -> Access:
    home = Home(folder=workspace.home, caches=workspace.root / "caches", tree=tree, is_trusted=is_trusted)
    return replace(runtime.access(workspace), home=home).plus(readable=[workspace.code.parent])


class SnapshotFactory:
    """What all the snapshots of one process share.

    `hook` may change each snapshot. `last_release` gives the version that preceded a task. `on_phase` is told when
    something slow begins, and with "" when that has ended.
    """

    def __init__(
        self,
        runtime: Runtime,
        config: Config,
        *,
        hook: SnapshotHook | None = None,
        last_release: Callable[[Task], str] = lambda task: "0",
        on_phase: Callable[[Task, str], None] = lambda task, phase: None,
    ) -> None:
        self.runtime = runtime
        self.bench = config.bench
        self.hook = hook
        self.last_release = cache(last_release)
        self.on_phase = on_phase
        self.services = Services(config.bench.services_cmd, runtime.on_host())
        self.dated = DatedEnvironments()
        self.refusals: dict[str, str] = {}
        """What the seal refused a real fix, by a key for its failures."""
        self._pack: Pack | None = None
        self._phases = [""]

    @contextlib.contextmanager
    def phase(self, task: Task, phase: str) -> Iterator[None]:
        """Tell of something slow. At its end, the phase around it goes on."""
        self._phases.append(phase)
        self.on_phase(task, phase)
        try:
            yield
        finally:
            self._phases.pop()
            self.on_phase(task, self._phases[-1])

    def pack_of(self, tree: Tree) -> Pack | None:
        """Return `tree` as git objects, if it is large enough for that to pay.

        Any other pack is removed, since a later commit's files hold this task's answer.
        """
        if self._pack and self._pack.tree != tree:
            self._pack.remove()
            self._pack = None
        if not self._pack and len(tree) >= LEAST_FILES_TO_PACK:
            self._pack = Pack(tree)
        return self._pack

    def close(self) -> None:
        self.services.stop()
        self.pack_of({})
        self.runtime.close()


class TaskSnapshots:
    """Prepares the snapshots of one task.

    `paths` are its files, before and after the real fix. `common_files` gives files that hold no answer, and that most
    of its snapshots have.
    """

    def __init__(
        self, factory: SnapshotFactory, task: Task, paths: Collection[str], common_files: Callable[[], Tree] = dict
    ) -> None:
        self.factory = factory
        self.runtime = factory.runtime
        self._task = task
        self._paths = paths
        self._common_files = cache(common_files)
        self._roots = import_roots(paths, task.source_files)
        self._builder = ProjectBuilder(
            commit=task.commit,
            find_version=cache(lambda: factory.last_release(task)),
            roots=self._roots,
            dates=dates_to_try(task),
        )

    def prepare(
        self,
        workspace: Workspace,
        tree: Tree,
        environment: Environment,
        *,
        is_trusted: bool,
        user: User = "agent",
        services_of: object = None,
        care: Care = "usual",
        uncommitted: Uncommitted | None = None,
    ) -> PreparedWorkspace:
        """Check out `tree`, give it an environment, build it and run the user's commands. `run_hook` comes next.

        `tree` is trusted if no agent wrote any of its code. It gets services of its own, unless it is given the same
        `services_of` as the snapshot before it.
        """
        services = self.factory.services.start_for(services_of or workspace)
        pack = self._pack_for(tree, only_for_tests=user == "tests")
        prepared, thin = self._check_out(workspace, tree, environment, pack, uncommitted, is_trusted=is_trusted)
        prepared = replace(prepared, access=replace(prepared.access, care=care))
        compile_catalogues(tree, workspace.code)
        if environment.build:
            self._build(prepared, thin, environment, is_trusted=is_trusted)
        if environment.added:
            project = static_metadata(tree)[0]
            uv = Uv(self.runtime, workspace.new_folder())
            install_added(environment, project, self._builder.dates[0], thin.prefix, uv)
        if self.factory.bench.install_cmd.strip():
            self._install(prepared, thin, environment, may_link=is_trusted and user == "tests")
        prepared.snapshot.env.update(services.variables)
        prepared = replace(prepared, access=prepared.access.joined(services.access))
        self._run_command("setup", self.factory.bench.setup_cmd, prepared, environment)
        if (self.factory.bench.install_cmd + self.factory.bench.setup_cmd).strip():
            remove_python_copies(thin.site, thin.edited, built_under=workspace.root)
            if user == "agent":
                # The tests keep these, since a project's own tools may be built on one of its releases.
                remove_copies(workspace.code, tree, thin.edited)
        if user == "agent":
            releases = Releases(modules=thin.edited, npm_packages=Packages(tree).npm)
            prepared = replace(prepared, access=replace(prepared.access, releases=releases))
        return prepared

    def run_hook(self, prepared: PreparedWorkspace) -> None:
        """Let the user's hooks change the snapshot."""
        if self.factory.hook:
            self.factory.hook(prepared.snapshot, self._task)

    def dated_environments(self, fixed: Tree) -> Iterator[Environment | SetupError]:
        """Yield environments of the task's day for the real fix, and the errors that kept others from being made."""
        with Workspace.create() as workspace:
            check_out(fixed, workspace.code)
            uv = Uv(self.runtime, workspace.new_folder())

            def build(python: Path) -> Tree:
                return self._builder.products(fixed, workspace.code, python, uv)

            candidates = self.factory.dated.candidates(self._task, fixed, uv, build)
            while True:
                with self.factory.phase(self._task, "building an environment of its day"):
                    candidate = next(candidates, None)
                if candidate is None:
                    return
                yield candidate

    def without_the_answer(self, program: str, workspace: Workspace) -> str:
        """Return `program`, or in place of the user's Python one with the same packages, less the project's copies."""
        path = Path(program)
        users_python = self.runtime.on_host().python()
        if path.parent != Path(users_python.prefix, "bin") or not path.name.startswith("python"):
            return program
        thin = self.thin_environment(workspace.env / "agent", users_python, workspace)
        return str(thin.prefix / "bin/python")

    def _pack_for(self, tree: Tree, *, only_for_tests: bool) -> Pack | None:
        common = self._common_files()
        # An agent must not find objects of files that it was not given.
        if only_for_tests or all(tree.get(path) == file for path, file in common.items()):
            return self.factory.pack_of(common)
        return self.factory.pack_of({})

    def thin_environment(self, folder: Path, base: Interpreter, workspace: Workspace) -> ThinEnvironment:
        """Return an environment with the packages of `base`, in which the project is the snapshot's."""
        thin = ThinEnvironment(folder, base)
        thin.create(
            code=workspace.code,
            repository=self.runtime.repository.root,
            paths=self._paths,
            roots=self._roots,
            changed=self._task.source_files,
        )
        return thin

    def _check_out(
        self,
        workspace: Workspace,
        tree: Tree,
        environment: Environment,
        pack: Pack | None,
        uncommitted: Uncommitted | None = None,
        *,
        is_trusted: bool,
    ) -> tuple[PreparedWorkspace, ThinEnvironment]:
        if workspace.root.is_relative_to(self.runtime.repository.root):
            raise AutogptError("The temporary folder is inside the repository. Set TMPDIR to one outside it.")
        check_out(tree, workspace.code, pack, uncommitted)
        if environment.kind == "dated":
            base = self.factory.dated.provide(environment, Uv(self.runtime, workspace.new_folder()))
        else:
            base = self.runtime.python()
        thin = self.thin_environment(workspace.env, base, workspace)
        repository = self.runtime.repository
        access = _access_in(workspace, tree, self.runtime, is_trusted=is_trusted)
        access = replace(access, copies=tuple(thin.project_copies)).plus(
            readable=thin.needs([repository.root, *repository.checkouts], self._task.source_files)
        )
        # A variable that names the commit, as CI sets, would lead to the answer.
        inherited = {name: value for name, value in access.inherited.items() if self._task.commit[:7] not in value}
        snapshot = Snapshot(path=workspace.code, env=SnapshotVariables(inherited))
        prepared = PreparedWorkspace(
            workspace=workspace, tree=tree, snapshot=snapshot, runtime=self.runtime, access=access, python=thin
        )
        # The user's value of a variable goes before the project's, if it would reach the tests.
        reaching = self.runtime.variables_of(prepared.process("tests", [], logs="", timeout=0))
        snapshot.env.update({name: value for name, value in environment.variables if name not in reaching})
        snapshot.env.update(thin.variables(snapshot.env))
        snapshot.env["TMPDIR"] = str(workspace.tmp)
        return prepared, thin

    def _build(
        self, prepared: PreparedWorkspace, thin: ThinEnvironment, environment: Environment, *, is_trusted: bool
    ) -> None:
        workspace = prepared.workspace
        # It works in a copy, so that it can leave nothing in the snapshot for the steps that follow to trip over.
        access = replace(prepared.access, writable=()).plus(hosts=environment.hosts)

        def note_hosts(done: Finished) -> None:
            prepared.setup_hosts.update(done.reached)

        uv = Uv(self.runtime, workspace.new_folder(), purpose="setup", access=access, on_finished=note_hosts)
        python = Path(thin.base.binary)
        products = self._builder.products(prepared.tree, workspace.code, python, uv, is_trusted=is_trusted)
        self._builder.install(products, workspace.code, thin)

    def _install(
        self, prepared: PreparedWorkspace, thin: ThinEnvironment, environment: Environment, *, may_link: bool
    ) -> None:
        command = self.factory.bench.install_cmd
        manifests = manifests_of(prepared.tree)

        @contextlib.contextmanager
        def make() -> Iterator[Places]:
            with Workspace.create() as workspace:
                bare, bare_thin = self._check_out(workspace, manifests, environment, None, is_trusted=True)
                self._run_command("install", command, bare, environment)
                yield {"code": workspace.code, "python": bare_thin.site}

        day = ""
        if "AUTOGPT_DATE" in command and not is_locked(manifests):
            day = self._builder.dates[0]
        install = Install([command, day, thin.base.version], manifests, self.runtime.cache())
        install.copy_to({"code": prepared.workspace.code, "python": thin.site}, make, may_link=may_link)
        thin.add_project_scripts()

    def _run_command(
        self, purpose: Purpose, command: str, prepared: PreparedWorkspace, environment: Environment
    ) -> None:
        if not command.strip():
            return
        process = prepared.process(purpose, ["/bin/sh", "-c", command], logs="setup", timeout=SETUP_TIMEOUT_S)
        process = replace(
            process,
            env={**process.env, "AUTOGPT_DATE": self._builder.dates[0]},
            access=process.access.plus(hosts=environment.hosts),
        )
        done = self.runtime.run(process)
        prepared.setup_hosts.update(host for host in done.reached if not covered(prepared.access.hosts, host))
        if not done.ok:
            log = self.runtime.secrets.mask_text(done.output)
            refusal = explain(self.runtime.refusals(process, done, f"{command}\n{log}"))
            raise SetupError(f"{purpose}_cmd failed: {decisive_line(log)}", log, refusal)
