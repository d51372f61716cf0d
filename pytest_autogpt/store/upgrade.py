"""Reading records that may be of format 1: in a database that is migrated, in trial folders, and in merged stores."""

from dataclasses import replace

import msgspec

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Grading, Revision, Trial, Verification
from pytest_autogpt.core.serialization import from_json
from pytest_autogpt.core.settings import grading_settings

_RENAMED = {
    "targets": "fail_to_pass",
    "kept": "pass_to_pass",
    "baseline": "regression_suite",
    "harness_words": "agent_file_words",
}


def read_verification(text: str) -> Verification:
    return msgspec.convert(_renamed(text), Verification)


def read_revision(text: str) -> Revision:
    revision = msgspec.convert({"format": 1, **_renamed(text)}, Revision)
    # Format 1 did not keep the salt. Its id serves as one, if it had any.
    if revision.format == 1 and revision.id != released_id(revision, salt=""):
        return replace(revision, salt=revision.id)
    return revision


def released_id(revision: Revision, salt: str) -> str:
    """Return the id that format 1 gave to this variant and set-up with `salt`."""
    return digest([revision.variant, revision.setup, salt])


def upgraded_trial(trial: Trial, revision: Revision) -> Trial:
    """Record on a format 1 trial the grading settings that only its revision had."""
    if revision.format > 1 or trial.grading or not trial.verdict or not trial.scored:
        return trial
    settings = None if trial.verdict.reason == "no_change" else grading_settings(revision.setup)
    return replace(trial, grading=Grading(settings=settings, task=trial.task))


def _renamed(text: str) -> dict[str, object]:
    return {_RENAMED.get(key, key): value for key, value in from_json(text, dict[str, object]).items()}
