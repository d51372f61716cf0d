"""One trial, end to end, without pytest: `verify` the task, `attempt` it in a snapshot, `grade` the patch."""

from pytest_autogpt.trial.arm import Arm
from pytest_autogpt.trial.attempt import attempt, is_unsaved, mark_saved
from pytest_autogpt.trial.case import Case, Host, Site
from pytest_autogpt.trial.errand import Errand, run_errand
from pytest_autogpt.trial.grade import grade
from pytest_autogpt.trial.prompt import write_prompt
from pytest_autogpt.trial.recover import Books, Waiting, recover
from pytest_autogpt.trial.verify import verify

__all__ = [
    "Arm",
    "Books",
    "Case",
    "Errand",
    "Host",
    "Site",
    "Waiting",
    "attempt",
    "grade",
    "is_unsaved",
    "mark_saved",
    "recover",
    "run_errand",
    "verify",
    "write_prompt",
]
