"""The files that may name lint commands, and that cannot be parsed."""

import json

from pytest_autogpt.checks import pre_commit
from pytest_autogpt.checks.workflows import GITLAB, WORKFLOW, parse_yaml
from pytest_autogpt.core.trees import Files, text_of


def unreadable_sources(tree: Files) -> dict[str, str]:
    """Return why each such file gives no check."""
    problems = {}
    for path in sorted(tree):
        try:
            if path in (pre_commit.FILE, GITLAB) or WORKFLOW.fullmatch(path):
                parse_yaml(text_of(tree, path))
            elif path == "package.json":
                json.loads(text_of(tree, path))
        except (ValueError, RecursionError) as error:
            problems[f"the commands of {path}"] = f"it cannot be read ({error}). Correct it, and run `autogpt init`"
    return problems
