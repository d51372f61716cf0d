"""The test files that reach a change, for when the whole suite is too slow.

A test reaches a definition if it names it, or names one that does. Names are matched as words, in any language.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from pytest_autogpt.core.trees import Tree, text_of
from pytest_autogpt.tasks.layout import Layout, is_code

ENOUGH_FILES = 20
"""The callers of a changed definition are followed until this many test files reach it."""
MOST_FILES = 60
"""The most files for one definition. A name as common as ``get`` is in nearly all."""

_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|pub(?:\(\w+\))?|async|static|public|private|protected|final)\s+)*"
    r"(?:(?:def|class|function\*?|fn|func(?: \([^)]*\))?|struct|enum|type|interface)\s+(\w+)"
    r"|(?!(?:if|for|while|switch|catch|return|else|new)\b)(?:[\w<>\[\]]+ )?(\w+)\([^()]*\)[^(){};=\n]*\{)"
    r"|^(?:(?:export )?(?:const|let|var) |(?:module\.)?exports\.)?(\w+)\s*(?::[^=\n]+)?=",
    re.MULTILINE,
)


def related_tests(tree: Tree, layout: Layout, versions: Iterable[tuple[Tree, Tree]], own: Collection[str]) -> list[str]:
    """Return test files of `tree`. Each of `versions` is the code before a change and after it."""
    paths, names = set(), set[str]()
    for old, new in versions:
        for path in (p for p in old.keys() | new.keys() if old.get(p) != new.get(p) and layout.role(p) == "source"):
            before, after = (_definitions(text_of(each, path)) for each in (old, new))
            paths.add(path)
            names.update(name for name in before if before[name] != after.get(name))
    scores = _nearness(tree, [path for path in tree if layout.is_runnable(path) and path not in own], paths)
    graph = _Callers(tree, layout, scores)
    return sorted({*_best(scores), *(path for name in names for path in graph.tests_reaching(name))})


def nearest_tests(tree: Tree, layout: Layout, changed: Collection[str]) -> list[str]:
    """Return the test files that are named after, import or sit beside a changed file, the likeliest first."""
    sources = [path for path in changed if layout.role(path) == "source"]
    return _best(_nearness(tree, filter(layout.is_runnable, tree), sources))


def _best(scores: dict[str, int]) -> list[str]:
    return sorted(filter(scores.__getitem__, scores), key=lambda path: (-scores[path], path))[:ENOUGH_FILES]


def _definitions(text: str) -> dict[str, str]:
    """Return the text under each name that a file defines. A special method goes by its class."""
    found, owner = defaultdict[str, str](str), ""
    heads = list(_DEFINITION.finditer(text))
    for head, following in zip(heads, [*heads[1:], None], strict=False):
        name = head[1] or head[2] or head[3]
        owner = name if re.search(r"\bclass\s", head[0]) else owner
        is_special = owner and ((name.startswith("__") and name.endswith("__")) or name == "constructor")
        found[owner if is_special else name] += text[head.start() : following.start() if following else None].strip()
    return found


class _Callers:
    def __init__(self, tree: Tree, layout: Layout, tests: dict[str, int]) -> None:
        self._tree, self._tests = tree, tests
        self._code = [path for path in tree if is_code(path) and not layout.is_runnable(path)]
        self._defined: dict[str, dict[str, set[str]]] = {}

    def tests_reaching(self, name: str) -> list[str]:
        found, seen, level = list[str](), {name}, {name}
        while level and len(found) < ENOUGH_FILES and len(seen) < 20 * MOST_FILES:
            mention = re.compile(rf"\b(?:{'|'.join(sorted(level))})\b".encode())
            naming = (path for path in self._tests if path not in found and mention.search(self._tree[path].data))
            found += sorted(naming, key=lambda path: -self._tests[path])
            files = (path for path in self._code if len(found) < ENOUGH_FILES and mention.search(self._tree[path].data))
            level = {caller for path in files for caller, words in self._words(path).items() if words & level} - seen
            seen |= level
        return found[:MOST_FILES]

    def _words(self, path: str) -> dict[str, set[str]]:
        if path not in self._defined:
            texts = _definitions(self._tree[path].text)
            self._defined[path] = {name: set(re.findall(r"\w+", text)) for name, text in texts.items()}
        return self._defined[path]


def _nearness(tree: Tree, tests: Iterable[str], changed: Collection[str]) -> dict[str, int]:
    """Score test files: those named after a changed file highest, then those that import it or name its package."""
    packages = {posixpath.basename(posixpath.dirname(path)) for path in changed} - {"", "src", "lib"}
    modules = {posixpath.basename(path).partition(".")[0] for path in changed} - {"__init__", "index", "mod", ""}
    folders = {posixpath.dirname(path) for path in changed}

    def score(path: str) -> int:
        stem = re.sub(r"^test_|_tests?$", "", posixpath.basename(path).partition(".")[0])
        words = set(re.findall(r"\w+", " ".join(re.findall(r".*\b(?:import|require|use|from)\b.*", tree[path].text))))
        nearby = re.sub(r"/?(tests?|__tests__)$", "", posixpath.dirname(path)) in folders
        named = stem in {module.lstrip("_") for module in modules}
        return 8 * named + 4 * bool(words & modules) + 2 * nearby + bool(words & packages)

    return {path: score(path) for path in tests}
