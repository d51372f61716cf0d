"""The process that collects and runs items: each xdist worker, or the controller when there are none."""

import contextlib
import re
from collections.abc import Generator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from pytest_autogpt.core.config import FOLDER, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Snapshot, Sources, Task
from pytest_autogpt.core.settings import EnvironmentSettings
from pytest_autogpt.engine.arm import Arm
from pytest_autogpt.execution.context import WorkerContext
from pytest_autogpt.plugin.coordinator import RunCoordinator
from pytest_autogpt.plugin.plan import Plan
from pytest_autogpt.tasks.listing import SourceReader

NODE_ID = f"{FOLDER}/config.toml"
PROPERTY_PREFIX = "autogpt_"
WORKER = pytest.StashKey["Worker"]()


@dataclass(frozen=True)
class Slot:
    """One item: a task, and which of its trials."""

    task: Task
    repeat: int
    arm: Arm

    @property
    def key(self) -> tuple[str, str, int]:
        return self.arm.revision.id, self.task.id, self.repeat

    @property
    def id(self) -> str:
        words = "-".join(re.findall(r"[a-z0-9]+", self.task.title.lower())[:6])[:50].rstrip("-")
        repeat = f"repeat{self.repeat}" if self.repeat > 1 else ""
        return "-".join(
            filter(None, [self.task.id, words, repeat, self.arm.revision.purpose and self.arm.revision.variant])
        )


def slots(plan: Plan) -> list[Slot]:
    """Tasks that ended in an error come last, or a few that always do would stop every run before the rest."""
    repeats = range(1, plan.repeat + 1)
    if len(plan.arms) == 1:
        # Every task once before any twice, so that a run cut short still covers them all.
        every = [Slot(task, number, plan.arms[0]) for number in repeats for task in plan.tasks]
    else:
        # Arms take turns to go first, so that none has the warm prompt cache or the quiet hour to itself.
        every = [
            Slot(task, number, arm)
            for position, task in enumerate(plan.tasks)
            for number in repeats
            for arm in plan.arms[:: (-1) ** (position + number)]
        ]
    return sorted(every, key=lambda slot: plan.errors.get(slot.task.id, 0))


def properties_of(pairs: list[tuple[str, object]]) -> dict[str, Any]:
    return {name.removeprefix(PROPERTY_PREFIX): value for name, value in pairs if name.startswith(PROPERTY_PREFIX)}


def set_properties(node: pytest.Item | pytest.TestReport, **values: object) -> None:
    given = {PROPERTY_PREFIX + name: value for name, value in values.items() if value is not None}
    node.user_properties[:] = [*(pair for pair in node.user_properties if pair[0] not in given), *given.items()]


def aim_at_anchor(config: pytest.Config, anchor: Path) -> None:
    """Collect our items in place of the project's tests. Node ids select, from whichever folder."""
    chosen = [f"{anchor}::{arg.partition('::')[2]}" for arg in config.args if "config.toml::" in arg]
    config.args = chosen or [str(anchor)]


class Worker:
    def __init__(self, config: pytest.Config, coordinator: RunCoordinator, plan: Plan, root: Path) -> None:
        self.config, self.coordinator, self.anchor = config, coordinator, config_path(root)
        self.plan, self.is_visitor = plan, str(root) != plan.repository
        self.host = WorkerContext(
            repository=Path(self.plan.repository),
            settings=EnvironmentSettings.of(self.plan.config),
            checkouts=tuple(map(Path, self.plan.checkouts)),
            prepare_hook=self._prepare_snapshot,
            last_release=cache(coordinator.last_release),
        )
        self._reader = SourceReader(coordinator.blobs)

    def sources(self, task: Task) -> Sources:
        return self._reader.read(self.coordinator.list_sources(task))

    def install(self) -> None:
        self.config.stash[WORKER] = self
        aim_at_anchor(self.config, self.anchor)
        self.config.pluginmanager.register(self, "autogpt-worker")
        self.config.pluginmanager.import_plugin("pytest_autogpt.plugin.fixtures")

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        if file_path != self.anchor:
            return None
        from pytest_autogpt.plugin import items

        module = pytest.Module.from_parent(parent, path=file_path, nodeid=NODE_ID)
        module.obj = items.verifying if self.plan.verify_only else items.benchmarking
        return module

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        every = slots(self.plan)
        metafunc.parametrize("_autogpt_slot", every, ids=[slot.id for slot in every])

    def pytest_itemcollected(self, item: pytest.Function) -> None:
        slot = item.callspec.params["_autogpt_slot"]
        assert isinstance(slot, Slot)
        set_properties(item, task=slot.task.id, variant=slot.arm.revision.variant)
        if self.config.pluginmanager.hasplugin("timeout"):
            # pytest-timeout's limit is meant for unit tests. The agent and the tests have their own.
            item.add_marker(pytest.mark.timeout(0))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        try:
            return (yield)
        except Exception:
            set_properties(item, reason="harness")
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        with contextlib.suppress(AutogptError):
            self.coordinator.release()
            if self.coordinator.stop_reason()[0]:
                item.session.shouldfail = "the run was stopped; the cause is above"
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_runtest_metadata(self, item: pytest.Item) -> dict[str, object]:
        return {"autogpt": properties_of(item.user_properties)}

    def _prepare_snapshot(self, snapshot: Snapshot, task: Task) -> None:
        self.config.hook.pytest_autogpt_prepare_snapshot(config=self.config, task=task, snapshot=snapshot)
