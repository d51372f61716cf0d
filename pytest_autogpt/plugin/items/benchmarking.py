import pytest

from pytest_autogpt.core.text import printable
from pytest_autogpt.reports.checks import describe_findings
from pytest_autogpt.reports.terminal import describe_failure
from pytest_autogpt.run.plan import Slot
from pytest_autogpt.run.register import Result


def test_task(_autogpt_result: Result, _autogpt_slot: Slot) -> None:
    """The agent's patch passes the task's restored tests."""
    if not _autogpt_result.trial.passed:
        pytest.fail(describe_failure(_autogpt_slot.task, _autogpt_result.trial, _autogpt_result.files), pytrace=False)
    for line in describe_findings(_autogpt_result.trial):
        print(printable(line))
