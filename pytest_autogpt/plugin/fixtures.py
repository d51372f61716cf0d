"""The fixtures that run a trial. Those without an underscore can be overridden in ``.autogpt/conftest.py``.

A fixture that may not be needed is asked for by name, so that replaying a stored trial builds nothing.
Grading is a fixture too, because only there is an exception an error rather than the agent's failure.
"""

import contextlib
import socket
from collections.abc import Iterator
from dataclasses import replace
from typing import NoReturn

import pytest

from pytest_autogpt.agents.base import Agent
from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Attempt, Snapshot, Task, Trial, Verdict, Verification
from pytest_autogpt.core.settings import TestSettings
from pytest_autogpt.core.text import printable
from pytest_autogpt.engine.attempt import is_unsaved, mark_saved, run_agent
from pytest_autogpt.engine.grading import grade
from pytest_autogpt.execution.prepare import PreparedWorkspace
from pytest_autogpt.execution.workspace import Workspace
from pytest_autogpt.plugin.coordinator import Result
from pytest_autogpt.plugin.plan import find_agent
from pytest_autogpt.plugin.worker import WORKER, Slot, Worker, set_properties
from pytest_autogpt.tasks.context import TaskContext
from pytest_autogpt.tasks.statements import write_prompt
from pytest_autogpt.tasks.testing import TaskTester
from pytest_autogpt.tasks.verification import verify

_SAVED = pytest.StashKey[Attempt]()


@pytest.fixture
def autogpt_task(_autogpt_slot: Slot) -> Task:
    """The task of this item."""
    return _autogpt_slot.task


@pytest.fixture
def autogpt_snapshot(_autogpt_site: PreparedWorkspace) -> Snapshot:
    """The folder that the agent will work in, with the overlay copied in and setup_cmd run."""
    return _autogpt_site.snapshot


@pytest.fixture
def autogpt_agent(pytestconfig: pytest.Config, _autogpt_worker: Worker) -> Agent:
    """The agent that --autogpt-agent names."""
    config = _autogpt_worker.plan.config
    return find_agent(pytestconfig, config.bench.agent, config)


@pytest.fixture
def autogpt_attempt(request: pytest.FixtureRequest, _autogpt_trial: Trial, _autogpt_worker: Worker) -> Attempt:
    """Runs the agent in the snapshot, and gives its patch and transcript."""
    config, coordinator = request.config, _autogpt_worker.coordinator
    if _autogpt_trial.run:
        return coordinator.stored_attempt(_autogpt_trial.id)
    agent, snapshot = request.getfixturevalue("autogpt_agent"), request.getfixturevalue("autogpt_snapshot")
    case, site = request.getfixturevalue("_autogpt_case"), request.getfixturevalue("_autogpt_site")
    prompt = write_prompt(case.context)
    prompt = config.hook.pytest_autogpt_prompt(config=config, task=case.context.task, prompt=prompt) or prompt
    attempt = run_agent(
        case, replace(site, snapshot=snapshot), agent, prompt, _autogpt_trial.id, _autogpt_worker.plan.config
    )
    coordinator.save_attempt(_autogpt_trial.id, attempt)
    mark_saved(site.workspace)
    request.node.stash[_SAVED] = attempt
    return attempt


@pytest.fixture
def _autogpt_worker(pytestconfig: pytest.Config) -> Worker:
    return pytestconfig.stash[WORKER]


@pytest.fixture
def _autogpt_case(autogpt_task: Task, _autogpt_slot: Slot, _autogpt_worker: Worker) -> TaskTester:
    return TaskTester(
        TaskContext(
            autogpt_task, _autogpt_worker.sources(_autogpt_slot.task), TestSettings.of(_autogpt_worker.plan.config)
        ),
        _autogpt_worker.host,
    )


@pytest.fixture
def _autogpt_verification(request: pytest.FixtureRequest, _autogpt_slot: Slot, _autogpt_worker: Worker) -> Verification:
    coordinator, task = _autogpt_worker.coordinator, _autogpt_slot.task.id
    with _as_harness_error(request):
        found = coordinator.claim_verification(task, _autogpt_worker.host.current.fingerprint)
        if found is None:
            if not coordinator.may_spend() and not coordinator.stored_trial(*_autogpt_slot.key):
                _not_started(request, _autogpt_worker)
            case = request.getfixturevalue("_autogpt_case")
            found = verify(case)
            if not found.valid and _autogpt_worker.is_visitor and coordinator.is_known_valid(task):
                raise AutogptError(
                    f"This task is valid elsewhere, but not on {socket.gethostname()}: {found.evidence}\n"
                    "Mend that host, or leave it out."
                )
            coordinator.save_verification(task, found, case.take_log())
    if not found.valid:
        set_properties(request.node, reason=found.reason)
        pytest.skip(printable(f"{found.reason}: {found.evidence}"))
    return found


