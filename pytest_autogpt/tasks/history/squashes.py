"""Squash messages, which list the commits that they were made of."""

import re
import textwrap
from dataclasses import dataclass

from pytest_autogpt.tasks.history.housekeeping import is_housekeeping, is_rework

_GIT_HEADING = re.compile(r"^Squashed commit of the following:\s*", re.MULTILINE)
_GIT_COMMIT = re.compile(r"^commit [0-9a-f]{7,64}.*\n(?:(?:Merge|Author|Date):.*\n)+((?:\n| {4}.*\n?)*)", re.MULTILINE)
_ITEM_START = re.compile(r"^(?=[*-] )", re.MULTILINE)
_ITEM = re.compile(r"[*-] (.*(?:\n[ \t]+\S.*)*)")
_REVERT = re.compile(r'Revert "(.*)"')
_LONE_WORD = re.compile(r"[A-Za-z]+[.!]*")
_BOT_FOOTER = re.compile(r"\n+for more information, see https://pre-commit\.ci$", re.MULTILINE)


@dataclass(frozen=True)
class _Item:
    """One item of a list, with the text that follows it up to the next."""

    text: str
    subject: str
    body: str


def git_squash_as_list(message: str) -> str:
    """Rewrite the log that ``git merge --squash`` leaves as a forge would list it, oldest first."""
    heading = _GIT_HEADING.search(message)
    if not heading:
        return message
    log = message[heading.end() :]
    commits = [textwrap.dedent(text).strip() for text in reversed(_GIT_COMMIT.findall(log))]
    if not commits:
        return message
    title = message[: heading.start()].strip()
    if not title:
        subjects = [commit.partition("\n")[0] for commit in commits]
        title = next((subject for subject in subjects if not is_housekeeping(subject)), subjects[0])
    items = [f"* {commit}" for commit in commits]
    return "\n\n".join([title, *items, _GIT_COMMIT.sub("", log)])


def without_idle_commits(message: str) -> str:
    """Return a squash message without the commits that do not describe the change.

    Those repeat a subject, are housekeeping, say one plain word or were reverted.
    Any other message is returned as it is.
    """
    title, _, body = message.partition("\n")
    introduction, *texts = _ITEM_START.split(_BOT_FOOTER.sub("", body))
    items = [_read_item(text) for text in texts]
    if not _lists_commits(title, introduction, items):
        return message
    kept = [f"{title}\n{introduction}"]
    said = {_gist(title)}
    undone = _undone_subjects(items)
    for item in items:
        says_nothing = _LONE_WORD.fullmatch(item.subject) and not item.body.strip()
        if says_nothing or item.subject in undone or is_housekeeping(item.subject):
            # What follows the last item may be about the whole change.
            if item is items[-1]:
                kept.append(item.body)
        elif _gist(item.subject) in said:
            kept.append(item.body.removeprefix("\n"))
        else:
            kept.append(item.text)
        said.add(_gist(item.subject))
    return re.sub(r"\n\n\n+", "\n\n", "".join(kept)).strip()


def _read_item(text: str) -> _Item:
    match = _ITEM.match(text)
    assert match
    return _Item(text=text, subject=" ".join(match[1].split()), body=text[match.end() :])


def _undone_subjects(items: list[_Item]) -> set[str]:
    """Return the subjects of the commits that the list itself reverts, and of their reverts."""
    subjects = [item.subject for item in items]
    undone = set()
    for subject in subjects:
        revert = _REVERT.fullmatch(subject)
        if not revert or subjects.count(revert[1]) != 1:
            continue
        if f'Revert "{subject}"' not in subjects and not _REVERT.fullmatch(revert[1]):
            undone |= {subject, revert[1]}
    return undone


def _lists_commits(title: str, introduction: str, items: list[_Item]) -> bool:
    """Return whether a list is one of commits, and not one that an author wrote about the change."""
    if not items:
        return False
    if any(is_rework(item.subject) or _gist(item.subject) == _gist(title) for item in items):
        return True
    # A forge begins its list right below the title, with a star and a paragraph for each commit.
    if introduction.strip() or not items[0].text.startswith("*"):
        return False
    return len(items) == 1 or items[0].text.endswith("\n\n")


def _gist(subject: str) -> str:
    """Return a subject without what may differ when it is said again."""
    return " ".join(subject.replace("`", "").lower().split()).rstrip(".")
