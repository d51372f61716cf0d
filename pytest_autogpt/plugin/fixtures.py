"""The fixtures of an item. Those without an underscore can be overridden in ``.autogpt/conftest.py``.

The trial itself is `engine.trial.run_trial`. It runs in a fixture, because in a test's body a fault of ours would
count as the agent's failure.
"""

import contextlib
from collections.abc import Iterator

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Attempt, Snapshot, Task, Verification
from pytest_autogpt.core.text import printable
from pytest_autogpt.plugin.planning import find_agent
from pytest_autogpt.plugin.steps import FixtureSteps
from pytest_autogpt.plugin.worker import WORKER, set_properties
from pytest_autogpt.reports.terminal import describe_failure
from pytest_autogpt.run.checking import calibrate_task
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.register import Result
from pytest_autogpt.run.regrading import regrade_on_demand
from pytest_autogpt.run.steps import NotStartedError, Steps
from pytest_autogpt.run.trial import run_trial
from pytest_autogpt.run.worker import InvalidTaskError


@pytest.fixture
def autogpt_task(_autogpt_steps: FixtureSteps) -> Task:
    """The task of this item."""
    return Steps.task(_autogpt_steps)


@pytest.fixture
def autogpt_snapshot(request: pytest.FixtureRequest, _autogpt_steps: FixtureSteps) -> Snapshot:
    """The folder that the agent will work in, with the overlay copied in and setup_cmd run."""
    with _skipping(request, _autogpt_steps):
        return Steps.snapshot(_autogpt_steps)


@pytest.fixture
def autogpt_agent(pytestconfig: pytest.Config, _autogpt_steps: FixtureSteps) -> Agent:
    """The agent that --autogpt-agent, or this item's variant, names."""
    config = _autogpt_steps.worker.plan.config_of(_autogpt_steps.slot.arm)
    return find_agent(pytestconfig, config.bench.agent, config)


@pytest.fixture
def autogpt_attempt(request: pytest.FixtureRequest, _autogpt_steps: FixtureSteps) -> Attempt:
    """The patch and transcript of the agent's run in the snapshot."""
    with _skipping(request, _autogpt_steps):
        return Steps.attempt(_autogpt_steps)


@pytest.fixture
def _autogpt_steps(request: pytest.FixtureRequest, _autogpt_slot: Slot) -> Iterator[FixtureSteps]:
    with contextlib.closing(FixtureSteps(request, request.config.stash[WORKER], _autogpt_slot)) as steps:
        yield steps


@pytest.fixture
def _autogpt_result(request: pytest.FixtureRequest, _autogpt_steps: FixtureSteps) -> Result:
    steps = _autogpt_steps
    with _skipping(request, steps), _as_harness_error(request):
        try:
            result = run_trial(steps)
        finally:
            set_properties(request.node, snapshot=steps.kept_snapshot and str(steps.kept_snapshot))
    trial, run = result.trial, result.trial.run
    assert trial.verdict
    set_properties(request.node, reason=trial.verdict.reason, flags=",".join(trial.flags) or None)
    if run or trial.starts:
        set_properties(request.node, replayed=result.replayed, patch=result.files.get("patch"))
    if run:
        set_properties(request.node, duration_s=run.duration_s, cost_usd=run.cost_usd)
    if trial.checks:
        findings = (f"{name}: {text}" for name in trial.checks_failed for text in trial.checks[name].findings)
        set_properties(request.node, accepted=trial.accepted, checks_failed=",".join(trial.checks_failed))
        set_properties(request.node, findings=printable("\n".join(findings)) or None)
    if not trial.scored:
        pytest.fail(describe_failure(steps.slot.task, trial, result.files), pytrace=False)
    return result


@pytest.fixture
def _autogpt_verification(request: pytest.FixtureRequest, _autogpt_steps: FixtureSteps) -> Verification:
    with _skipping(request, _autogpt_steps), _as_harness_error(request):
        return _autogpt_steps.loaded.verification()


@pytest.fixture
def _autogpt_regraded(request: pytest.FixtureRequest, _autogpt_steps: FixtureSteps) -> Verification:
    with _skipping(request, _autogpt_steps), _as_harness_error(request):
        return regrade_on_demand(_autogpt_steps.loaded, _autogpt_steps.worker)


@pytest.fixture
def _autogpt_calibrated(request: pytest.FixtureRequest, _autogpt_steps: FixtureSteps) -> Verification:
    if not _autogpt_steps.worker.checks:
        pytest.skip("there is no check")
    with _skipping(request, _autogpt_steps), _as_harness_error(request):
        verification = _autogpt_steps.loaded.verification()
        calibrate_task(_autogpt_steps.loaded)
        return verification


@pytest.fixture
def _autogpt_prompt(request: pytest.FixtureRequest, _autogpt_steps: FixtureSteps) -> str:
    with _as_harness_error(request):
        set_properties(request.node, prompt=_autogpt_steps.prompt)
        return _autogpt_steps.prompt


@contextlib.contextmanager
def _skipping(request: pytest.FixtureRequest, steps: Steps) -> Iterator[None]:
    """Skip the item if its task is invalid or its trial may not start."""
    try:
        yield
    except InvalidTaskError as error:
        set_properties(request.node, reason=error.verification.reason)
        raise pytest.skip.Exception(printable(str(error))) from None
    except NotStartedError:
        stopped, by_outage = steps.worker.coordinator.budget.stop_reason()
        set_properties(request.node, reason="agent_unavailable" if by_outage else "budget")
        if by_outage:
            message = "agent_unavailable: not started, because the run is stopping"
            raise pytest.fail.Exception(message, pytrace=False) from None
        cause = "the run is stopping" if stopped else "the budget is spent"
        raise pytest.skip.Exception(f"budget: not started, because {cause}") from None


@contextlib.contextmanager
def _as_harness_error(request: pytest.FixtureRequest) -> Iterator[None]:
    try:
        yield
    except (AutogptError, OSError) as error:
        set_properties(request.node, reason="harness")
        raise pytest.fail.Exception(printable(f"harness: {error}"), pytrace=False) from None
