"""What all the snapshots of one process share."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_autogpt.core.checkout import Pack
from pytest_autogpt.core.records import Snapshot, Task
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.core.workspace import Workspace, workspaces_root
from pytest_autogpt.runtime.protocol import Access, Executor
from pytest_autogpt.runtime.python.bytecode import bytecode_root
from pytest_autogpt.runtime.python.dated import DatedEnvironments
from pytest_autogpt.runtime.python.interpreter import Interpreter, current_interpreter
from pytest_autogpt.runtime.registry import executor_for
from pytest_autogpt.runtime.services import Services

LEAST_FILES_TO_PACK = 400


@dataclass(kw_only=True)
class WorkerContext:
    """The machine on which snapshots are made, with the settings and hooks that they are made by."""

    repository: Path
    settings: EnvironmentSettings
    checkouts: tuple[Path, ...] = ()
    """The repository's git folder and its other worktrees."""
    prepare_hook: Callable[[Snapshot, Task], object] = lambda snapshot, task: None
    last_release: Callable[[Task], str] = lambda task: "0"
    on_phase: Callable[[Task, str], None] = lambda task, phase: None
    """It is told when something slow begins, and with "" when that has ended."""
    has_slow_suite: bool = False
    """Whether the project's whole suite took too long when it was last tried."""
    dated: DatedEnvironments = field(default_factory=DatedEnvironments)
    _pack: Pack | None = None

    @cached_property
    def executor(self) -> Executor:
        return executor_for(self.settings)

    @cached_property
    def services(self) -> Services:
        return Services(self.settings.services_cmd, self.repository, self.executor, self.settings.key_variable)

    @cached_property
    def current(self) -> Interpreter:
        """The Python environment that the user tests in."""
        return current_interpreter(self.repository)

    @contextlib.contextmanager
    def phase(self, task: Task, phase: str) -> Iterator[None]:
        self.on_phase(task, phase)
        yield
        self.on_phase(task, "")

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

    def access(self, workspace: Workspace, readable: Iterable[Path], hidden: Iterable[Path] = ()) -> Access:
        """Return the access of a command in `workspace`, from which every copy of an answer is hidden."""
        allowed = (self.repository / Path(path).expanduser() for path in self.settings.sandbox_writable)
        return Access(
            hidden=(
                self.repository,
                *self.checkouts,
                workspaces_root(),
                bytecode_root(),
                *(each.parent for each in workspace.elsewhere),
                *hidden,
            ),
            readable=tuple(readable),
            writable=(workspace.root, *workspace.elsewhere, *allowed, *self.services.folders),
        )
