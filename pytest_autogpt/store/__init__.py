"""Step 6: keeping tasks, verifications and trials."""

from pytest_autogpt.store.store import Store, TrialFiles

__all__ = ["Store", "TrialFiles"]
