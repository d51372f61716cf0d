import pytest

from pytest_autogpt.core.text import printable
from pytest_autogpt.reports.checks import describe_findings
from pytest_autogpt.reports.terminal import describe_failure
from pytest_autogpt.run.events import TrialResult
from pytest_autogpt.run.plan import Slot


def test_task(_autogpt_result: TrialResult, _autogpt_slot: Slot) -> None:
    """The agent's patch passes the task's restored tests."""
    trial = _autogpt_result.trial
    if not trial.passed:
        pytest.fail(describe_failure(_autogpt_slot.task, trial, _autogpt_result.files), pytrace=False)
    for line in describe_findings(trial):
        print(printable(line))
