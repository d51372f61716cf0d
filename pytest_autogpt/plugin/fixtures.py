"""The fixtures of an item. Those without an underscore can be overridden in ``.autogpt/conftest.py``.

The trial itself is `run.trial.run_trial`. It runs in a fixture, because in a test's body a fault of ours would count as
the agent's failure.
"""

import contextlib
from collections.abc import Iterator

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Attempt, Snapshot, Task
from pytest_autogpt.core.text import printable
from pytest_autogpt.plugin.collection import WORKER, set_properties
from pytest_autogpt.plugin.overrides import OverriddenTrial
from pytest_autogpt.reports.terminal import describe_failure
from pytest_autogpt.run.events import NOT_NEEDED, TrialResult
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.tasks import InvalidTaskError, load
from pytest_autogpt.run.trial import NotNeededError, NotStartedError, run_trial
from pytest_autogpt.run.upkeep import do_upkeep


@pytest.fixture
def autogpt_task(_autogpt_slot: Slot) -> Task:
    """The task of this item."""
    return _autogpt_slot.task


@pytest.fixture
def autogpt_snapshot(request: pytest.FixtureRequest, _autogpt_overridden: OverriddenTrial) -> Snapshot:
    """The folder that the agent will work in, with the overlay copied in and setup_cmd run."""
    with _skipping(request):
        return _autogpt_overridden.build_snapshot()


@pytest.fixture
def autogpt_agent(pytestconfig: pytest.Config, _autogpt_slot: Slot) -> Agent:
    """The agent that --autogpt-agent, or this item's variant, names."""
    worker = pytestconfig.stash[WORKER]
    config = worker.plan.config_of(_autogpt_slot.arm)
    return worker.hooks.find_agent(config.bench.agent, config)


@pytest.fixture
def autogpt_attempt(request: pytest.FixtureRequest, _autogpt_overridden: OverriddenTrial) -> Attempt:
    """The patch and transcript of the agent's run in the snapshot."""
    with _skipping(request):
        return _autogpt_overridden.make_attempt()


@pytest.fixture
def _autogpt_overridden(request: pytest.FixtureRequest, _autogpt_slot: Slot) -> Iterator[OverriddenTrial]:
    with contextlib.closing(OverriddenTrial(request, request.config.stash[WORKER], _autogpt_slot)) as overridden:
        yield overridden


@pytest.fixture
def _autogpt_result(
    request: pytest.FixtureRequest, _autogpt_slot: Slot, _autogpt_overridden: OverriddenTrial
) -> TrialResult:
    worker = request.config.stash[WORKER]
    with _skipping(request), _as_harness_error(request):
        try:
            if _autogpt_overridden.is_needed():
                result = _autogpt_overridden.run()
            else:
                result = run_trial(_autogpt_slot, worker)
        finally:
            if kept := worker.kept_snapshots.get(_autogpt_slot.key):
                set_properties(request.node, snapshot=str(kept))
    _record(request.node, result)
    if not result.trial.scored:
        pytest.fail(describe_failure(_autogpt_slot.task, result.trial, result.files), pytrace=False)
    return result


@pytest.fixture
def _autogpt_upkeep(request: pytest.FixtureRequest, _autogpt_slot: Slot, autogpt_task: Task) -> None:
    with _skipping(request), _as_harness_error(request):
        do_upkeep(load(request.config.stash[WORKER], _autogpt_slot.task, autogpt_task))


def _record(item: pytest.Item, result: TrialResult) -> None:
    trial = result.trial
    assert trial.verdict
    set_properties(item, reason=trial.verdict.reason, flags=",".join(trial.flags) or None)
    if trial.run or trial.starts:
        set_properties(item, replayed=result.replayed, patch=result.files.get("patch"))
    if trial.run:
        set_properties(item, duration_s=trial.run.duration_s, cost_usd=trial.run.cost_usd)
    if trial.checks:
        findings = [f"{name}: {text}" for name in trial.checks_failed for text in trial.checks[name].findings]
        set_properties(item, accepted=trial.accepted, checks_failed=",".join(trial.checks_failed))
        set_properties(item, findings=printable("\n".join(findings)) or None)


@contextlib.contextmanager
def _skipping(request: pytest.FixtureRequest) -> Iterator[None]:
    """Skip the item if its task is invalid or its trial may not start."""
    try:
        yield
    except InvalidTaskError as error:
        set_properties(request.node, reason=error.verification.reason)
        raise pytest.skip.Exception(printable(str(error))) from None
    except NotNeededError:
        set_properties(request.node, reason=NOT_NEEDED)
        raise pytest.skip.Exception(f"{NOT_NEEDED}: the comparison stopped before this task") from None
    except NotStartedError:
        stopped, by_outage = request.config.stash[WORKER].coordinator.budget.stop_reason()
        if by_outage:
            set_properties(request.node, reason="agent_unavailable")
            message = "agent_unavailable: not started, because the run is stopping"
            raise pytest.fail.Exception(message, pytrace=False) from None
        set_properties(request.node, reason="budget")
        cause = "the run is stopping" if stopped else "the budget is spent"
        raise pytest.skip.Exception(f"budget: not started, because {cause}") from None


@contextlib.contextmanager
def _as_harness_error(request: pytest.FixtureRequest) -> Iterator[None]:
    try:
        yield
    except (AutogptError, OSError) as error:
        set_properties(request.node, reason="harness")
        raise pytest.fail.Exception(printable(f"harness: {error}"), pytrace=False) from None
