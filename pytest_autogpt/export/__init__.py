"""Tasks and results in other benchmarks' formats."""

from pytest_autogpt.export.harbor import write_harbor
from pytest_autogpt.export.swebench import write_swebench

__all__ = ["write_harbor", "write_swebench"]
