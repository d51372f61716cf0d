"""Steps 3 and 5: running a task's tests, and deciding what their results mean."""

from pytest_autogpt.grading.evidence import decisive_line, explain_invalid
from pytest_autogpt.grading.protected import Protection
from pytest_autogpt.grading.related import related_tests
from pytest_autogpt.grading.results import Results, any_case, changing_cases, passing
from pytest_autogpt.grading.runners import run_tests, shell_command
from pytest_autogpt.grading.settings import has_pytest_settings

__all__ = [
    "Protection",
    "Results",
    "any_case",
    "changing_cases",
    "decisive_line",
    "explain_invalid",
    "has_pytest_settings",
    "passing",
    "related_tests",
    "run_tests",
    "shell_command",
]
