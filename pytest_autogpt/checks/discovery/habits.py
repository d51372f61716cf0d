"""Finding in a project's history the habit of a changelog entry or news fragment for each change."""

import re
from collections import Counter
from collections.abc import Sequence

from pytest_autogpt.checks.discovery.suggestions import SuggestedCheck
from pytest_autogpt.core.checks import Check
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.tasks.history.changelog import FRAGMENTS, is_changelog

LEAST_SHARE = 0.5
"""The share of real fixes that must keep the habit. The check counts only on those that do."""


def find_changelog_check(git: Git, tasks: Sequence[Task]) -> SuggestedCheck | None:
    places: Counter[str] = Counter()
    fixes_with_entry = 0
    for task in tasks:
        entries = _places_of_entries(git, task)
        places.update(entries)
        if entries:
            fixes_with_entry += 1
    if fixes_with_entry < max(1, LEAST_SHARE * len(tasks)):
        return None
    globs = tuple(_as_glob(place) for place, _ in places.most_common())
    why = f"{fixes_with_entry} of the newest {len(tasks)} real fixes add an entry"
    return SuggestedCheck(name="changelog", check=Check(changed=globs), why=why)


def _places_of_entries(git: Git, task: Task) -> set[str]:
    """Return the changelogs, and the folders of fragments, that a real fix writes to."""
    options = ("-r", "-z", "--name-only", "--diff-filter=AM")
    places = set()
    for path in filter(is_changelog, git.paths("diff-tree", *options, task.parent, task.commit)):
        if folder := FRAGMENTS.match(path):
            places.add(folder[0])
        else:
            places.add(path)
    return places


def _as_glob(path: str) -> str:
    return re.sub(r"[\[\]*?]|^[#!]", r"\\\g<0>", path)
