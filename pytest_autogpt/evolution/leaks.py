"""Finding text in a skill that gives a task's answer away."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from pytest_autogpt.core.records import Verification
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.tasks.fixes import is_telling_code

TELLING_LINE = 40
IDIOM = 3
"""The number of fixes that must add a line for it to count as a project idiom, which a convention may quote."""


class Fixes:
    """The real fixes of some tasks, given as diffs."""

    def __init__(self, diffs: Mapping[str, str]) -> None:
        added = {task: _lines(diff, "+") - _lines(diff, "-") - _lines(diff, " ") for task, diff in diffs.items()}
        uses = Counter(line for lines in added.values() for line in lines)
        self._added = {task: {line for line in lines if uses[line] < IDIOM} for task, lines in added.items()}

    def copied_by(self, skill: Skill) -> list[str]:
        """Return the tasks whose fix `skill` quotes: two of its added lines, one long line, or its only line."""
        text, copied = _squeezed(skill.visible), []
        for task, lines in self._added.items():
            quoted = [line for line in lines if _squeezed(line) in text]
            if quoted and (len(quoted) >= min(2, len(lines)) or len(quoted[0]) >= TELLING_LINE):
                copied.append(task)
        return copied


def named_by(skill: Skill, tasks: Iterable[str], verifications: Mapping[str, Verification]) -> list[str]:
    """Return the tasks whose fix introduces a name that `skill` mentions."""
    words = set(re.findall(r"\w+", skill.visible))
    return [task for task in tasks if not words.isdisjoint(verifications[task].introduced)]


def _lines(diff: str, sign: str) -> set[str]:
    lines = (line[1:].strip() for line in diff.splitlines() if line.startswith(sign) and line[:3] not in ("+++", "---"))
    return set(filter(is_telling_code, lines))


def _squeezed(text: str) -> str:
    return re.sub(r"\s+", "", text).replace("'", '"')
