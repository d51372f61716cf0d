"""Reading what earlier formats of the store hold."""

import json

import msgspec

from pytest_autogpt.core.records import Verification

_RENAMED_IN_VERIFICATIONS = {"targets": "fail_to_pass", "kept": "pass_to_pass", "baseline": "regression_suite"}


def read_verification(text: str) -> Verification:
    """Read a verification of either format."""
    stored = json.loads(text)
    return msgspec.convert({_RENAMED_IN_VERIFICATIONS.get(key, key): stored[key] for key in stored}, Verification)
