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


def given_away_by(
    skills: Iterable[Skill], diffs: Mapping[str, str], verifications: Mapping[str, Verification]
) -> dict[str, set[str]]:
    """Return, by each skill's name, the tasks whose fix it quotes, or whose fix introduces a name that it mentions."""
    fixes = FixLines(diffs)
    found = {}
    for skill in skills:
        words = set(re.findall(r"\w+", skill.visible))
        named = (task for task in diffs if not words.isdisjoint(verifications[task].introduced))
        found[skill.name] = {*named, *fixes.copied_by(skill.visible)}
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
