"""Finding text that gives a task's answer away: a telling line of its fix, or a name that the fix introduces."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from pytest_autogpt.agents.files.names import is_agent_file, is_document
from pytest_autogpt.core.git import Git
from pytest_autogpt.core.records import Task
from pytest_autogpt.core.trees import Tree
from pytest_autogpt.tasks.fixes import Fix, is_telling_code
from pytest_autogpt.tasks.names import defined_by, is_used_in
from pytest_autogpt.tasks.registry import fixes, load_sources, real_fixes

TELLING_LINE = 40
IDIOM = 3
"""The number of fixes that must add a line for it to count as a project idiom, which a convention may quote."""

_WORD = re.compile(r"[^\W\d]\w{2,}")


class FixLines:
    """The lines that the real fixes of some tasks add. The fixes are given as diffs."""

    def __init__(self, diffs: Mapping[str, str]) -> None:
        added = {task: _lines(diff, "+") - _lines(diff, "-") - _lines(diff, " ") for task, diff in diffs.items()}
        uses = Counter(line for lines in added.values() for line in lines)
        self._added = {task: {line for line in lines if uses[line] < IDIOM} for task, lines in added.items()}

    def quoted_in(self, text: str) -> dict[str, list[str]]:
        """Return, by task, the lines of its fix that `text` holds."""
        text = _squeezed(text)
        quotes = {task: [line for line in lines if _squeezed(line) in text] for task, lines in self._added.items()}
        return {task: quoted for task, quoted in quotes.items() if quoted}

    def copied_by(self, text: str) -> list[str]:
        """Return the tasks of whose fix `text` has more than a short line: two lines, a long one, or the only one."""
        copied = []
        for task, quoted in self.quoted_in(text).items():
            if len(quoted) >= min(2, len(self._added[task])) or len(quoted[0]) >= TELLING_LINE:
                copied.append(task)
        return copied

    def lines(self) -> set[str]:
        return {line for lines in self._added.values() for line in lines}


class Giveaways:
    """The answers of some tasks. They are read when they are first looked for."""

    def __init__(self, git: Git, tasks: Sequence[Task]) -> None:
        self._git = git
        self._tasks = {task.id: task for task in tasks}

    def in_files(self, files: Tree) -> dict[str, str]:
        """Return, by task, the path of a file that holds its answer."""
        texts = {path: file.text for path, file in sorted(files.items()) if is_document(path) or b"\0" not in file.data}
        lines: dict[str, dict[str, list[str]]] = {}
        names: dict[str, dict[str, set[str]]] = {}
        for path, text in texts.items():
            for task, quoted in self._fix_lines.quoted_in(text).items():
                lines.setdefault(task, {})[path] = quoted
            words = set(_WORD.findall(text))
            for task, (fix, new_words) in self._fixes.items():
                if not words.isdisjoint(new_words) and (named := words & defined_by(fix)):
                    names.setdefault(task, {})[path] = named

        holders = {}
        for task in lines.keys() | names.keys():
            # What the project already had somewhere is no answer, but the way that it does things.
            before = load_sources(self._git, self._tasks[task]).before
            code = {path: file for path, file in before.items() if path not in files and not is_agent_file(path)}
            paths = [path for path, quoted in lines.get(task, {}).items() if _has_new_line(quoted, code)]
            for path, named in names.get(task, {}).items():
                if not all(is_used_in(name, before) for name in named):
                    paths.append(path)
            if paths:
                holders[task] = min(paths)
        return holders

    @cached_property
    def _fix_lines(self) -> FixLines:
        return FixLines(real_fixes(self._git, list(self._tasks.values())))

    @cached_property
    def _fixes(self) -> dict[str, tuple[Fix, set[str]]]:
        """Each task's fix, with the words that it brings into its files. Few hold one, and the rest need no parsing."""
        with_words = {}
        for task, fix in fixes(self._git, list(self._tasks.values())):
            new_words = set(_WORD.findall("\n".join(fix.added))) - set(_WORD.findall("\n".join(fix.old.values())))
            if new_words:
                with_words[task] = (fix, new_words)
        return with_words


def _has_new_line(lines: Sequence[str], code: Tree) -> bool:
    return any(not any(line.encode(errors="replace") in file.data for file in code.values()) for line in lines)


def _lines(diff: str, sign: str) -> set[str]:
    lines = (line[1:].strip() for line in diff.splitlines() if line.startswith(sign) and line[:3] not in ("+++", "---"))
    return set(filter(is_telling_code, lines))


def _squeezed(text: str) -> str:
    return re.sub(r"\s+", "", text).replace("'", '"')
