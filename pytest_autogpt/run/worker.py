"""What a process that runs trials keeps from one to the next."""

from pathlib import Path

from pytest_autogpt.checks.checker import ActiveCheck
from pytest_autogpt.grading.verification import RealFixRuns
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.hooks import Hooks
from pytest_autogpt.run.plan import Plan, SlotKey
from pytest_autogpt.runtime.registry import open_runtime
from pytest_autogpt.runtime.snapshots import SnapshotFactory
from pytest_autogpt.tasks.listing import SourceReader


class Worker:
    """It `is_remote` if it is outside the repository, perhaps on another machine."""

    def __init__(self, coordinator: RunCoordinator, plan: Plan, hooks: Hooks, *, is_remote: bool = False) -> None:
        self.coordinator = coordinator
        self.plan = plan
        self.hooks = hooks
        self.is_remote = is_remote
        self.runtime = open_runtime(plan.repository, plan.config)
        self.snapshots = SnapshotFactory(
            self.runtime,
            plan.config,
            hook=hooks.prepare_snapshot if hooks.changes_snapshots() else None,
            last_release=coordinator.repository.last_release,
            on_phase=lambda task, text: coordinator.events.phase(task.id, text),
        )
        self.sources = SourceReader(coordinator.repository.blobs)
        self.first_variables = self.runtime.on_host().variables()
        """The variables before any fixture has run."""
        self.real_fix_runs: RealFixRuns = {}
        self.validity: dict[str, bool] = {}
        """Whether each task that another overlaps is valid."""
        self.checks: dict[str, ActiveCheck] | None = None
        """It is None until `checking.active_checks` is first called."""
        self.kept_snapshots: dict[SlotKey, Path] = {}

    def close(self) -> None:
        self.snapshots.close()
