"""Step 2: a task's code in a throwaway folder, and what an agent changed there."""

from pytest_autogpt.snapshot.agent_files import Harness, read_harness
from pytest_autogpt.snapshot.capture import Survey, changes_since, read_file, survey
from pytest_autogpt.snapshot.patch import apply_patch, make_patch, rebased
from pytest_autogpt.snapshot.repository import check_out
from pytest_autogpt.snapshot.workspace import Workspace, abandoned_workspaces, workspaces_in_use, workspaces_root

__all__ = [
    "Harness",
    "Survey",
    "Workspace",
    "abandoned_workspaces",
    "apply_patch",
    "changes_since",
    "check_out",
    "make_patch",
    "read_file",
    "read_harness",
    "rebased",
    "survey",
    "workspaces_in_use",
    "workspaces_root",
]
