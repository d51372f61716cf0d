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
FEWEST_TO_JUDGE = 10
"""Fewer tests than this, all in one file, are too few to show that a function is central."""

# What a test file scores for a function.
_REACHES = 100
"""For holding all the tests that reach the function, and less in proportion."""
_NAMES_FUNCTION = 200
_NAMED_AFTER_MODULE = 50

_WORD = re.compile(r"[\w$]+")


class Reach:
    def __init__(self, functions: Mapping[str, Sequence[Function]], tree: Tree, layout: Layout, suite: Results) -> None:
        self._words = {path: Counter(_WORD.findall(tree[path].text)) for path in tree if layout.is_runnable(path)}
        """For each test file, how often it has each word."""
        self._sizes = Counter(map(file_of, suite.passed))
        self._all_tests = set(map(_without_case, suite.passed))
        self.is_traced = suite.calls is not None
        self._tests: dict[Function, set[str]] = defaultdict(set)
        self._importers: dict[Function, set[str]] = defaultdict(set)
        """For each function, the files that call it while they are imported."""
        if suite.calls:
            self._read(suite.calls, suite.passed, functions)

    def is_mentioned(self, word: str) -> bool:
        return any(word in words for words in self._words.values())

    def files_with(self, word: str) -> list[str]:
        return [path for path, words in self._words.items() if word in words]

    def is_tested(self, function: Function) -> bool:
        return bool(self._shares(function))

    def is_central(self, function: Function) -> bool:
        """Return whether nearly every test would fail without it."""
        if any(path not in self._words for path in self._importers[function]):
            return True
        tests = self._tests[function]
        files = set(map(file_of, tests))
        if len(tests) < FEWEST_TO_JUDGE and len(files) <= 1:
            return False
        return len(tests) >= NEARLY_ALL * len(self._all_tests)

    def test_files(self, functions: Iterable[Function], first: Sequence[str] = ()) -> tuple[str, ...]:
        """Return `first`, and the few further files that say most about these functions."""
        scores: Counter[str] = Counter()
        for function in functions:
            for path, share in self._shares(function).items():
                scores[path] += self._score(path, function, share)
        chosen = list(first)
        for path in sorted(scores.keys() - first, key=lambda path: (-scores[path], path)):
            if not chosen or self._has_room(chosen, path):
                chosen.append(path)
        return tuple(sorted(chosen))

    def _score(self, path: str, function: Function, share: float) -> int:
        score = round(_REACHES * share)
        if function.word in self._words[path]:
            score += _NAMES_FUNCTION
        module = posixpath.basename(function.path).partition(".")[0].strip("_")
        if module in posixpath.basename(path):
            score += _NAMED_AFTER_MODULE
        return score

    def _has_room(self, chosen: Sequence[str], candidate: str) -> bool:
        tests = sum(self._sizes[path] for path in (*chosen, candidate))
        return len(chosen) < MOST_FILES and tests <= ENOUGH_TESTS

    def _shares(self, function: Function) -> dict[str, float]:
        """Return the test files that reach it and can be loaded without it, each with its share of the reaching."""
        if self.is_traced:
            counts = Counter(map(file_of, self._tests[function]))
        else:
            counts = self._mentions(function)
        total = counts.total()
        shares = {}
        for path, count in counts.items():
            if path in self._words and path not in self._importers[function]:
                shares[path] = count / total
        return shares

    def _mentions(self, function: Function) -> Counter[str]:
        """Return how often each test file names a function. In Go, only the tests of its own package count."""
        mentions: Counter[str] = Counter()
        for path in self.files_with(function.word):
            is_beside = posixpath.dirname(path) == posixpath.dirname(function.path)
            if is_beside or not function.path.endswith(".go"):
                mentions[path] = self._words[path][function.word]
        return mentions

    def _read(self, calls: Calls, passed: set[str], functions: Mapping[str, Sequence[Function]]) -> None:
        function_at: dict[Place, Function] = {}
        for path, in_file in functions.items():
            for function in in_file:
                function_at[path, function.lines.start] = function
        for test in calls.by_test.keys() & passed:
            for place in calls.by_test[test] & function_at.keys():
                self._tests[function_at[place]].add(_without_case(test))
        for path, places in calls.by_import.items():
            for place in places & function_at.keys():
                self._importers[function_at[place]].add(path)


def file_of(test: str) -> str:
    return test.partition("::")[0]


def _without_case(test: str) -> str:
    """Return a test's id without its parameters, so that a test with many cases counts once."""
    return test.partition("[")[0]
