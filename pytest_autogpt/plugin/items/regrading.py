from pytest_autogpt.core.records import Verification


def test_task(_autogpt_regraded: Verification) -> None:
    """The task's stored patches have been graded by its current verification."""
    assert _autogpt_regraded.valid
