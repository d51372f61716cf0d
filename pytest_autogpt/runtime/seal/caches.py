"""Keeping package caches warm, although no sealed command can write to one that another reads.

A snapshot gets a mirror of each cache that its project uses: folders of its own, with links to read-only files. The
files come from the user's cache and from ours. Ours gains what the project's own commits have downloaded.
"""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_autogpt.core.trees import Tree
from pytest_autogpt.runtime.copies import Packages

_NEVER_SHARED = re.compile(r".*\.(lock|lck|part|tmp)|gc\.properties")
_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_PYTHON = ("pyproject.toml", "setup.py", "requirements.txt")


@dataclass(frozen=True, kw_only=True)
class Cache:
    name: str
    """Its folder in our cache."""
    manifests: Sequence[str]
    """A project uses it if it has a file of one of these names."""
    home: str = ""
    """Its path in a home folder. One without is never shown to an agent, since it may hold any commit's code."""
    variable: str = ""
    """The variable that moves it, or for one in the home folder moves the first part of that path."""
    is_for_tests: bool = True
    whole: str = "$^"
    """A regular expression for the folders that never change once they are made."""
    changing: str = "$^"
    """The same for the files that are changed in place, and so are copied."""
    own: Callable[[Packages], list[str]] = lambda packages: []
    """It gives globs for the project's own releases."""

    def of_the_user(self) -> Path:
        first, _, rest = self.home.partition("/")
        return Path(os.environ.get(self.variable) or Path.home() / first, rest)


CACHES = [
    Cache(
        name="crates",
        manifests=["Cargo.toml"],
        home=".cargo/registry",
        variable="CARGO_HOME",
        whole=r"src/[^/]+/[^/]+",
        changing=r"index/[^/]+/(config\.json|\.last-updated|\.git/(?!objects/).*)",
        own=lambda packages: [f"*/*/{name}-[0-9]*" for name in packages.crates],
    ),
    Cache(
        name="crates-from-git",
        manifests=["Cargo.toml"],
        home=".cargo/git",
        variable="CARGO_HOME",
        whole=r"checkouts/[^/]+/[^/]+",
        changing=r"db/[^/]+/(?!objects/).*",
        own=lambda packages: [f"*/{name}-{'[0-9a-f]' * 16}" for name in packages.crates],
    ),
    Cache(
        name="maven",
        manifests=["pom.xml"],
        home=".m2/repository",
        changing=r".*(\.repositories|\.properties|\.lastUpdated|maven-metadata[^/]*|-SNAPSHOT\.[^/]*)",
        own=lambda packages: [f"{group.replace('.', '/')}/{name}" for group, name in packages.artifacts],
    ),
    Cache(name="maven-wrapper", manifests=["mvnw"], home=".m2/wrapper", whole=r"dists/[^/]+/[^/]+"),
    Cache(
        name="gradle",
        manifests=_GRADLE,
        home=".gradle/caches/modules-2",
        variable="GRADLE_USER_HOME",
        whole=r"files-[^/]+/[^/]+/[^/]+/[^/]+/[^/]+",
        changing=r"metadata-.*",
        own=lambda packages: [f"files-*/*/{name}" for name in packages.gradle_projects],
    ),
    Cache(
        name="gradle-wrapper",
        manifests=["gradlew"],
        home=".gradle/wrapper",
        variable="GRADLE_USER_HOME",
        whole=r"dists/[^/]+/[^/]+/[^/]+",
    ),
    Cache(name="go-build", manifests=["go.mod"], variable="GOCACHE", changing=r"trim\.txt|README"),
    Cache(
        name="npm",
        manifests=["package.json"],
        variable="npm_config_cache",
        is_for_tests=False,
        whole=r"_npx/[^/]+",
        changing=r"(?!_cacache/content-|_npx/).*",
    ),
    Cache(name="pip", manifests=_PYTHON, variable="PIP_CACHE_DIR", is_for_tests=False),
    Cache(name="uv", manifests=_PYTHON, variable="UV_CACHE_DIR", is_for_tests=False, changing=r".*"),
]


def caches_used_by(tree: Tree) -> list[Cache]:
    names = {path.rpartition("/")[2] for path in tree}
    return [cache for cache in CACHES if names.intersection(cache.manifests)]


def mirror(cache: Cache, source: Path, target: Path, left_out: Collection[str]) -> None:
    """Add to `target` what `source` has and it lacks, but for the paths `left_out`."""
    for path, entry in _entries(cache, source, left_out):
        place = target / path
        with contextlib.suppress(OSError):
            if entry.is_dir(follow_symlinks=False) and not re.fullmatch(cache.whole, path):
                place.mkdir(exist_ok=True)
            elif entry.is_symlink():
                place.symlink_to(os.readlink(entry.path))
            elif entry.is_file() and re.fullmatch(cache.changing, path):
                if not os.path.lexists(place):
                    shutil.copy2(entry.path, place)
            else:
                place.symlink_to(entry.path)


def keep_additions(cache: Cache, mirrored: Path, sources: Sequence[Path], left_out: Collection[str]) -> None:
    """Copy to the first of `sources` what a command has added to their mirror. Each addition appears there whole."""
    for path, entry in _entries(cache, mirrored, left_out):
        is_folder = entry.is_dir(follow_symlinks=False)
        if is_folder and not re.fullmatch(cache.whole, path):
            continue
        if entry.is_symlink() and os.path.isabs(os.readlink(entry.path)):
            continue
        if any(_is_same(entry, source / path) for source in sources):
            continue
        place = sources[0] / path
        partial = place.with_name(f"{secrets.token_hex(6)}.part")
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            if is_folder:
                shutil.copytree(entry.path, partial, symlinks=True)
            else:
                shutil.copy2(entry.path, partial, follow_symlinks=False)
            partial.replace(place)
        except OSError:
            # Another worker has just kept the same folder, or the disk is full. The cache is only slower for it.
            shutil.rmtree(partial, ignore_errors=True)


def _is_same(entry: os.DirEntry[str], other: Path) -> bool:
    return os.path.lexists(other) and other.lstat().st_mtime_ns == entry.stat(follow_symlinks=False).st_mtime_ns


def _entries(cache: Cache, root: Path, left_out: Collection[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each folder before what it holds. Those that count as a whole are not entered."""
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        try:
            entries = list(os.scandir(root / prefix))
        except OSError:
            continue
        for entry in entries:
            path = prefix + entry.name
            if path in left_out or _NEVER_SHARED.fullmatch(entry.name):
                continue
            yield path, entry
            if entry.is_dir(follow_symlinks=False) and not re.fullmatch(cache.whole, path):
                prefixes.append(f"{path}/")
