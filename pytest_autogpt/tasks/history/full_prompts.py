"""The prompts of ``prompts = "full"``, which add changelog entries and the branch's messages."""

import re
from collections.abc import Iterator, Mapping

from pytest_autogpt.core.git import Git
from pytest_autogpt.tasks.fixes import may_quote_code
from pytest_autogpt.tasks.history.changelog import is_changelog, new_entries
from pytest_autogpt.tasks.history.files import read_changes
from pytest_autogpt.tasks.history.housekeeping import is_housekeeping
from pytest_autogpt.tasks.history.messages import prompt_from
from pytest_autogpt.tasks.history.noise import Candidate

LONGEST_PROMPT = 6000
"""This is in characters. Further messages are left out."""
NEW_WORDS = 0.15
"""The share of a further paragraph's words that must be new."""

# Such as "Follow up on:", once the link after it is gone.
_DANGLING = re.compile(r"(\n+[-* ]*(\w[\w -]{0,20}:|[A-Z]\w+))+\s*\Z")


def full_prompts(git: Git, changes: Mapping[str, tuple[str, Candidate]], *, title_only: bool) -> dict[str, str]:
    """Return the full prompt for each key of `changes`, which gives its plain prompt and its commits."""
    candidates = {key: candidate for key, (_, candidate) in changes.items()}
    entries = _changelog_entries(git, candidates)
    prompts = {}
    for key, (message, candidate) in changes.items():
        additions = [*entries.get(key, ()), *_branch_messages(candidate, title_only)]
        prompts[key] = _joined(message, additions)
    suspects = {key: candidates[key].source for key in prompts if may_quote_code(prompts[key])}
    for key, fix in read_changes(git, suspects):
        prompts[key] = fix.unquoted(prompts[key]) or prompts[key]
    return prompts


def _changelog_entries(git: Git, candidates: Mapping[str, Candidate]) -> dict[str, list[str]]:
    changed_logs = {}
    for key, candidate in candidates.items():
        changes = [change for change in candidate.commit.changes() if is_changelog(change.path)]
        if changes:
            changed_logs[key] = changes
    entries: dict[str, list[str]] = {}
    for key, logs in read_changes(git, changed_logs):
        entries[key] = []
        for path in logs.new:
            entries[key] += new_entries(path, logs.old[path], logs.new[path])
    return entries


def _branch_messages(candidate: Candidate, title_only: bool) -> Iterator[str]:
    paths = {change.path for change in candidate.changes}
    for commit in candidate.branch:
        if is_housekeeping(commit.subject):
            continue
        if any(change.path in paths for change in commit.changes()):
            yield prompt_from([commit.message], title_only=title_only)


def _joined(message: str, additions: list[str]) -> str:
    """Join the paragraphs, less those that say little that an earlier one does not."""
    kept = [_without_dangling_end(message)]
    said = _words(kept[0])
    for addition in additions:
        for paragraph in _without_dangling_end(addition).split("\n\n"):
            words = _words(paragraph)
            is_new = len(words - said) > NEW_WORDS * len(words)
            fits = sum(map(len, kept)) + len(paragraph) <= LONGEST_PROMPT
            if is_new and fits:
                kept.append(paragraph)
                said |= words
    return "\n\n".join(kept)


def _without_dangling_end(text: str) -> str:
    return _DANGLING.sub("", text).strip() or text


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
