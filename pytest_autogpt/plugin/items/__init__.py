"""The modules that stand in for ``.autogpt/config.toml`` when pytest collects it."""

from pytest_autogpt.plugin.items import benchmarking, verifying

__all__ = ["benchmarking", "verifying"]
