"""Finding text, in a skill or in the learner's evidence, that gives a task's answer away."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from pytest_autogpt.core.records import Verification
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.tasks.fixes import is_telling_code

TELLING_LINE = 40
SHORTEST_HIDDEN = 8
HIDDEN = "[held out]"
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

    def lines(self) -> set[str]:
        return {line for lines in self._added.values() for line in lines}


def given_away_by(
    skills: Iterable[Skill], diffs: Mapping[str, str], verifications: Mapping[str, Verification]
) -> dict[str, set[str]]:
    """Return, by each skill's name, the tasks whose fix it quotes, or whose fix introduces a name that it mentions."""
    fixes, found = Fixes(diffs), {}
    for skill in skills:
        words = set(re.findall(r"\w+", skill.visible))
        named = (task for task in diffs if not words.isdisjoint(verifications[task].introduced))
        found[skill.name] = {*named, *fixes.copied_by(skill)}
    return found


class Censor:
    """Takes some lines out of any text, wherever they stand: in a diff, a traceback or a tool's output."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._by_opening: dict[str, list[str]] = defaultdict(list)
        forms = {form for line in lines for form in (line, json.dumps(line)[1:-1]) if len(line) >= SHORTEST_HIDDEN}
        for line in sorted(forms, key=len, reverse=True):
            self._by_opening[line[:SHORTEST_HIDDEN]].append(line)

    def __call__(self, text: str) -> str:
        pieces, done = [], 0
        for start in range(len(text)) if self._by_opening else ():
            for line in self._by_opening.get(text[start : start + SHORTEST_HIDDEN], ()):
                if start >= done and text.startswith(line, start):
                    pieces += [text[done:start], HIDDEN]
                    done = start + len(line)
        return "".join([*pieces, text[done:]])


def _lines(diff: str, sign: str) -> set[str]:
    lines = (line[1:].strip() for line in diff.splitlines() if line.startswith(sign) and line[:3] not in ("+++", "---"))
    return set(filter(is_telling_code, lines))


def _squeezed(text: str) -> str:
    return re.sub(r"\s+", "", text).replace("'", '"')
