"""The prompts of ``prompts = "full"``: a commit's message with its changelog entries and its branch's messages."""

import re
from collections.abc import Iterator, Mapping

from pytest_autogpt.core.git import Git
from pytest_autogpt.tasks.fixes import may_quote_code
from pytest_autogpt.tasks.history.changelog import is_changelog, new_entries
from pytest_autogpt.tasks.history.files import read_changes
from pytest_autogpt.tasks.history.messages import prompt_from
from pytest_autogpt.tasks.history.noise import Candidate

LONGEST_PROMPT = 6000
"""In characters. Further messages are left out."""
NEW_WORDS = 0.15
"""The share of a further paragraph's words that must be new."""

# Such as "Follow up on:", once the link after it is gone.
_DANGLING = re.compile(r"(\n+[-* ]*(\w[\w -]{0,20}:|[A-Z]\w+))+\s*\Z")
_HOUSEKEEPING = re.compile(
    r"(fixup|squash|amend)!|\[pre-commit|wip\b|(apply|address|resolve)\w* .*(review|suggestion|comment|feedback)"
    r"|(update \S+\.\w+|(fix|add|update|run|make)\w* (an? |the |more )?"
    r"(typos?|tests?|lint\w*|format\w*|style|docs?|mypy|typing|ci|change ?(log|s)( entry)?))\W*$",
    re.IGNORECASE,
)


def full_prompts(git: Git, found: Mapping[str, tuple[str, Candidate]], *, title_only: bool) -> dict[str, str]:
    """Return the full prompt for each key of `found`, which has the prompt from its message and its commits."""
    logs = {key: [c for c in each.commit.changes() if is_changelog(c.path)] for key, (_, each) in found.items()}
    entries = {
        key: [entry for path in log.new for entry in new_entries(path, log.old[path], log.new[path])]
        for key, log in read_changes(git, {key: changes for key, changes in logs.items() if changes})
    }
    prompts = {
        key: _joined([message, *entries.get(key, ()), *_branch_messages(candidate, title_only)])
        for key, (message, candidate) in found.items()
    }
    suspects = {key: found[key][1].source for key, prompt in prompts.items() if may_quote_code(prompt)}
    for key, fix in read_changes(git, suspects):
        prompts[key] = fix.unquoted(prompts[key]) or prompts[key]
    return prompts


def _branch_messages(candidate: Candidate, title_only: bool) -> Iterator[str]:
    paths = {change.path for change in candidate.changes}
    for commit in candidate.branch:
        if not _HOUSEKEEPING.match(commit.subject) and any(change.path in paths for change in commit.changes()):
            yield prompt_from([commit.message], title_only=title_only)


def _joined(parts: list[str]) -> str:
    """Join the paragraphs, less those that say little that an earlier one does not."""
    message, *others = (_DANGLING.sub("", part).strip() or part for part in parts)
    kept, said = [message], _words(message)
    for paragraph in (paragraph for part in others for paragraph in part.split("\n\n")):
        words = _words(paragraph)
        if len(words - said) > NEW_WORDS * len(words) and sum(map(len, kept)) + len(paragraph) <= LONGEST_PROMPT:
            kept.append(paragraph)
            said |= words
    return "\n\n".join(kept)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
