"""Which changes a pre-commit hook has something to look at in."""

import json

import pytest

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.core.trees import File


@pytest.mark.parametrize(
    ("settings", "path", "is_skipped"),
    [
        ({"types": ["python"]}, "a.py", False),
        ({"types": ["python"]}, "a.md", True),
        ({"types": ["python"]}, "bin/script", False),
        ({"types_or": ["yaml", "json"]}, "a.py", True),
        ({"types": ["text", "executable"]}, "a.py", False),
        ({"files": "^src/"}, "a.py", True),
        ({}, "vendor/a.py", True),
        ({"types": ["python"], "pass_filenames": False}, "a.md", False),
    ],
)
def test_hook_is_skipped_only_if_no_changed_file_could_be_given_to_it(settings, path, is_skipped):
    config = {"exclude": "^vendor/", "repos": [{"repo": "local", "hooks": [{"id": "a", "entry": "a", **settings}]}]}
    tree = {pre_commit.FILE: File(json.dumps(config).encode())}
    assert pre_commit.would_skip("pre-commit run a --all-files", tree, [path]) == is_skipped
