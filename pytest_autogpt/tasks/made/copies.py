"""Other copies of a task's answer in the repository: built ones, which snapshots leave out, and the rest."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from pytest_autogpt.core.trees import Tree
from pytest_autogpt.tasks.fixes import is_telling_code, squeezed

COPIED = 0.8
"""The share of an answer's telling lines that another file must hold, to count as a copy."""

_ALWAYS_BUILT = re.compile(
    r"(^|/)__pycache__/|^(build/(lib|bdist)[^/]*|htmlcov|coverage/lcov-report|(docs?/)?_build)/"
    r"|^((dist|wheelhouse)/)?[^/]*\.(whl|egg|pyz)$|^dist/.*\.(tar\.gz|tgz|zip)$"
)
_BUNDLED = re.compile(r"^(packages/[^/]+/)?(dist|build)/.*\.([cm]?js|map)$")


def built_copies(paths: Collection[str]) -> set[str]:
    """Return the committed files that were built from the source, and so hold its answers."""
    has_scripts = any(re.search(r"(^|/)(src|lib|source)/.*\.[cm]?[jt]sx?$", path) for path in paths)

    def is_built(path: str) -> bool:
        is_bytecode = path.endswith((".pyc", ".pyo")) and path[:-1] in paths
        return is_bytecode or bool(_ALWAYS_BUILT.search(path) or (has_scripts and _BUNDLED.match(path)))

    return set(filter(is_built, paths))


class Copies:
    """Finds code that stands twice in a tree, such as in a vendored folder or a page of the docs."""

    def __init__(self, tree: Tree, sources: Iterable[str]) -> None:
        wanted = {line for path in sources for line in telling_lines(tree[path].text)}
        self._holders: dict[str, list[str]] = defaultdict(list)
        for path, file in tree.items():
            if b"\0" not in file.data[:8000]:
                for line in wanted.intersection(map(squeezed, file.text.splitlines())):
                    self._holders[line].append(path)

    def has_copy(self, code: str, own: Collection[str]) -> bool:
        """Return whether a file besides `own` holds this code. One line counts only in a file of the same name."""
        lines, names = telling_lines(code), {posixpath.basename(path).partition(".")[0] for path in own}
        held = Counter(path for line in lines for path in self._holders.get(line, ()) if path not in own)
        return any(
            number >= COPIED * len(lines) and (number > 1 or posixpath.basename(path).partition(".")[0] in names)
            for path, number in held.items()
        )


def telling_lines(code: str) -> set[str]:
    return set(filter(is_telling_code, map(squeezed, code.splitlines())))
