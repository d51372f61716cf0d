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

FEWEST_STATEMENTS, FEWEST_LINES = 3, 6
"""A function with fewer statements and also fewer lines than these is trivial."""
MOST_LINES = 150
MOST_HELPERS = 2

_WORD = re.compile(r"[\w$]+")


class RemovedSource(MadeSource):
    name = "removed"

    def find(self, search: Search) -> SourceTasks:
        today, dropped = study_today(search), Counter[str]()
        every = [function for functions in today.functions.values() for function in functions]
        objections = {function: _objection(function, today) for function in every}
        groups = list(_groups([function for function in every if not objections[function]], today))
        helpers = {helper for group in groups for helper in group[1:]}
        dropped.update(filter(None, ("helper" if each in helpers else objections[each] for each in every)))
        # Documented functions make the fairer tasks. Within each kind, any first few are a fair sample.
        groups.sort(key=lambda group: (not group[0].documentation, digest(group[0].key)))
        chosen = groups[: search.options.limit or None]
        dropped["over_limit"] = len(groups) - len(chosen)
        authors = _Authors(today)
        tasks = [self._task(group, today, authors) for group in chosen]
        funnel = Funnel(commits=len(every), looked_at="functions read", tasks=len(tasks), dropped=dict(+dropped))
        return SourceTasks(tasks=tasks, funnel=funnel)

    def _task(self, group: Sequence[Function], today: Today, authors: "_Authors") -> Task:
        from pytest_autogpt.tasks.made.braces import unused_imports

        main, removals = group[0], [each.removal for each in group]
        helpers = " and ".join(f"`{each.name}`" for each in group[1:])
        title = f"Implement `{main.name}`" + (f", with {helpers}" if helpers else "")
        opening = f"{title}{',' * bool(helpers)} in {main.path}."
        recipe = Recipe(
            splices=(*removals, *unused_imports(main.path, today.tree[main.path].data, removals)),
            environment=today.environment,
            functions=tuple(each.key for each in group),
            rests_on=tuple(sorted({change for each in group for change in authors.of(each)})),
            needs_import=True,
        )
        rest = "Its documentation says what it must do:" if main.documentation else ""
        prompt = "\n\n".join(filter(None, [f"{opening} {rest}".strip(), main.documentation]))
        return today.task(self.name, title, prompt, digest(main.key), today.reach.test_files([main]), recipe)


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
    return "copied" if today.copies.has_copy(function.body, [function.path]) else ""


def _groups(usable: Sequence[Function], today: Today) -> Iterator[list[Function]]:
    """Yield each function with its helpers: those of its file that no test names and nothing else calls."""
    mentions = Counter(word for path in today.sources for word in _WORD.findall(today.tree[path].text))
    served: dict[Function, Function] = {}
    for function in usable:
        calls = Counter(_WORD.findall(function.body))
        for helper in today.functions[function.path]:
            is_own = helper != function and 0 < calls[helper.word] == mentions[helper.word] - 1
            is_private = helper.word.startswith("_") or not helper.path.endswith(".py")
            if is_own and is_private and not today.reach.is_mentioned(helper.word):
                served[helper] = function
    taken: set[Function] = set()
    # A helper's own helpers come last, and are tasks by themselves unless it is one.
    for function in sorted(usable, key=lambda each: each in served):
        group = [function]
        for helper in (each for each, main in served.items() if main == function and each not in taken):
            fits = len(group) <= MOST_HELPERS and sum(map(_length, [*group, helper])) <= MOST_LINES
            group += [helper] * (fits and not today.reach.is_central(helper))
        if function not in taken:
            taken.update(group)
            yield group


def _length(function: Function) -> int:
    return sum(not re.match(r"\s*(#|//|[{}]?\s*$)", line) for line in function.body.splitlines())


class _Authors:
    """Finds the tasks of the history whose fix is much of a function's body, or mostly lies within it."""

    def __init__(self, today: Today) -> None:
        changes = {task.id: task.change for task in today.history}
        self._sizes: dict[str, int] = {}
        self._adders: dict[str, list[str]] = defaultdict(list)
        for task, fix in source_fixes(today.git, today.history):
            lines = {squeezed(line) for line in fix.added if is_telling_code(line)}
            self._sizes[changes[task]] = len(lines)
            for line in lines:
                self._adders[line].append(changes[task])
        self._everywhere = Counter(
            line for path in today.functions for each in today.functions[path] for line in telling_lines(each.body)
        )

    def of(self, function: Function) -> list[str]:
        # A line that several functions have says nothing of which one a fix was in.
        lines = {line for line in telling_lines(function.body) if self._everywhere[line] == 1}
        shared = Counter(change for line in lines for change in self._adders.get(line, ()))
        return [change for change, number in shared.items() if 2 * number >= min(len(lines), self._sizes[change])]
