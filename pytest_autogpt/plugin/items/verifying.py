from pytest_autogpt.core.records import Verification


def test_task(_autogpt_verification: Verification) -> None:
    """Some tests fail before the task, and pass with the real fix."""
    assert _autogpt_verification.fail_to_pass
