"""Finding the programs and bundles in an image that were built from the project, wherever they were installed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import IO

from ahocorasick_rs import BytesAhoCorasick

from pytest_autogpt.core.trees import folders_of
from pytest_autogpt.runtime.container.inventory import SHARED, Inventory, is_source, is_vendored
from pytest_autogpt.runtime.container.marks import LONGEST_MESSAGE, Marks, plain_name

_PIECE = 16 << 20
_SCRIPT = (".js", ".mjs", ".cjs")
_OF_A_TOOLCHAIN = re.compile(
    r"/node_modules/|rustup/toolchains/|^(usr/local|opt)/(go|yarn[^/]*)/|/pkg/tool/|/corepack/"
    r"|/pkg/mod/golang\.org/toolchain@"
    r"|/bin/(node|deno|bun|cargo|rustup|uvx?)$"
)
"""These hold many libraries, of which the project may be one, and no test could run without them."""
_OF_A_DEPENDENCY = re.compile(
    r"/((site|dist)-packages|lib/(python3[^/]*|ruby)|gems|\.?\w*(conda|forge|mamba)\d?|Cypress|pkg/mod|registry|\.m2"
    r"|\.gradle)/"
)
_VERSION_OR_PLATFORM = re.compile(r"-(v?\d|linux|amd64|arm64|x86|aarch64|[0-9a-f]{16}).*")


class Builds:
    def __init__(self, inventory: Inventory, marks: Marks) -> None:
        self._inventory = inventory
        self._marks = marks
        self._messages = marks.messages
        self._searcher = BytesAhoCorasick([message.encode() for message in self._messages])
        self._messages_by_file: dict[str, set[str]] = {}
        self._of_the_system: set[str] = set()
        for package, paths in inventory.system_packages.items():
            if plain_name(package) not in marks.program_names:
                self._of_the_system.update(paths)

    def search(self, path: str, start: bytes, rest: IO[bytes]) -> None:
        """Note which of the project's messages a file has. `start` has been read from it already."""
        if not self._may_be_one(path):
            return
        piece = start
        while True:
            for index, _, _ in self._searcher.find_matches_as_indexes(piece, overlapping=True):
                self._messages_by_file.setdefault(path, set()).add(self._messages[index])
            more = rest.read(_PIECE)
            if not more:
                return
            piece = piece[-LONGEST_MESSAGE:] + more

    def by_messages(self) -> list[str]:
        """Return the builds among the files that were searched."""
        whole = [path for path, messages in self._messages_by_file.items() if self._has_a_part(messages)]
        return sorted({*whole, *self._split_bundles()})

    def by_name(self, is_in_a_copy: Callable[[str], bool]) -> Iterator[str]:
        """Yield what is named as a program of the project's, or was installed from a copy in which it was built."""
        inventory = self._inventory
        candidates = [
            path
            for path in inventory.files
            if (path in inventory.programs or path.endswith(_SCRIPT))
            and self._may_be_one(path)
            and not _OF_A_DEPENDENCY.search(path)
        ]
        built = {path for path in candidates if is_in_a_copy(path) and not is_vendored(path)}
        built_ids = {inventory.files[path] for path in built} - {""}
        # An install may strip a program, so its name is compared too.
        built_names = {posixpath.basename(path) for path in built & inventory.programs}
        for path in candidates:
            name = posixpath.basename(path)
            if path not in built and (
                inventory.files[path] in built_ids or name in built_names or self._is_named(name)
            ):
                yield path

    def _may_be_one(self, path: str) -> bool:
        if is_source(path) and not path.endswith(_SCRIPT):
            return False
        # A package's list may have /bin for what is now /usr/bin.
        if path in self._of_the_system or path.removeprefix("usr/") in self._of_the_system:
            return False
        return not _OF_A_TOOLCHAIN.search(path)

    def _has_a_part(self, messages: set[str]) -> bool:
        return any(part.is_among(messages) for part in self._marks.parts)

    def _is_named(self, file_name: str) -> bool:
        return _VERSION_OR_PLATFORM.sub("", plain_name(file_name)) in self._marks.program_names

    def _split_bundles(self) -> Iterator[str]:
        """A bundler or a transpiler may spread the code over many files, of which none has much."""
        scripts_by_place = defaultdict(list)
        for path in self._messages_by_file:
            if path.endswith(_SCRIPT):
                place = next((folder for folder in folders_of(path) if not SHARED.fullmatch(folder)), path)
                scripts_by_place[place].append(path)
        outputs = []
        for scripts in scripts_by_place.values():
            messages = {message for path in scripts for message in self._messages_by_file[path]}
            if len(scripts) > 1 and self._has_a_part(messages):
                outputs.append(posixpath.commonpath(scripts) + "/")
        for path in self._inventory.files:
            is_output = path.startswith(tuple(outputs)) and path.endswith((*_SCRIPT, ".d.ts", ".map"))
            if is_output and "/node_modules/" not in path:
                yield path
