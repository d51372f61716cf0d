"""The test files that reach a change, for when the whole suite is too slow.

A test reaches a file if it imports it, names it, or imports code that names it. It reaches a definition if it names it,
or names one that does. Names are matched as words, in any language. Files that are equally near are taken or left
together, so their names never decide.
"""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from pytest_autogpt.core.trees import Tree, is_code, text_of
from pytest_autogpt.tasks.layout import Layout

ENOUGH_FILES = 20
"""Weaker signs of nearness, and the callers of a changed definition, are followed until this many files are found."""
MOST_NAMES = 1200
"""The most callers that are followed for one definition."""

_NAMED_AFTER = 8
_IMPORTS = 4
_BESIDE = 2
_NAMES_PACKAGE = 1

_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|pub(?:\(\w+\))?|async|static|public|private|protected|final)\s+)*"
    r"(?:(?:def|class|function\*?|fn|func(?: \([^)]*\))?|struct|enum|type|interface)\s+(\w+)"
    r"|(?!(?:if|for|while|switch|catch|return|else|new)\b)(?:[\w<>\[\]]+ )?(\w+)\([^()]*\)[^(){};=\n]*\{)"
    r"|^(?:(?:export )?(?:const|let|var) |(?:module\.)?exports\.)?(\w+)\s*(?::[^=\n]+)?=",
    re.MULTILINE,
)
_IMPORT_LINE = re.compile(r"^.*\b(?:import|require|use|from)\b.*", re.MULTILINE)
_CLASS_KEYWORD = re.compile(r"\bclass\s")
_TEST_AFFIX = re.compile(r"^test_|_tests?$")
_TEST_FOLDER_AT_END = re.compile(r"/?(tests?|__tests__)$")
_WORD = re.compile(r"\w+")


def related_tests(tree: Tree, layout: Layout, changes: Iterable[tuple[Tree, Tree]], own: Collection[str]) -> list[str]:
    """Return test files of `tree` other than `own`, the nearest first. A change is the code before it and after it."""
    changed_paths: set[str] = set()
    changed_names: set[str] = set()
    for old, new in changes:
        for path in old.keys() | new.keys():
            if old.get(path) != new.get(path) and layout.role(path) != "test":
                changed_paths.add(path)
                changed_names |= _changed_definitions(path, old, new)

    tests = [path for path in tree if layout.is_runnable(path) and path not in own]
    callers = _Callers(tree, layout, tests)
    data_files = {posixpath.basename(path) for path in changed_paths if not is_code(path)}
    readers = callers.files_naming(data_files)
    changed_names |= callers.definitions_naming(data_files)
    sources = {path for path in changed_paths if is_code(path) or layout.role(path) == "source"}
    scores = _nearness(tree, tests, sources | (readers - {*tests}))

    related = _nearest(scores) | readers.intersection(tests)
    for name in changed_names:
        related |= callers.tests_reaching(name)
    return sorted(related, key=lambda path: (path not in readers, -scores[path], path))


def nearest_test(tree: Tree, layout: Layout, changed: Collection[str]) -> str | None:
    """Return the test file that is likeliest to reach the changed files, if any is near them at all."""
    sources = [path for path in changed if layout.role(path) == "source"]
    scores = _nearness(tree, filter(layout.is_runnable, tree), sources)
    near = [path for path in scores if scores[path]]
    return min(near, key=lambda path: (-scores[path], path), default=None)


def _nearest(scores: dict[str, int]) -> set[str]:
    """Return every test that imports a changed file or is named after one, and those next to them if that is few."""
    chosen = {path for path, score in scores.items() if score >= _IMPORTS}
    for level in range(_IMPORTS - 1, 0, -1):
        if len(chosen) < ENOUGH_FILES:
            chosen |= {path for path, score in scores.items() if score == level}
    return chosen


def _changed_definitions(path: str, old: Tree, new: Tree) -> set[str]:
    if not is_code(path) or path not in old:
        return set()
    before = _definitions(text_of(old, path))
    after = _definitions(text_of(new, path))
    return {name for name in before if before[name] != after.get(name)}


def _definitions(text: str) -> dict[str, str]:
    """Return the text under each name that a file defines. A special method goes by its class."""
    definitions = defaultdict[str, str](str)
    owner = ""
    heads = list(_DEFINITION.finditer(text))
    ends = [*(head.start() for head in heads[1:]), len(text)]
    for head, end in zip(heads, ends, strict=False):
        name = head[1] or head[2] or head[3]
        if _CLASS_KEYWORD.search(head[0]):
            owner = name
        is_special = name == "constructor" or (name.startswith("__") and name.endswith("__"))
        if owner and is_special:
            name = owner
        definitions[name] += text[head.start() : end].strip()
    return definitions


def _mention_of(names: Collection[str]) -> re.Pattern[bytes]:
    alternatives = "|".join(re.escape(name) for name in sorted(names))
    return re.compile(rf"(?<!\w)(?:{alternatives})(?!\w)".encode(errors="replace"))


class _Callers:
    """Finds what mentions a name, among the `tests` and the rest of the code."""

    def __init__(self, tree: Tree, layout: Layout, tests: Collection[str]) -> None:
        self._tree = tree
        self._tests = tests
        self._code = [path for path in tree if is_code(path) and not layout.is_runnable(path)]
        self._definitions: dict[str, dict[str, str]] = {}

    def files_naming(self, names: Collection[str]) -> set[str]:
        return self._naming(names, itertools.chain(self._code, self._tests))

    def definitions_naming(self, names: Collection[str]) -> set[str]:
        mention = _mention_of(names)
        callers = set()
        for path in self._naming(names, self._code):
            if path not in self._definitions:
                self._definitions[path] = _definitions(self._tree[path].text)
            for caller, text in self._definitions[path].items():
                if mention.search(text.encode(errors="replace")):
                    callers.add(caller)
        return callers

    def tests_reaching(self, name: str) -> set[str]:
        names = {name}
        seen = {name}
        tests = self._naming(names, self._tests)
        while names and len(tests) < ENOUGH_FILES and len(seen) < MOST_NAMES:
            names = self.definitions_naming(names) - seen
            seen |= names
            tests |= self._naming(names, self._tests)
        return tests

    def _naming(self, names: Collection[str], paths: Iterable[str]) -> set[str]:
        if not names:
            return set()
        mention = _mention_of(names)
        return {path for path in paths if mention.search(self._tree[path].data)}


def _nearness(tree: Tree, tests: Iterable[str], changed: Collection[str]) -> dict[str, int]:
    """Score test files: those named after a changed file highest, then those that import it or name its package."""
    folders = {posixpath.dirname(path) for path in changed}
    packages = {posixpath.basename(folder) for folder in folders} - {"", "src", "lib"}
    modules = {_stem(path) for path in changed} - {"__init__", "index", "mod", ""}
    public_names = {module.lstrip("_") for module in modules}
    scores = {}
    for path in tests:
        subject = _TEST_AFFIX.sub("", _stem(path))
        home = _TEST_FOLDER_AT_END.sub("", posixpath.dirname(path))
        import_lines = _IMPORT_LINE.findall(tree[path].text)
        imported = set(_WORD.findall(" ".join(import_lines)))
        score = 0
        if subject in public_names:
            score += _NAMED_AFTER
        if imported & modules:
            score += _IMPORTS
        if home in folders:
            score += _BESIDE
        if imported & packages:
            score += _NAMES_PACKAGE
        scores[path] = score
    return scores


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
