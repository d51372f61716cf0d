"""The task source that reverses an old fix on today's code."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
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
from pytest_autogpt.tasks.made.screening import Screening
from pytest_autogpt.tasks.made.today import Today, study_today
from pytest_autogpt.tasks.names import definitions
from pytest_autogpt.tasks.related import nearest_test
from pytest_autogpt.tasks.source import Search, SourceTasks

STILL_ITS_OWN = 0.8
"""A file that a fix added is deleted only if this share of its lines are still the fix's."""

_TEST_NAME = re.compile(r"(?:def|func|fn) ((?:test_|Test)\w+)")
_WORD = re.compile(r"\w+")

Damaged = dict[str, File | None]
"""Today's files that a fix has been taken out of. A deleted one is None."""


class UndoneSource(MadeSource):
    name = "undone"

    def find(self, search: Search) -> SourceTasks:
        today = study_today(search)
        fixes = today.history
        changes = changes_of(today.git, fixes)
        undoer = _Undoer(today, Screening(search, today))
        dropped: Counter[str] = Counter()
        made: dict[str, Task] = {}
        for number, fix in enumerate(fixes):
            search.progress(f"undoing old fixes, {number} of {len(fixes)}")
            if search.options.limit and len(made) == search.options.limit:
                dropped["over_limit"] += 1
                continue
            outcome = undoer.undo(fix, changes[fix.id])
            if isinstance(outcome, str):
                dropped[outcome] += 1
            elif any(outcome.id == task.id for task in made.values()):
                dropped["duplicate"] += 1
            else:
                made[fix.id] = outcome

        full_prompts = {}
        if made:
            full_prompts = {made[fix.id].id: fix.prompt for fix in today.mine("full") if fix.id in made}
        funnel = Funnel(commits=len(fixes), looked_at="old fixes tried", tasks=len(made), dropped=dict(dropped))
        return SourceTasks(tasks=list(made.values()), funnel=funnel, full_prompts=full_prompts)


