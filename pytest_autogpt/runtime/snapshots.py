"""Making a snapshot ready to run: its files, its Python environment, its build and the user's commands."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pytest_autogpt.core.checkout import Pack, check_out
from pytest_autogpt.core.errors import AutogptError, SetupError
from pytest_autogpt.core.records import Environment, Snapshot, Task
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace
from pytest_autogpt.runtime.context import WorkerContext
from pytest_autogpt.runtime.installs import Install, Places, is_locked, manifests_of
from pytest_autogpt.runtime.logs import decisive_line
from pytest_autogpt.runtime.protocol import Access, Executor, Process
from pytest_autogpt.runtime.python.catalogues import compile_catalogues
from pytest_autogpt.runtime.python.dated import dates_to_try, install_added
from pytest_autogpt.runtime.python.declarations import static_metadata
from pytest_autogpt.runtime.python.interpreter import Interpreter
from pytest_autogpt.runtime.python.project import ProjectBuilder
from pytest_autogpt.runtime.python.roots import import_roots
from pytest_autogpt.runtime.python.thin import ThinEnvironment
from pytest_autogpt.runtime.python.uv import Uv, uv_binary
from pytest_autogpt.runtime.variables import cache_variables, clean_variables, without_credentials

SETUP_TIMEOUT_S = 1800


@dataclass(frozen=True, kw_only=True)
class PreparedWorkspace:
    """A snapshot in which commands can be run."""

    workspace: Workspace
    tree: Tree
    """The files that were checked out, before set-up changed any."""
    snapshot: Snapshot
    executor: Executor
    access: Access
    """What a sandbox must hide and allow here, whether it is ours or an agent's own."""

    def process(self, argv: Sequence[str], *, logs: str, timeout: float) -> Process:
        """Describe a command in the snapshot, whose output goes to the workspace's folder `logs`."""
        return Process(
            argv=argv,
            cwd=self.workspace.code,
            env=self.snapshot.env,
            logs=self.workspace.root / logs,
            timeout=timeout,
            access=self.access,
        )


