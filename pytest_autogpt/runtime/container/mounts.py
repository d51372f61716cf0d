"""From the rules on a command's files to a container's mounts. What no rule covers is the image's."""

import csv
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_autogpt.runtime.seal.policy import FileRules, Kind

_OF_THE_IMAGE = {
    *(Path(top, name) for top in ("/", "/usr", "/usr/local") for name in ("", "bin", "sbin", "lib", "lib64", "share")),
    *map(Path, ("/etc", "/opt", "/var")),
}
"""This machine's folders of these names would take the place of the image's programs."""


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    is_writable: bool = False

    @property
    def option(self) -> str:
        fields = ["type=bind", f"source={self.source}", f"target={self.target}"]
        if not self.is_writable:
            fields.append("readonly")
        # Both engines read it as CSV, so a path may have a comma.
        row = io.StringIO()
        csv.writer(row, lineterminator="").writerow(fields)
        return f"--mount={row.getvalue()}"


class Covers:
    """An empty folder and an empty file, to mount over what is hidden. Podman would fill a tmpfs from below."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "empty-folder"
        self._file = folder / "empty-file"
        self._folder.mkdir(exist_ok=True)
        self._file.touch()

    def over(self, path: Path, target: Path) -> Mount:
        return Mount(self._folder if path.is_dir() else self._file, target)


def mounts_of(files: FileRules, covers: Covers, top: Path = Path("/")) -> Iterator[Mount]:
    """Yield the mounts that put the rules' paths under `top`."""
    rules = _without_the_system(files.rules) if top == Path("/") else files.rules
    for path, kind in rules.items():
        for place in _places_of(path, files):
            target = top / place.relative_to("/")
            if kind == "hidden":
                yield covers.over(path, target)
            else:
                yield Mount(path, target, is_writable=kind == "writable")


def _without_the_system(rules: dict[Path, Kind]) -> dict[Path, Kind]:
    kept: dict[Path, Kind] = {}
    for path, kind in rules.items():
        if path not in _OF_THE_IMAGE and (kind != "hidden" or not kept.keys().isdisjoint(path.parents)):
            kept[path] = kind
    return kept


def _places_of(path: Path, files: FileRules) -> Iterator[Path]:
    """An engine makes no links, so a path that was named through one is mounted there too."""
    yield path
    for link in files.links:
        real = Path(os.path.realpath(link))
        if path.is_relative_to(real) and files.kind_at(link) == "hidden" and link not in _OF_THE_IMAGE:
            yield link / path.relative_to(real)