class _Undoer:
    def __init__(self, today: Today, screening: Screening) -> None:
        self._today = today
        self._screening = screening
        self._git = today.git
        self._words = {path: set(_WORD.findall(today.tree[path].text)) for path in today.sources}
        self._renames = cache(self._renames_since)
        self._names_now = cache(_names)

    def undo(self, fix: Task, changes: Sequence[Change]) -> Task | str:
        """Return the task that reverses `fix`, or the name of the filter that drops it."""
        today = self._today
        splices = self._reverse_source(fix, changes)
        if splices is None:
            return "conflict"
        damaged = spliced(today.tree, splices)
        if all(file == today.tree.get(path) for path, file in damaged.items()):
            return "conflict"
        for path in damaged:
            if objection := self._objection(path, damaged):
                return objection
        if today.copies.has_copy(self._text_taken_out(splices), damaged):
            return "copied"

        functions = list(self._functions_at(splices))
        tests = today.reach.test_files(functions, self._tests_now(fix, changes))
        if not tests:
            nearest = nearest_test(today.tree, today.layout, damaged)
            if not nearest:
                return "untested"
            tests = (nearest,)

        # The fix's changelog entry and documentation are part of the work, wherever they still come out.
        for change in changes:
            if self._is_documentation(change.path) and change.path in today.tree:
                splices += self._reverse(fix, change) or []
        recipe = Recipe(
            splices=tuple(splices),
            environment=today.environment,
            functions=tuple(sorted({function.key for function in functions})),
        )
        task = today.task("undone", fix.title, fix.prompt, fix.change, tests, recipe)
        return self._screening.screen(task) or "unnoticed"

    def _is_documentation(self, path: str) -> bool:
        is_prose = is_changelog(path) or path.endswith((".md", ".rst"))
        return is_prose and self._today.layout.role(path) == "other" and not is_agent_file(path)

    def _text_taken_out(self, splices: Iterable[Splice]) -> str:
        tree = self._today.tree
        pieces = []
        for splice in splices:
            if splice.path in tree:
                pieces.append(tree[splice.path].data[splice.start : splice.end])
        return b"\n".join(pieces).decode(errors="replace")

    def _reverse_source(self, fix: Task, changes: Sequence[Change]) -> list[Splice] | None:
        """Return the splices that take a fix out of today's source, or None if any part does not come out."""
        splices = []
        for change in changes:
            if change.path not in fix.source_files:
                continue
            reversal = self._reverse(fix, change)
            if reversal is None:
                return None
            splices += reversal
        return splices

    def _reverse(self, fix: Task, change: Change) -> list[Splice] | None:
        today = self._today
        blobs = self._git.blobs(filter(None, [change.old, change.new]))
        if not change.new:
            # The fix deleted this file, so it is put back.
            if not change.old or change.path in today.tree:
                return None
            text = blobs[change.old].decode(errors="surrogateescape")
            return [Splice(change.path, 0, 0, text)]

        path = self._path_now(fix, change.path)
        if not path or today.layout.role(path) != today.layout.role(change.path):
            return None
        now = Version(today.entries[path][1], today.tree[path].data)
        if not change.old:
            # The fix added this file, so it is deleted.
            if not _is_still_its_own(blobs[change.new], now.data):
                return None
            return [Splice(path, 0, len(now.data), None)]

        old = Version(change.old, blobs[change.old])
        fixed = Version(change.new, blobs[change.new])
        if b"\0" in old.data or b"\0" in now.data:
            return None
        return reversed_on(self._git, path, old, fixed, now)

    def _path_now(self, fix: Task, path: str) -> str | None:
        if path in self._today.tree:
            return path
        renamed = self._renames(fix.commit).get(path)
        if renamed in self._today.tree:
            return renamed
        return None

    def _renames_since(self, commit: str) -> dict[str, str]:
        options = ("-r", "-z", "--name-status", "--find-renames=30%", "-l1000", "--diff-filter=R")
        rows = self._git.paths("diff-tree", *options, commit, self._today.commit)
        return dict(zip(rows[1::3], rows[2::3], strict=True))

    def _objection(self, path: str, damaged: Damaged) -> str:
        """Return the filter that drops a task whose file is no longer sound code."""
        undefined, defined = _names(path, self._text_in_task(path, damaged))
        text_now = self._today.tree.get(path, File(b"")).text
        undefined_now, defined_now = self._names_now(path, text_now)
        if undefined_now is not None:
            if undefined is None:
                return "conflict"
            if undefined - undefined_now:
                return "depended_on"
        lost = defined_now - defined
        if damaged[path] is None:
            module_name = re.sub(r".*/|\.\w+$", "", path)
            lost.add(module_name)
        if self._needs_any(lost, damaged):
            return "depended_on"
        return ""

    def _needs_any(self, lost: set[str], damaged: Damaged) -> bool:
        """Return whether the task's source still uses one of these names, and defines it nowhere."""
        for path, words in self._words.items():
            if path in damaged:
                words = set(_WORD.findall(self._text_in_task(path, damaged)))
            for name in lost & words:
                code = self._text_in_task(path, damaged)
                if _uses(code, name) and not self._is_defined_elsewhere(name, damaged):
                    return True
        return False

    def _is_defined_elsewhere(self, name: str, damaged: Damaged) -> bool:
        defining = rf"\b(def|class|func(tion)?(?: \(.*?\))?) {name}\b|\b{name}(: .*)? = "
        for path, words in self._words.items():
            if name in words and re.search(defining, self._text_in_task(path, damaged)):
                return True
        return False

    def _text_in_task(self, path: str, damaged: Damaged) -> str:
        """Return a file's text once the fix is taken out. That of a deleted file is empty."""
        if path not in damaged:
            return self._today.tree[path].text
        if file := damaged[path]:
            return file.text
        return ""

    def _functions_at(self, splices: Iterable[Splice]) -> Iterator[Function]:
        for splice in splices:
            data = self._today.tree.get(splice.path, File(b"")).data
            first_line = data.count(b"\n", 0, splice.start) + 1
            end_line = data.count(b"\n", 0, splice.end) + 1
            lines = set(range(first_line, max(first_line + 1, end_line)))
            for function in self._today.functions.get(splice.path, ()):
                if not lines.isdisjoint(function.lines):
                    yield function

    def _tests_now(self, fix: Task, changes: Sequence[Change]) -> list[str]:
        """Return today's files with the tests that came with the fix. They may have been renamed, or split up."""
        test_files = []
        for change in changes:
            if change.path not in fix.test_files:
                continue
            files_with_new_tests = set()
            for name in self._tests_added_by(change):
                files = self._today.reach.files_with(name)
                files_with_new_tests.update(files)
                if len(files) == 1:
                    test_files.append(files[0])
            path = self._path_now(fix, change.path)
            if not path or not self._today.layout.is_runnable(path):
                continue
            if not files_with_new_tests or path in files_with_new_tests:
                test_files.append(path)
        return list(dict.fromkeys(test_files))

    def _tests_added_by(self, change: Change) -> list[str]:
        blobs = self._git.blobs(filter(None, [change.old, change.new]))
        old_names = _test_names(blobs.get(change.old, b""))
        new_names = _test_names(blobs.get(change.new, b""))
        return sorted(new_names - old_names)


def _test_names(code: bytes) -> set[str]:
    return set(_TEST_NAME.findall(File(code).text))


def _is_still_its_own(added: bytes, now: bytes) -> bool:
    """Return whether a file that a fix added is still mostly as the fix wrote it."""
    own_lines = set(added.splitlines())
    lines = now.splitlines()
    kept = [line for line in lines if line in own_lines]
    return len(kept) >= STILL_ITS_OWN * len(lines)


def _uses(code: str, name: str) -> bool:
    return bool(re.search(rf"\.{name}\b|\b{name}\(|\bimport\b.*\b{name}\b|^\s+{name},$", code, re.MULTILINE))


def _names(path: str, code: str) -> tuple[set[str] | None, set[str]]:
    """Return the names that a file reads and lacks, or None if it is not sound Python; and those that it defines."""
    defined = {definition.name for definition in definitions(path, code) if definition.kind != "parameter"}
    module = parse_python(path, code)
    if not module:
        return None, defined
    return _undefined(module), defined


def _undefined(module: ast.Module) -> set[str]:
    """Return the names that a module reads and binds nowhere."""
    read = set()
    bound = set(dir(builtins))
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            read.add(node.id)
        elif isinstance(node, ast.Name):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        else:
            # Functions, classes, `except ... as` and the patterns of `match` bind these.
            for attribute in ("name", "rest"):
                if name := getattr(node, attribute, None):
                    bound.add(str(name))
    return read - bound
