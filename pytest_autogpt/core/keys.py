"""Keys that name things by their content."""

import hashlib

from pytest_autogpt.core.serialization import to_json


def digest(value: object) -> str:
    """A short name for a value that is the same on every machine."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:16]
