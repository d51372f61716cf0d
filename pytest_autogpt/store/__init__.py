"""Step 6: keeping tasks, verifications and trials."""

from pytest_autogpt.store.folders import TrialFiles
from pytest_autogpt.store.other import OtherStore
from pytest_autogpt.store.store import Store

__all__ = ["OtherStore", "Store", "TrialFiles"]
