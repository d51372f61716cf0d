"""Keeping tasks, verifications and trials."""

from pytest_autogpt.store.store import Store

__all__ = ["Store"]
