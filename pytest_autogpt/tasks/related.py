"""The test files most likely to notice a change, for when the whole suite is too slow."""

import posixpath
import re
from collections.abc import Collection

from pytest_autogpt.core.trees import Tree
from pytest_autogpt.tasks.layout import Layout

MOST_FILES = 20


def related_tests(tree: Tree, layout: Layout, changed: Collection[str], own: Collection[str]) -> list[str]:
    """Return test files: those named after a changed file, then those that import it or name its package."""
    paths = [path for path in changed if layout.role(path) == "source"]
    packages = {posixpath.basename(posixpath.dirname(path)) for path in paths} - {"", "src", "lib"}
    modules = {posixpath.basename(path).partition(".")[0] for path in paths} - {"__init__", "index", "mod", ""}
    folders = {posixpath.dirname(path) for path in paths}

    def relevance(path: str) -> int:
        stem = re.sub(r"^test_|_tests?$", "", posixpath.basename(path).partition(".")[0])
        words = set(re.findall(r"\w+", " ".join(re.findall(r".*\b(?:import|require|use|from)\b.*", tree[path].text))))
        nearby = re.sub(r"/?(tests?|__tests__)$", "", posixpath.dirname(path)) in folders
        named = stem in {module.lstrip("_") for module in modules}
        return 8 * named + 4 * bool(words & modules) + 2 * nearby + bool(words & packages)

    scores = {path: relevance(path) for path in tree if layout.is_runnable(path) and path not in own}
    ranked = sorted(filter(scores.get, scores), key=lambda path: (-scores[path], path))
    return sorted(ranked[:MOST_FILES])
