"""Signs that a task may be unfair to ask, or too easy. They never change a trial's result."""

import re
from collections.abc import Iterator

from pytest_autogpt.core.records import Task
from pytest_autogpt.tasks.fixes import Fix

FEWEST_WORDS = 12

MEANINGS = {
    "thin_prompt": f"its prompt has under {FEWEST_WORDS} words",
    "prompt_quotes_fix": "its prompt holds a line of the fix",
    "narrates_fix": "its prompt says how the fix is made, not just what is wanted",
    "mechanical": "it is a rename or a chore",
    "unstated_detail": "its hidden tests need something that the prompt does not say",
    "never_solved": "no agent has solved it, in two trials or more",
}

_WORD = re.compile(r"[^\W\d]\w*")
_PRIVATE_NAME = re.compile(r"_[^_]\w*")
_CHORE = re.compile(
    r"(chore|refactor|style|build|ci)(\(.*?\))?!?:|(renam(e[sd]?|ing)|bump(s|ed)?|refactor(s|ed|ing)?|reorgani[sz]e)\b"
    r"|(fix(e[sd])? )?(an? )?(typos?|spelling)\b|(drop|remove)\w* (support for )?(python|py|node|go) ?\d"
    r"|remove\w* (previously )?(deprecated|unused|dead)\b",
    re.IGNORECASE,
)
_NAME_TO_CALL = re.compile(
    r"\b(?:us(?:e[sd]?|ing)|call(?:s|ing)?|via|switch\w* to|replac\w+ \S+ (?:with|by)|wrap\w* \S+ in)"
    r"\s+(?:the |an? )?(`+[\w.]+|\w+[._]\w[\w.]*|\w+(?=\())",
    re.IGNORECASE,
)


def flags_of(task: Task, fix: Fix) -> Iterator[str]:
    """Yield the flags that follow from a task's prompt and its fix."""
    if is_thin(task.prompt):
        yield "thin_prompt"
    if fix.quoted_in(task.prompt):
        yield "prompt_quotes_fix"
    if _narrates(task.prompt, fix):
        yield "narrates_fix"
    if _CHORE.match(task.title) or _is_rename(fix):
        yield "mechanical"


def is_thin(prompt: str) -> bool:
    return len(prompt.split()) < FEWEST_WORDS


def _narrates(prompt: str, fix: Fix) -> bool:
    """Return whether the prompt names a private helper that the fix brings, or says what the fix is to call."""
    added = "\n".join(fix.added)
    removed = "\n".join(fix.removed)
    new_words = _words(added) - _words(removed)
    for word in new_words & _words(prompt):
        if _PRIVATE_NAME.fullmatch(word) and not _mentions(fix, word):
            return True
    to_call = {name.strip("`.").rpartition(".")[2] for name in _NAME_TO_CALL.findall(prompt)}
    # What the fix defines for its users is what was wanted.
    return any(_calls(added, name) and not _defines(added, name) for name in new_words & to_call)


def _is_rename(fix: Fix) -> bool:
    """Return whether the fix only gives other names to things that the code defines."""
    added = "\n".join(fix.added.elements())
    removed = "\n".join(fix.removed.elements())
    old_names = _words(removed) - _words(added)
    new_names = _words(added) - _words(removed)
    if not old_names or not all(_defines(removed, name) for name in old_names):
        return False
    return _masked_lines(added, new_names) == _masked_lines(removed, old_names)


def _masked_lines(code: str, names: set[str]) -> list[str]:
    """Return the lines of `code` in sorted order, with an underscore for each of `names`."""

    def mask(word: re.Match[str]) -> str:
        return "_" if word[0] in names else word[0]

    return sorted(_WORD.sub(mask, code).split("\n"))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def _calls(code: str, name: str) -> bool:
    return bool(re.search(rf"\b{name}\(", code))


def _defines(code: str, name: str) -> bool:
    keywords = "def|class|function|func|fn|const|let|var|type|interface|struct"
    return bool(re.search(rf"\b(?:{keywords}) (?:\(.*?\) )?{name}\b|^{name} ?[:=]", code, re.MULTILINE))


def _mentions(fix: Fix, word: str) -> bool:
    return any(re.search(rf"\b{word}\b", text) for text in fix.old.values())
