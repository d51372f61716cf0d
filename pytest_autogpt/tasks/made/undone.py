"""The task source that reverses an old fix on today's code."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from pytest_autogpt.agents.files.names import is_agent_file
from pytest_autogpt.core.records import Recipe, Splice, Task
from pytest_autogpt.core.trees import File
from pytest_autogpt.tasks.fixes import parse_python
from pytest_autogpt.tasks.funnel import Funnel
from pytest_autogpt.tasks.history.changelog import is_changelog
from pytest_autogpt.tasks.history.files import changes_of
from pytest_autogpt.tasks.history.log import Change
from pytest_autogpt.tasks.made.base import MadeSource, spliced
from pytest_autogpt.tasks.made.functions import Function
from pytest_autogpt.tasks.made.reversal import Version, reversed_on
from pytest_autogpt.tasks.made.today import Today, study_today
from pytest_autogpt.tasks.names import definitions
from pytest_autogpt.tasks.related import nearest_test
from pytest_autogpt.tasks.source import Search, SourceTasks

STILL_ITS_OWN = 0.8
"""A file that a fix added is deleted only if this share of its lines are still the fix's."""

_TEST_NAME = re.compile(r"(?:def|func|fn) ((?:test_|Test)\w+)")
_WORD = re.compile(r"\w+")


class UndoneSource(MadeSource):
    name = "undone"

    def find(self, search: Search) -> SourceTasks:
        today, dropped = study_today(search), Counter[str]()
        fixes, changes, undoer = today.history, changes_of(today.git, today.history), _Undoer(today)
        made: dict[str, Task] = {}
        for number, fix in enumerate(fixes):
            search.progress(f"undoing old fixes, {number} of {len(fixes)}")
            found = "over_limit" if len(made) == search.options.limit > 0 else undoer.undo(fix, changes[fix.id])
            if isinstance(found, str):
                dropped[found] += 1
            elif any(found.id == each.id for each in made.values()):
                dropped["duplicate"] += 1
            else:
                made[fix.id] = found
        full = {made[fix.id].id: fix.prompt for fix in (today.mine("full") if made else ()) if fix.id in made}
        funnel = Funnel(commits=len(fixes), looked_at="old fixes tried", tasks=len(made), dropped=dict(dropped))
        return SourceTasks(tasks=list(made.values()), funnel=funnel, full_prompts=full)