@pytest.fixture
def _autogpt_trial(request: pytest.FixtureRequest, _autogpt_slot: Slot, _autogpt_worker: Worker) -> Trial:
    """A stored trial whose agent has been paid for, or a new one if the task is valid and the budget allows."""
    coordinator, slot = _autogpt_worker.coordinator, _autogpt_slot.key
    if stored := coordinator.stored_trial(*slot):
        return stored
    request.getfixturevalue("_autogpt_verification")
    with _as_harness_error(request):
        return coordinator.begin_trial(*slot) or _not_started(request, _autogpt_worker)


@pytest.fixture
def _autogpt_site(
    request: pytest.FixtureRequest,
    _autogpt_verification: Verification,
    _autogpt_case: TaskTester,
    _autogpt_slot: Slot,
    _autogpt_worker: Worker,
) -> Iterator[PreparedWorkspace]:
    plan, workspace = _autogpt_worker.plan, Workspace.create()
    try:
        if plan.keep:
            workspace.keep()
            set_properties(request.node, snapshot=str(workspace.code))
        tree = _autogpt_slot.arm.harness.applied_to(_autogpt_case.context.shown)
        prepared = _autogpt_case.preparer.prepare(workspace, tree, _autogpt_verification.environment)
        _autogpt_case.preparer.run_hook(prepared)
        yield prepared
    finally:
        if plan.keep or is_unsaved(workspace):
            workspace.release()
        else:
            workspace.remove()


@pytest.fixture
def _autogpt_result(request: pytest.FixtureRequest, _autogpt_trial: Trial, _autogpt_worker: Worker) -> Result:
    coordinator = _autogpt_worker.coordinator
    with _as_harness_error(request):
        if _autogpt_trial.scored:
            result = coordinator.replay(_autogpt_trial.id)
        else:
            verdict, log = _attempt_and_grade(request, _autogpt_trial, _autogpt_worker)
            result = coordinator.save_verdict(_autogpt_trial.id, verdict, log)
    run, verdict = result.trial.run, result.trial.verdict or Verdict(reason="harness")
    set_properties(request.node, reason=verdict.reason, flags=",".join(result.trial.flags) or None)
    if run:
        set_properties(
            request.node, replayed=result.replayed, duration_s=run.duration_s, patch=result.patch, cost_usd=run.cost_usd
        )
    if not verdict.scored:
        pytest.fail(result.failure, pytrace=False)
    return result


def _attempt_and_grade(request: pytest.FixtureRequest, begun: Trial, worker: Worker) -> tuple[Verdict, bytes]:
    coordinator = worker.coordinator
    verification, case = request.getfixturevalue("_autogpt_verification"), request.getfixturevalue("_autogpt_case")
    try:
        attempt = coordinator.stored_attempt(begun.id) if begun.run else request.getfixturevalue("autogpt_attempt")
        if not begun.run and attempt is not request.node.stash.get(_SAVED, None):
            coordinator.save_attempt(begun.id, attempt)
        verdict, learnt = grade(case, verification, attempt)
        if learnt != verification:
            coordinator.save_verification(case.context.task.id, learnt, b"")
    except (AutogptError, OSError) as error:
        verdict = Verdict(reason="harness", detail=str(error))
    return verdict, case.take_log()


def _not_started(request: pytest.FixtureRequest, worker: Worker) -> NoReturn:
    stopped, by_outage = worker.coordinator.stop_reason()
    set_properties(request.node, reason="agent_unavailable" if by_outage else "budget")
    if by_outage:
        pytest.fail("agent_unavailable: not started, because the run is stopping", pytrace=False)
    pytest.skip(f"budget: not started, because {'the run is stopping' if stopped else 'the budget is spent'}")


@contextlib.contextmanager
def _as_harness_error(request: pytest.FixtureRequest) -> Iterator[None]:
    try:
        yield
    except (AutogptError, OSError) as error:
        set_properties(request.node, reason="harness")
        raise pytest.fail.Exception(printable(f"harness: {error}"), pytrace=False) from None
