"""The task source that takes out the body of a tested function, with those of the helpers that only it calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_autogpt.core.keys import digest
from pytest_autogpt.core.records import Recipe, Task
from pytest_autogpt.tasks.fixes import is_telling_code, squeezed
from pytest_autogpt.tasks.funnel import Funnel
from pytest_autogpt.tasks.history.files import source_fixes
from pytest_autogpt.tasks.made.base import MadeSource
from pytest_autogpt.tasks.made.copies import telling_lines
from pytest_autogpt.tasks.made.functions import Function
from pytest_autogpt.tasks.made.today import Today, study_today
from pytest_autogpt.tasks.source import Search, SourceTasks

FEWEST_STATEMENTS = 3
FEWEST_LINES = 6
"""A function with fewer statements and also fewer lines than these is trivial."""
MOST_LINES = 150
MOST_HELPERS = 2

_WORD = re.compile(r"[\w$]+")
_NOT_CODE = re.compile(r"\s*(#|//|[{}]?\s*$)")


class RemovedSource(MadeSource):
    name = "removed"

    def find(self, search: Search) -> SourceTasks:
        today = study_today(search)
        functions = _all_functions(today)
        objections = {function: _objection(function, today) for function in functions}
        usable = [function for function in functions if not objections[function]]
        groups = list(_groups(usable, today))
        helpers: set[Function] = set()
        for group in groups:
            helpers.update(group[1:])
        dropped: Counter[str] = Counter()
        for function in functions:
            if function in helpers:
                dropped["helper"] += 1
            elif objection := objections[function]:
                dropped[objection] += 1

        # Documented functions make the fairer tasks. Within each kind, any first few are a fair sample.
        groups.sort(key=lambda group: (not group[0].documentation, digest(group[0].key)))
        chosen = groups[: search.options.limit or None]
        dropped["over_limit"] = len(groups) - len(chosen)
        authors = _Authors(today)
        tasks = [self._task(group, today, authors) for group in chosen]
        funnel = Funnel(commits=len(functions), looked_at="functions read", tasks=len(tasks), dropped=dict(+dropped))
        return SourceTasks(tasks=tasks, funnel=funnel)

    def _task(self, group: Sequence[Function], today: Today, authors: "_Authors") -> Task:
        from pytest_autogpt.tasks.made.braces import unused_imports

        main = group[0]
        removals = [function.removal for function in group]
        imports = unused_imports(main.path, today.tree[main.path].data, removals)
        rests_on: set[str] = set()
        for function in group:
            rests_on.update(authors.of(function))
        recipe = Recipe(
            splices=(*removals, *imports),
            environment=today.environment,
            functions=tuple(function.key for function in group),
            rests_on=tuple(sorted(rests_on)),
            needs_import=True,
        )
        title, prompt = _title_and_prompt(main, group[1:])
        return today.task(self.name, title, prompt, digest(main.key), today.reach.test_files([main]), recipe)


def _title_and_prompt(main: Function, helpers: Sequence[Function]) -> tuple[str, str]:
    if helpers:
        helper_names = " and ".join(f"`{helper.name}`" for helper in helpers)
        title = f"Implement `{main.name}`, with {helper_names}"
        prompt = f"{title}, in {main.path}."
    else:
        title = f"Implement `{main.name}`"
        prompt = f"{title} in {main.path}."
    if main.documentation:
        prompt += f" Its documentation says what it must do:\n\n{main.documentation}"
    return title, prompt


def _all_functions(today: Today) -> list[Function]:
    functions: list[Function] = []
    for in_one_file in today.functions.values():
        functions.extend(in_one_file)
    return functions


def _objection(function: Function, today: Today) -> str:
    lines = _length(function)
    if function.statements < FEWEST_STATEMENTS and lines < FEWEST_LINES:
        return "trivial"
    if lines > MOST_LINES:
        return "too_long"
    if today.reach.is_central(function):
        return "central"
    if not today.reach.is_tested(function):
        return "untested"
    if today.copies.has_copy(function.body, [function.path]):
        return "copied"
    return ""


def _groups(usable: Sequence[Function], today: Today) -> Iterator[list[Function]]:
    """Yield each function with its helpers: those of its file that no test names and nothing else calls."""
    callers = _only_callers(usable, today)
    taken: set[Function] = set()
    # A helper's own helpers come last, and are tasks by themselves unless it is one.
    for function in sorted(usable, key=lambda function: function in callers):
        if function in taken:
            continue
        group = [function]
        for helper, caller in callers.items():
            if caller == function and helper not in taken and _can_join(helper, group, today):
                group.append(helper)
        taken.update(group)
        yield group


def _only_callers(usable: Sequence[Function], today: Today) -> dict[Function, Function]:
    """Return, for each helper, the one function that calls it."""
    mentions: Counter[str] = Counter()
    for path in today.sources:
        mentions.update(_WORD.findall(today.tree[path].text))
    callers = {}
    for function in usable:
        calls = Counter(_WORD.findall(function.body))
        for helper in today.functions[function.path]:
            if helper == function or not calls[helper.word]:
                continue
            # One mention is the helper's definition.
            is_only_caller = calls[helper.word] == mentions[helper.word] - 1
            is_private = helper.word.startswith("_") or not helper.path.endswith(".py")
            if is_only_caller and is_private and not today.reach.is_mentioned(helper.word):
                callers[helper] = function
    return callers


def _can_join(helper: Function, group: Sequence[Function], today: Today) -> bool:
    if len(group) > MOST_HELPERS:
        return False
    if sum(map(_length, [*group, helper])) > MOST_LINES:
        return False
    return not today.reach.is_central(helper)


def _length(function: Function) -> int:
    """Return how many lines of a function's body are code, rather than blank, a comment or a brace."""
    code_lines = [line for line in function.body.splitlines() if not _NOT_CODE.match(line)]
    return len(code_lines)


class _Authors:
    """Finds the tasks of the history whose fix is much of a function's body, or mostly lies within it."""

    def __init__(self, today: Today) -> None:
        changes = {task.id: task.change for task in today.history}
        self._sizes: dict[str, int] = {}
        self._adders: dict[str, list[str]] = defaultdict(list)
        for task_id, fix in source_fixes(today.git, today.history):
            change = changes[task_id]
            lines = {squeezed(line) for line in fix.added if is_telling_code(line)}
            self._sizes[change] = len(lines)
            for line in lines:
                self._adders[line].append(change)
        self._occurrences: Counter[str] = Counter()
        for function in _all_functions(today):
            self._occurrences.update(telling_lines(function.body))

    def of(self, function: Function) -> list[str]:
        # A line that several functions have says nothing of which one a fix was in.
        lines = {line for line in telling_lines(function.body) if self._occurrences[line] == 1}
        shared_lines: Counter[str] = Counter()
        for line in lines:
            shared_lines.update(self._adders.get(line, ()))
        authors = []
        for change, count in shared_lines.items():
            if 2 * count >= min(len(lines), self._sizes[change]):
                authors.append(change)
        return authors
