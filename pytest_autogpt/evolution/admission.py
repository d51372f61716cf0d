"""Deciding which candidates are admitted. Their format is checked already; these checks are about what they say."""

import difflib
import re

from pytest_autogpt.core.front_matter import SkillError
from pytest_autogpt.core.trees import REGULAR, Tree
from pytest_autogpt.evolution import agent_files
from pytest_autogpt.evolution.skills.format import MAIN_FILE, Skill, departures, has_further_files
from pytest_autogpt.evolution.skills.library import Entry, Library
from pytest_autogpt.tasks.giveaways import FixLines

LONGEST_SKILL = 4000
LONGEST_RULE = 800
MOST_WORDS_EDITED = 80
ALIKE = 0.9

_DIFF_HEADER = re.compile(r"^\s*(diff --git |@@ -\d)", re.MULTILINE)
_CODE = re.compile(r"```.*?```|`[^`]*`", re.DOTALL)
_FILE_IMPORT = re.compile(r"(^|\s)@[\w~/.]")
_WORD = re.compile(r"\w+")


def check_new(skill: Skill, library: Library) -> None:
    """Reject a candidate that duplicates a known skill, whoever wrote it.

    The same text under another name would get a second chance at the same test.
    """
    entry = library.entries.get(skill.name)
    if entry and entry.own:
        raise SkillError(
            f"The project has a skill `{skill.name}` of its own already. "
            f"`autogpt validate {skill.name}` tests that by taking it out. To test other text, give it another name."
        )
    if entry and entry.latest.skill.version == skill.version:
        raise SkillError(f"It is a duplicate: `{skill.name}` has just this text already. Edit it, or validate that.")
    for other in library.skills():
        if other.name != skill.name and _gist(other) == _gist(skill):
            raise SkillError(f"It is a duplicate of `{other.name}`. Edit that one, or validate it.")


def check_learnt(skill: Skill, library: Library, standing: Tree, fixes: FixLines) -> None:
    """Apply the stricter checks for a learner's candidate, which nobody has read and may be promoted unattended."""
    for departure in departures(skill):
        raise SkillError(departure)
    if has_further_files(skill) or skill.files[MAIN_FILE].mode != REGULAR:
        raise SkillError(f"It has more than a plain {MAIN_FILE}.")
    if "allowed-tools" in skill.front_matter or _runs_or_imports(skill.body):
        raise SkillError("It would grant tools, run a command or import a file.")
    longest = LONGEST_SKILL
    if skill.kind in ("convention", "policy"):
        longest = LONGEST_RULE
    if len(skill.body) > longest or len(skill.text) > longest + 2000:
        raise SkillError(f"It is too long: a {skill.kind} may have {longest} characters.")
    if _DIFF_HEADER.search(skill.body):
        raise SkillError("It copies a fix: it holds a diff.")
    for task in fixes.copied_by(skill.visible):
        raise SkillError(f"It copies the fix of task {task}.")
    _check_novel(skill, library, standing)
    if entry := library.entries.get(skill.name):
        _check_edit(skill, entry)


def _check_edit(skill: Skill, entry: Entry) -> None:
    """Reject a new version of a known skill that is not the learner's to replace, or that changes too much."""
    if entry.own:
        raise SkillError(f"The project has a skill `{skill.name}` of its own.")
    if waiting := entry.pending:
        is_users_candidate = waiting.by == "user" and waiting.state == "candidate"
        if waiting.state == "validated" or is_users_candidate:
            raise SkillError(f"It would replace a version of `{skill.name}` that is proven, or is the user's own.")
    size = _words_edited(entry.current.skill.body, skill.body)
    if size > MOST_WORDS_EDITED:
        raise SkillError(f"It changes {size} words of `{skill.name}`; an edit may change {MOST_WORDS_EDITED}.")


def _words_edited(old: str, new: str) -> int:
    matcher = difflib.SequenceMatcher(None, _words(old), _words(new), autojunk=False)
    size = 0
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            size += max(old_end - old_start, new_end - new_start)
    return size


def _runs_or_imports(body: str) -> bool:
    """Return whether `body` would make Claude Code run a command or import a file.

    Claude Code runs !`command`, and reads in @path where that is not in a code span.
    """
    if "!`" in body or "```!" in body:
        return True
    prose = _CODE.sub("", body)
    return bool(_FILE_IMPORT.search(prose))


def _check_novel(skill: Skill, library: Library, standing: Tree) -> None:
    words = _words(skill.body)
    for other in library.skills():
        if other.part != skill.part:
            continue
        if other.name == skill.name:
            # A skill that was never loaded may need just a better description, or to be a rule.
            repeats = other.kind == skill.kind and _words(other.instructions) == _words(skill.instructions)
        else:
            repeats = difflib.SequenceMatcher(None, _words(other.body), words, autojunk=False).ratio() >= ALIKE
        if repeats:
            raise SkillError(f"It is a duplicate of `{other.name}`, which was tried before.")
    for path, file in agent_files.without_skill(standing, library, skill.name).items():
        if skill.kind != "cut" and _says(file.text, words):
            raise SkillError(f"It is a duplicate: {path} says that already.")


def _says(text: str, words: list[str]) -> bool:
    """Return whether `text` has these words in a row."""
    passage = " ".join(words)
    whole = " ".join(_words(text))
    return f" {passage} " in f" {whole} "


def _gist(skill: Skill) -> tuple[str, str, list[str]]:
    return skill.kind, skill.part, _words(skill.body)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
