"""Other copies of a task's answer in the repository: built ones, which snapshots leave out, and the rest."""

import contextlib
import io
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from pytest_autogpt.core.trees import File, Tree
from pytest_autogpt.tasks.fixes import is_telling_code, squeezed

COPIED = 0.8
"""The share of an answer's telling lines that another file must hold, to count as a copy."""
LONGEST_MEMBER = 2_000_000
"""How many bytes of a file in an archive are read."""

_ZIP_SUFFIXES = (".zip", ".whl", ".egg", ".pyz")
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2")
_UNREADABLE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError, ValueError)

_ALWAYS_BUILT = re.compile(
    r"(^|/)__pycache__/|^(build/(lib|bdist)[^/]*|htmlcov|coverage/lcov-report|(docs?/)?_build)/"
    r"|^((dist|wheelhouse)/)?[^/]*\.(whl|egg|pyz)$|^dist/.*\.(tar\.gz|tgz|zip)$"
)
_BUNDLED = re.compile(r"^(packages/[^/]+/)?(dist|build)/.*\.([cm]?js|map)$")
_SCRIPT_SOURCE = re.compile(r"(^|/)(src|lib|source)/.*\.[cm]?[jt]sx?$")


def built_copies(paths: Collection[str]) -> set[str]:
    """Return the committed files that were built from the source, and so hold its answers."""
    has_scripts = any(map(_SCRIPT_SOURCE.search, paths))
    built = set()
    for path in paths:
        is_bytecode = path.endswith((".pyc", ".pyo")) and path[:-1] in paths
        is_bundle = has_scripts and _BUNDLED.match(path)
        if is_bytecode or is_bundle or _ALWAYS_BUILT.search(path):
            built.add(path)
    return built


class Copies:
    """Finds code that stands twice in a tree, such as in a vendored folder, an archive or a page of the docs."""

    def __init__(self, tree: Tree, sources: Collection[str]) -> None:
        source_lines: set[str] = set()
        for path in sources:
            source_lines |= telling_lines(tree[path].text)
        self._holders: dict[str, list[str]] = defaultdict(list)
        for path, file in _text_files(tree, sources):
            lines = map(squeezed, file.text.splitlines())
            for line in source_lines.intersection(lines):
                self._holders[line].append(path)

    def has_copy(self, code: str, own: Collection[str]) -> bool:
        """Return whether a file besides `own` holds this code. One line counts only in a file of the same name."""
        lines = telling_lines(code)
        lines_held: Counter[str] = Counter()
        for line in lines:
            lines_held.update(self._holders.get(line, ()))
        own_stems = set(map(_stem, own))
        for path, count in lines_held.items():
            if path in own or count < COPIED * len(lines):
                continue
            if count > 1 or _stem(path) in own_stems:
                return True
        return False


def telling_lines(code: str) -> set[str]:
    """Return the lines that are distinctive enough to recognise the code by, without their white space."""
    lines = map(squeezed, code.splitlines())
    return set(filter(is_telling_code, lines))


def _text_files(tree: Tree, sources: Collection[str]) -> Iterator[tuple[str, File]]:
    """Yield the tree's text files, and those members of its archives that are named like a source file."""
    source_names = set(map(posixpath.basename, sources))
    for path, file in tree.items():
        if b"\0" not in file.data[:8000]:
            yield path, file
        # Test data often includes archives that are damaged or encrypted on purpose.
        with contextlib.suppress(*_UNREADABLE):
            for member, data in _members(path, file.data, source_names):
                yield f"{path}/{member}", File(data)


def _members(path: str, data: bytes, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the files with these names in an archive. Any other file has none."""
    if path.endswith(_ZIP_SUFFIXES):
        with zipfile.ZipFile(io.BytesIO(data)) as zip_archive:
            for name in zip_archive.namelist():
                if posixpath.basename(name) in names:
                    with zip_archive.open(name) as stream:
                        yield name, stream.read(LONGEST_MEMBER)
    elif path.endswith(_TAR_SUFFIXES):
        with tarfile.open(fileobj=io.BytesIO(data)) as tar_archive:
            for member in tar_archive:
                is_wanted = member.isfile() and posixpath.basename(member.name) in names
                if is_wanted and (content := tar_archive.extractfile(member)):
                    yield member.name, content.read(LONGEST_MEMBER)


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