class WorkspacePreparer:
    """Prepares the snapshots of one task.

    `paths` are its files, before and after the real fix. `shared` gives files that hold no answer, and that most of its
    snapshots have.
    """

    def __init__(
        self, worker: WorkerContext, task: Task, paths: Collection[str], shared: Callable[[], Tree] = dict
    ) -> None:
        self.worker, self._task, self._paths, self._shared = worker, task, paths, cache(shared)
        self._roots = import_roots(paths, task.source_files)
        self.builder = ProjectBuilder(
            commit=task.commit,
            find_version=lambda: worker.last_release(task),
            roots=self._roots,
            dates=dates_to_try(task),
        )

    def prepare(
        self, workspace: Workspace, tree: Tree, environment: Environment, *, is_brief: bool = False
    ) -> PreparedWorkspace:
        """Check out `tree`, give it an environment, build it and run the user's commands. `run_hook` comes next.

        `is_brief` says that only tests will run there, and no agent.
        """
        worker = self.worker
        variables = worker.services.variables()
        # An agent must not find objects of files that it was not given.
        can_share = is_brief or all(tree.get(path) == file for path, file in self._shared().items())
        pack = worker.pack_of(self._shared() if can_share else {})
        prepared, thin = self._check_out(workspace, tree, environment, pack)
        compile_catalogues(tree, workspace.code)
        uv = Uv(workspace.tmp, {worker.settings.key_variable: ""}, worker.executor, prepared.access)
        if environment.build:
            products = self.builder.products(tree, workspace.code, Path(thin.base.binary), uv)
            self.builder.install(products, workspace.code, thin)
        if environment.added:
            install_added(environment, static_metadata(tree)[0], self.builder.dates[0], thin.prefix, uv)
        if worker.settings.install_cmd.strip():
            self._install(prepared, thin, environment, share=is_brief and not worker.executor.confines)
        prepared.snapshot.env.update(variables)
        self._run_command("setup_cmd", worker.settings.setup_cmd, prepared)
        return prepared

    def run_hook(self, prepared: PreparedWorkspace) -> None:
        """Let the user's hooks change the snapshot."""
        self.worker.prepare_hook(prepared.snapshot, self._task)

    def dated_environments(self, fixed: Tree) -> Iterator[Environment | SetupError]:
        """Yield environments of the task's day for the real fix, and the errors that kept others from being made."""
        with Workspace.create() as workspace:
            check_out(fixed, workspace.code)
            uv = Uv(workspace.tmp)

            def build(python: Path) -> Tree:
                return self.builder.products(fixed, workspace.code, python, uv)

            candidates = self.worker.dated.candidates(self._task, fixed, uv, build)
            while True:
                with self.worker.phase(self._task, "building an environment of its day"):
                    found = next(candidates, None)
                if found is None:
                    return
                yield found

    def without_the_answer(self, program: str, workspace: Workspace) -> str:
        """Return `program`, or in place of the user's Python one with the same packages, less the project's copies."""
        path, base = Path(program), self.worker.current
        if path.parent != Path(base.prefix, "bin") or not path.name.startswith("python"):
            return program
        return str(self._thin_environment(workspace.env / "agent", base, workspace).prefix / "bin/python")

    def without_keys(self, prepared: PreparedWorkspace) -> PreparedWorkspace:
        """Return the same workspace for tests and builds, which must not get an agent's credentials."""
        env = without_credentials(prepared.snapshot.env, self.worker.settings.key_variable)
        return replace(prepared, snapshot=replace(prepared.snapshot, env=env))

    def _thin_environment(self, folder: Path, base: Interpreter, workspace: Workspace) -> ThinEnvironment:
        thin = ThinEnvironment(folder, base)
        thin.create(
            code=workspace.code,
            repository=self.worker.repository,
            paths=self._paths,
            roots=self._roots,
            changed=self._task.source_files,
        )
        return thin

    def _check_out(
        self, workspace: Workspace, tree: Tree, environment: Environment, pack: Pack | None = None
    ) -> tuple[PreparedWorkspace, ThinEnvironment]:
        worker, executor = self.worker, self.worker.executor
        if workspace.root.is_relative_to(worker.repository):
            raise AutogptError("The temporary folder is inside the repository. Set TMPDIR to one outside it.")
        check_out(tree, workspace.code, pack)
        base = worker.dated.provide(environment, Uv(workspace.tmp)) if environment.kind == "dated" else worker.current
        thin = self._thin_environment(workspace.env, base, workspace)
        python = (Path(base.prefix), Path(base.binary).parent.parent, *thin.shared, Path(uv_binary()))
        access = worker.access(workspace, readable=python, hidden=thin.project_copies)
        env = thin.variables(dict(environment.variables) | clean_variables(self._task.commit))
        env["TMPDIR"] = str(workspace.tmp)
        if executor.confines:
            env |= cache_variables(workspace.tmp)
        snapshot = Snapshot(path=workspace.code, env=env)
        return PreparedWorkspace(
            workspace=workspace, tree=tree, snapshot=snapshot, executor=executor, access=access
        ), thin

    def _install(
        self, prepared: PreparedWorkspace, thin: ThinEnvironment, environment: Environment, *, share: bool
    ) -> None:
        command, manifests = self.worker.settings.install_cmd, manifests_of(prepared.tree)

        @contextlib.contextmanager
        def make() -> Iterator[Places]:
            with Workspace.create() as workspace:
                bare, its_thin = self._check_out(workspace, manifests, environment)
                self._run_command("install_cmd", command, bare)
                yield {"code": workspace.code, "python": its_thin.site}

        day = self.builder.dates[0] if "AUTOGPT_DATE" in command and not is_locked(manifests) else ""
        install = Install([command, day, thin.base.version], manifests)
        install.copy_to({"code": prepared.workspace.code, "python": thin.site}, make, share=share)
        thin.add_project_scripts()

    def _run_command(self, key: str, command: str, prepared: PreparedWorkspace) -> None:
        if not command.strip():
            return
        process = self.without_keys(prepared).process(["/bin/sh", "-c", command], logs="setup", timeout=SETUP_TIMEOUT_S)
        done = prepared.executor.run(replace(process, env={**process.env, "AUTOGPT_DATE": self.builder.dates[0]}))
        if not done.ok:
            raise SetupError(f"{key} failed: {decisive_line(done.output)}", done.output)
