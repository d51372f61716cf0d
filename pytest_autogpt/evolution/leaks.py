"""Finding text, in a skill or in the learner's evidence, that gives a task's answer away."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from pytest_autogpt.core.records import Verification
from pytest_autogpt.evolution.skills.format import Skill
from pytest_autogpt.tasks.giveaways import FixLines

SHORTEST_HIDDEN = 8
HIDDEN = "[held out]"

_WORD = re.compile(r"\w+")


def given_away_by(
    skills: Iterable[Skill], diffs: Mapping[str, str], verifications: Mapping[str, Verification]
) -> dict[str, set[str]]:
    """Return, by each skill's name, the tasks whose fix it quotes, or whose fix introduces a name that it mentions."""
    fixes = FixLines(diffs)
    given_away = {}
    for skill in skills:
        words = set(_WORD.findall(skill.visible))
        named = [task for task in diffs if not words.isdisjoint(verifications[task].introduced)]
        given_away[skill.name] = {*named, *fixes.copied_by(skill.visible)}
    return given_away


class Censor:
    """Takes some lines out of any text, wherever they stand: in a diff, a traceback or a tool's output."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._by_opening: dict[str, list[str]] = defaultdict(list)
        forms = set()
        for line in lines:
            if len(line) >= SHORTEST_HIDDEN:
                as_in_json = json.dumps(line)[1:-1]
                forms.update([line, as_in_json])
        for line in sorted(forms, key=len, reverse=True):
            self._by_opening[line[:SHORTEST_HIDDEN]].append(line)

    def __call__(self, text: str) -> str:
        if not self._by_opening:
            return text
        pieces = []
        done = 0
        for start in range(len(text)):
            for line in self._by_opening.get(text[start : start + SHORTEST_HIDDEN], ()):
                if start >= done and text.startswith(line, start):
                    pieces += [text[done:start], HIDDEN]
                    done = start + len(line)
        return "".join([*pieces, text[done:]])
