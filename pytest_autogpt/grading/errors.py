"""The ways in which a control can keep a patch from being scored."""

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.records import Verification


class RealFixFailsError(AutogptError):
    """The real fix no longer passes a test that it did. To go on without that test could pass a wrong patch."""

    def __init__(self, test: str, why: str, refusal: str = "") -> None:
        lines = [
            f"The real fix now fails too, so this trial was not scored: {test}: {why}",
            refusal,
            "Restore what that test needs, and run again. If it has gone for good, run `autogpt bench verify`.",
        ]
        super().__init__("\n".join(filter(None, lines)))


class StaleVerificationError(AutogptError):
    """A target now passes without the fix, or a test has another id. The task must be verified again."""


class ExpiredTaskError(AutogptError):
    """All the task's targets have come to pass without the fix, so any patch would solve it."""

    def __init__(self, verification: Verification) -> None:
        super().__init__(f"This trial was not scored, and the task is no longer valid: {verification.evidence}")
        self.verification = verification
