"""Step 1: from git history to tasks."""

from pytest_autogpt.mining.funnel import Funnel
from pytest_autogpt.mining.miner import MineOptions, mine, resolve_tip
from pytest_autogpt.mining.sources import Listing, SourceReader, last_release, list_sources, load_sources, real_fixes

__all__ = [
    "Funnel",
    "Listing",
    "MineOptions",
    "SourceReader",
    "last_release",
    "list_sources",
    "load_sources",
    "mine",
    "real_fixes",
    "resolve_tip",
]
