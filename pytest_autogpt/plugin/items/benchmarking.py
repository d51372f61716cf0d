import pytest

from pytest_autogpt.plugin.coordinator import Result


def test_task(_autogpt_result: Result) -> None:
    """The agent's patch passes the task's restored tests."""
    if not _autogpt_result.trial.passed:
        pytest.fail(_autogpt_result.failure, pytrace=False)
