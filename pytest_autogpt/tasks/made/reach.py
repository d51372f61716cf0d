"""Which tests reach which functions: as one traced run saw it, or else going by the names that tests mention."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runners.results import Calls, Place, Results
from pytest_autogpt.tasks.layout import Layout
from pytest_autogpt.tasks.made.functions import Function

NEARLY_ALL = 0.75
MOST_FILES = 3
ENOUGH_TESTS = 40
"""A task gets a further test file only while all its files together hold no more tests than this."""

_WORD = re.compile(r"[\w$]+")


class Reach:
    def __init__(self, functions: Mapping[str, Sequence[Function]], tree: Tree, layout: Layout, suite: Results) -> None:
        self._words = {path: Counter(_WORD.findall(tree[path].text)) for path in tree if layout.is_runnable(path)}
        self._sizes = Counter(test.partition("::")[0] for test in suite.passed)
        self._all = {test.partition("[")[0] for test in suite.passed}
        self._is_traced = suite.calls is not None
        self._tests: dict[Function, set[str]] = defaultdict(set)
        self._importers: dict[Function, set[str]] = defaultdict(set)
        if suite.calls:
            self._read(suite.calls, suite.passed, functions)

    def is_mentioned(self, word: str) -> bool:
        return any(word in words for words in self._words.values())

    def files_with(self, word: str) -> list[str]:
        return [path for path, words in self._words.items() if word in words]

    def is_tested(self, function: Function) -> bool:
        return bool(self._reaching(function))

    def is_central(self, function: Function) -> bool:
        """Return whether nearly every test would fail without it. One file with a few tests says too little."""
        tests, importers = self._tests[function], self._importers[function]
        is_spread = len(tests) >= 10 or len({test.partition("::")[0] for test in tests}) > 1
        return not self._words.keys() >= importers or (is_spread and len(tests) >= NEARLY_ALL * len(self._all))

    def test_files(self, functions: Iterable[Function], first: Sequence[str] = ()) -> tuple[str, ...]:
        """Return `first`, and the few further files that say most about these functions."""
        merit: Counter[str] = Counter()
        for function in functions:
            stem = posixpath.basename(function.path).partition(".")[0].strip("_")
            for path, share in self._reaching(function).items():
                is_named = function.word in self._words[path]
                merit[path] += round(100 * share) + 200 * is_named + 50 * (stem in posixpath.basename(path))
        chosen = list(first)
        for path in sorted(merit.keys() - first, key=lambda path: (-merit[path], path)):
            is_cheap = sum(self._sizes[each] for each in (*chosen, path)) <= ENOUGH_TESTS
            if not chosen or (is_cheap and len(chosen) < MOST_FILES):
                chosen.append(path)
        return tuple(sorted(chosen))

    def _reaching(self, function: Function) -> dict[str, float]:
        """Return the test files that reach it and can be loaded without it, each with its share of the reaching."""
        if self._is_traced:
            found = Counter(test.partition("::")[0] for test in self._tests[function])
        else:
            folder = posixpath.dirname(function.path) if function.path.endswith(".go") else None
            near = (path for path in self._words if folder in (None, posixpath.dirname(path)))
            found = +Counter({path: self._words[path][function.word] for path in near})
        usable = found.keys() & self._words.keys() - self._importers[function]
        return {path: found[path] / found.total() for path in usable}

    def _read(self, calls: Calls, passed: set[str], functions: Mapping[str, Sequence[Function]]) -> None:
        places = {(path, each.lines.start): each for path in functions for each in functions[path]}

        def called(found: set[Place]) -> Iterable[Function]:
            return filter(None, map(places.get, found))

        for test in calls.by_test.keys() & passed:
            for function in called(calls.by_test[test]):
                self._tests[function].add(test.partition("[")[0])
        for path, found in calls.by_import.items():
            for function in called(found):
                self._importers[function].add(path)
