"""Files that are read only when they are asked for, and only if their sizes allow it."""

import posixpath
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_autogpt.core.errors import AutogptError
from pytest_autogpt.core.git import Git, StoredFiles
from pytest_autogpt.core.trees import EXECUTABLE, REGULAR, File, Tree

LARGEST_TOTAL = 100_000_000
"""The most bytes that an overlay may have, and the same for agent files with what they import."""
LARGEST_SEARCHED = 1_000_000
"""Code of more bytes than this is generated, and is not searched for what it opens."""

_READ_AT_ONCE = 50_000_000
_LARGEST_READ_AHEAD = 50_000

_SEARCHED_IN_VAIN: dict[frozenset[bytes], set[str]] = defaultdict(set)
"""The git objects that have none of some words. The commits of tasks share most of their files."""


@dataclass(frozen=True)
class Blob:
    """A file in the object store of `git`."""

    git: Git
    mode: str
    object_id: str

    @property
    def entry(self) -> tuple[str, str]:
        return self.mode, self.object_id


Place = Path | Blob | File
"""Where a file is: on disk, in git or already in memory."""


class UnreadFiles(Mapping[str, File]):
    """A project's files. All that are asked for count towards `LARGEST_TOTAL`, before being read."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._sizes: dict[str, int] = {}
        self._at_hand: Tree = {}
        self._counted: dict[str, int] = {}
        self._total = 0

    @abstractmethod
    def _place_of(self, path: str) -> Place | None:
        """Return where a file is, or None if there is no such file."""

    def _read_ahead_of(self, path: str) -> Collection[str]:
        """Return the files that cost little more if they are read together with `path`."""
        return ()

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self._place_of(path) is not None

    def __getitem__(self, path: str) -> File:
        if path not in self:
            raise KeyError(path)
        if path in self._at_hand:
            self._count(path)
            return self._at_hand[path]
        neighbours = self._read_ahead_of(path)
        self._measure([path, *neighbours])
        self._count(path)
        small = [other for other in neighbours if self._sizes[other] <= _LARGEST_READ_AHEAD]
        self._at_hand |= self._read([path, *next(self._in_batches(small))])
        return self._at_hand[path]

    def load(self, paths: Collection[str]) -> None:
        """Read files that will all be asked for, or refuse them before any is read."""
        self._measure(paths)
        for path in paths:
            self._count(path)
        self._at_hand |= self._read(paths)

    def search(self, paths: Collection[str], words: frozenset[bytes]) -> Iterator[tuple[str, bytes]]:
        """Yield what `files_with` does. These files are not kept, and do not count."""
        in_vain = _SEARCHED_IN_VAIN[words]
        unknown = [path for path in paths if path in self and self._object_id(path) not in in_vain]
        self._measure(unknown)
        small = [path for path in unknown if self._sizes[path] <= LARGEST_SEARCHED]
        for batch in self._in_batches(small):
            for path, file in self._read(batch).items():
                if any(word in file.data for word in words):
                    yield path, file.data
                elif object_id := self._object_id(path):
                    in_vain.add(object_id)

    def _object_id(self, path: str) -> str | None:
        place = self._place_of(path)
        if isinstance(place, Blob):
            return place.object_id
        return None

    def _count(self, path: str) -> None:
        if path not in self._counted:
            self._counted[path] = self._sizes[path]
            self._total += self._sizes[path]
        if self._total > LARGEST_TOTAL:
            largest = max(self._counted, key=self._counted.__getitem__)
            raise AutogptError(
                f"The agent files {self._where} are over 100 MB, with what they import and link to. "
                f"The largest is {largest}. Keep only what the agent needs among them."
            )

    def _in_batches(self, paths: list[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        size = 0
        for path in paths:
            size += self._sizes[path]
            if size > _READ_AT_ONCE:
                yield batch
                batch = []
                size = self._sizes[path]
            batch.append(path)
        yield batch

    def _measure(self, paths: Collection[str]) -> None:
        stored: dict[Git, dict[str, str]] = defaultdict(dict)
        for path in set(paths).difference(self._sizes):
            place = self._place_of(path)
            if isinstance(place, Blob):
                stored[place.git][path] = place.object_id
            elif isinstance(place, Path):
                self._sizes[path] = place.stat().st_size
            elif place:
                self._sizes[path] = len(place.data)
        for git, object_ids in stored.items():
            sizes = git.sizes(object_ids.values())
            for path, object_id in object_ids.items():
                # An object that git lacks is reported when it is read.
                self._sizes[path] = sizes.get(object_id, 0)

    def _read(self, paths: Collection[str]) -> Tree:
        files: Tree = {}
        stored: dict[Git, dict[str, tuple[str, str]]] = defaultdict(dict)
        for path in paths:
            place = self._at_hand.get(path) or self._place_of(path)
            if isinstance(place, Blob):
                stored[place.git][path] = place.entry
            elif isinstance(place, Path):
                files[path] = read_from_disk(place)
            elif place:
                files[path] = place
        for git, entries in stored.items():
            files |= git.files(entries)
        return files


class PlacedFiles(UnreadFiles):
    """Files whose places are all known from the start, as those of a commit are."""

    def __init__(self, where: str, places: Mapping[str, Place]) -> None:
        super().__init__(where)
        self._places = places
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for path in places:
            self._by_folder[posixpath.dirname(path)].append(path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def _place_of(self, path: str) -> Place | None:
        return self._places.get(path)

    def _read_ahead_of(self, path: str) -> Collection[str]:
        return self._by_folder[posixpath.dirname(path)]


def files_with(
    project: Mapping[str, File],
    paths: Collection[str],
    words: frozenset[bytes],
) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each of `paths` that has one of `words`, and is small enough."""
    if isinstance(project, StoredFiles):
        project = _placed(project, paths)
    if isinstance(project, UnreadFiles):
        yield from project.search(paths, words)
        return
    for path in paths:
        data = project[path].data
        if len(data) <= LARGEST_SEARCHED and any(word in data for word in words):
            yield path, data


def _placed(stored: StoredFiles, paths: Collection[str]) -> PlacedFiles:
    """Return files that can be read in bulk. `stored` would start git for each folder."""
    places: dict[str, Place] = {}
    for path in paths:
        places[path] = stored.already_read(path) or Blob(stored.git, *stored.entry(path))
    return PlacedFiles("of the task", places)


def read_from_disk(path: Path) -> File:
    if path.stat().st_mode & 0o100:
        return File(path.read_bytes(), EXECUTABLE)
    return File(path.read_bytes(), REGULAR)
