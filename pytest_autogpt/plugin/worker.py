"""Collecting and running items, on each xdist worker or, when there are none, on the controller."""

import contextlib
from collections.abc import Generator, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_autogpt.core.config import FOLDER, config_path
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Snapshot, Task
from pytest_autogpt.plugin.planning import find_agent, hook_checks
from pytest_autogpt.run.coordinator import RunCoordinator
from pytest_autogpt.run.plan import Plan, Slot, slots
from pytest_autogpt.run.worker import Worker
from pytest_autogpt.runtime.variables import clean_variables

NODE_ID = f"{FOLDER}/config.toml"
PROPERTY_PREFIX = "autogpt_"
WORKER = pytest.StashKey[Worker]()


def properties_of(pairs: list[tuple[str, object]]) -> dict[str, Any]:
    return {name.removeprefix(PROPERTY_PREFIX): value for name, value in pairs if name.startswith(PROPERTY_PREFIX)}


def set_properties(node: pytest.Item | pytest.TestReport, **values: object) -> None:
    given = {PROPERTY_PREFIX + name: value for name, value in values.items() if value is not None}
    node.user_properties[:] = [*(pair for pair in node.user_properties if pair[0] not in given), *given.items()]


def slots_of(plan: Plan, node_ids: Iterable[str]) -> dict[str, Slot]:
    """Return the slot of each of these items. pytest escapes what is not ASCII in an id."""
    known = {slot.id: slot for slot in slots(plan)}
    known |= {name.encode("unicode_escape").decode(): slot for name, slot in known.items()}
    return {item: slot for item in node_ids if (slot := known.get(item.rpartition("[")[2].partition("]")[0]))}


def prepare_snapshot(config: pytest.Config, snapshot: Snapshot, task: Task) -> None:
    config.hook.pytest_autogpt_prepare_snapshot(config=config, task=task, snapshot=snapshot)


def aim_at_anchor(config: pytest.Config, anchor: Path) -> None:
    """Collect our items in place of the project's tests. Node ids select, from whichever folder."""
    chosen = [f"{anchor}::{arg.partition('::')[2]}" for arg in config.args if "config.toml::" in arg]
    config.args = chosen or [str(anchor)]


class WorkerPlugin:
    def __init__(self, config: pytest.Config, coordinator: RunCoordinator, plan: Plan, root: Path) -> None:
        self.config, self.coordinator, self.plan, self.anchor = config, coordinator, plan, config_path(root)
        self._worker = Worker(
            coordinator,
            plan,
            prepare_hook=partial(prepare_snapshot, config),
            find_agent=partial(find_agent, config),
            hook_checks=partial(hook_checks, config, plan.config),
            is_remote=str(root) != plan.repository,
        )

    def install(self) -> None:
        self.config.stash[WORKER] = self._worker
        self.config.add_cleanup(self._worker.context.services.stop)
        aim_at_anchor(self.config, self.anchor)
        self.config.pluginmanager.register(self, "autogpt-worker")
        self.config.pluginmanager.import_plugin("pytest_autogpt.plugin.fixtures")

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        if file_path != self.anchor:
            return None
        from pytest_autogpt.plugin import items

        module = pytest.Module.from_parent(parent, path=file_path, nodeid=NODE_ID)
        module.obj = items.BY_MODE[self.plan.mode]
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

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        # By now other plugins have set theirs, at whatever stage this process installed ours.
        self._worker.variables = clean_variables()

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
            if self.coordinator.budget.stop_reason()[0]:
                item.session.shouldfail = "the run was stopped; the cause is above"
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_json_runtest_metadata(self, item: pytest.Item) -> dict[str, object]:
        return {"autogpt": properties_of(item.user_properties)}
