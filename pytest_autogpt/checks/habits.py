"""Finding in a project's history the habit of writing a changelog entry or a news fragment with each change."""

import re
from collections import Counter
from collections.abc import Sequence

from pytest_autogpt.checks.discovery import Found
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.tasks.history.changelog import FRAGMENTS, is_changelog

TASKS_READ = 30
LEAST_SHARE = 0.5
"""The share of real fixes that must keep the habit. The check counts only on those that do."""


def find_changelog_check(git: Git, tasks: Sequence[Task]) -> Found | None:
    places: Counter[str] = Counter()
    kept = 0
    for task in tasks:
        paths = git.paths("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", task.parent, task.commit)
        entries = {found[0] if (found := FRAGMENTS.match(path)) else path for path in paths if is_changelog(path)}
        places.update(entries)
        kept += bool(entries)
    if kept < max(1, LEAST_SHARE * len(tasks)):
        return None
    globs = tuple(re.sub(r"[\[\]*?]|^[#!]", r"\\\g<0>", place) for place, _ in places.most_common())
    why = f"{kept} of the newest {len(tasks)} real fixes add an entry"
    return Found(name="changelog", check=Check(changed=globs), why=why)