class _Undoer:
    def __init__(self, today: Today) -> None:
        self._today, self._git = today, today.git
        self._words = {path: set(_WORD.findall(today.tree[path].text)) for path in today.sources}
        self._renames, self._names_now = cache(self._renames_since), cache(_names)

    def undo(self, fix: Task, changes: Sequence[Change]) -> Task | str:
        """Return the task that reverses `fix`, or the name of the filter that drops it."""
        today, splices = self._today, []
        for change in (each for each in changes if each.path in fix.source_files):
            if (found := self._reverse(fix, change)) is None:
                return "conflict"
            splices += found
        damaged = spliced(today.tree, splices)
        if all(file == today.tree.get(path) for path, file in damaged.items()):
            return "conflict"
        if objection := next(filter(None, (self._objection(path, damaged) for path in damaged)), ""):
            return objection
        taken_out = (today.tree[s.path].data[s.start : s.end] for s in splices if s.path in today.tree)
        if today.copies.has_copy(b"\n".join(taken_out).decode(errors="replace"), damaged):
            return "copied"
        functions = list(self._functions_at(splices))
        tests = today.reach.test_files(functions, self._tests_now(fix, changes))
        if not tests and (nearest := nearest_test(today.tree, today.layout, damaged)):
            tests = (nearest,)
        if not tests:
            return "untested"
        # The fix's changelog entry and documentation are part of the work, wherever they still come out.
        for change in changes:
            is_prose = is_changelog(change.path) or change.path.endswith((".md", ".rst"))
            if is_prose and today.layout.role(change.path) == "other" and not is_agent_file(change.path):
                splices += self._reverse(fix, change) or () if change.path in today.tree else ()
        recipe = Recipe(
            splices=tuple(splices), environment=today.environment, functions=tuple(sorted({f.key for f in functions}))
        )
        return today.task("undone", fix.title, fix.prompt, fix.change, tests, recipe)

    def _reverse(self, fix: Task, change: Change) -> list[Splice] | None:
        today, path = self._today, self._path_now(fix, change.path)
        blobs = self._git.blobs(filter(None, change[1:]))
        if not change.new:
            text = blobs[change.old].decode(errors="surrogateescape") if change.old else None
            return [Splice(change.path, 0, 0, text)] if text is not None and change.path not in today.tree else None
        if not path or today.layout.role(path) != today.layout.role(change.path):
            return None
        now = Version(today.entries[path][1], today.tree[path].data)
        if not change.old:
            lines, own = now.data.splitlines(), set(blobs[change.new].splitlines())
            is_its_own = sum(line in own for line in lines) >= STILL_ITS_OWN * len(lines)
            return [Splice(path, 0, len(now.data), None)] if is_its_own else None
        old, fixed = (Version(name, blobs[name]) for name in change[1:])
        return None if b"\0" in old.data + now.data else reversed_on(self._git, path, old, fixed, now)

    def _path_now(self, fix: Task, path: str) -> str | None:
        found = path if path in self._today.tree else self._renames(fix.commit).get(path)
        return found if found in self._today.tree else None

    def _renames_since(self, commit: str) -> dict[str, str]:
        options = ("-r", "-z", "--name-status", "--find-renames=30%", "-l1000", "--diff-filter=R")
        rows = self._git.paths("diff-tree", *options, commit, self._today.commit)
        return dict(zip(rows[1::3], rows[2::3], strict=True))

    def _objection(self, path: str, damaged: dict[str, File | None]) -> str:
        """Return the filter that drops a task whose file is no longer sound code."""
        tree, file = self._today.tree, damaged[path]
        now, text = tree[path].text if path in tree else "", file.text if file else ""
        (undefined, defined), (undefined_now, defined_now) = _names(path, text), self._names_now(path, now)
        if undefined_now is not None and (undefined is None or undefined - undefined_now):
            return "conflict" if undefined is None else "depended_on"
        lost = defined_now - defined
        lost |= {re.sub(r".*/|\.\w+$", "", path)} if file is None else set()
        for other, words in self._words.items():
            left = words if other not in damaged else set(_WORD.findall((damaged[other] or File(b"")).text))
            for name in lost & left:
                code = (damaged[other] or File(b"")).text if other in damaged else tree[other].text
                if _uses(code, name) and not self._is_defined_elsewhere(name, damaged):
                    return "depended_on"
        return ""

    def _is_defined_elsewhere(self, name: str, damaged: dict[str, File | None]) -> bool:
        files = (damaged.get(path, self._today.tree[path]) for path, words in self._words.items() if name in words)
        defining = rf"\b(def|class|func(tion)?(?: \(.*?\))?) {name}\b|\b{name}(: .*)? = "
        return any(file and re.search(defining, file.text) for file in files)

    def _functions_at(self, splices: Iterable[Splice]) -> Iterable[Function]:
        for each in splices:
            data = self._today.tree[each.path].data if each.path in self._today.tree else b""
            first = data.count(b"\n", 0, each.start) + 1
            lines = set(range(first, max(first + 1, data.count(b"\n", 0, each.end) + 1)))
            yield from (f for f in self._today.functions.get(each.path, ()) if not lines.isdisjoint(f.lines))

    def _tests_now(self, fix: Task, changes: Sequence[Change]) -> list[str]:
        """Return today's files with the tests that came with the fix. They may have been renamed, or split up."""
        found = []
        for change in (each for each in changes if each.path in fix.test_files):
            blobs = self._git.blobs(filter(None, change[1:]))
            old, new = (set(_TEST_NAME.findall(File(blobs.get(name, b"")).text)) for name in change[1:])
            path = self._path_now(fix, change.path)
            homes = [self._today.reach.files_with(name) for name in sorted(new - old)]
            found += [each[0] for each in homes if len(each) == 1]
            if path and self._today.layout.is_runnable(path) and (not any(homes) or any(path in h for h in homes)):
                found.append(path)
        return list(dict.fromkeys(found))


def _uses(code: str, name: str) -> bool:
    return bool(re.search(rf"\.{name}\b|\b{name}\(|\bimport\b.*\b{name}\b|^\s+{name},$", code, re.MULTILINE))


def _names(path: str, code: str) -> tuple[set[str] | None, set[str]]:
    """Return the names that a file reads and lacks, or None if it is not sound Python; and those that it defines."""
    module = parse_python(path, code)
    return _undefined(module) if module else None, {
        each.name for each in definitions(path, code) if each.kind != "parameter"
    }


def _undefined(module: ast.Module) -> set[str]:
    """Return the names that a module reads and binds nowhere."""
    read, bound = set[str](), set(dir(builtins))
    for node in ast.walk(module):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        else:
            bound.update(str(getattr(node, key)) for key in ("name", "rest") if getattr(node, key, None))
            bound.update([node.arg] if isinstance(node, ast.arg) else ())
    return read - bound
