"""Does the README help? Take it out of the agent's snapshot, and only that one."""

import pytest


@pytest.fixture
def autogpt_snapshot(autogpt_snapshot):
    (autogpt_snapshot.path / "README.md").unlink(missing_ok=True)
    return autogpt_snapshot
