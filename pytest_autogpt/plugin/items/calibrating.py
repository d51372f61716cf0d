from pytest_autogpt.core.records import Verification


def test_task(_autogpt_calibrated: Verification) -> None:
    """Every check has been applied to the task's real fix."""
    assert _autogpt_calibrated.valid
