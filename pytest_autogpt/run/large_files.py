"""An agent's changes that would make its patch too large to hold in memory.

They are stored beside the patch, a part at a time, and read back one file at a time when it is graded.
"""

from collections.abc import Callable, Mapping
from functools import partial

from pytest_autogpt.core.records import LargeFile
from pytest_autogpt.core.trees import File, SpooledFile, Tree

LARGEST_PATCH = 8_000_000
"""About how many bytes of changes a patch holds. The smallest changes are taken first."""
CHUNK = 4_000_000

ChunkWriter = Callable[[str, int, bytes], None]
"""It is given a file's SHA-1, an offset, and the bytes that go there."""
ChunkReader = Callable[[str, int, int], bytes]
"""It is given a file's SHA-1, an offset and a size."""


def set_large_files_aside(
    shown: Tree, changes: Mapping[str, File | None], save_chunk: ChunkWriter
) -> tuple[dict[str, File | None], dict[str, LargeFile | None]]:
    """Store the changes that do not fit in a patch. Return those that do, and a record of the others."""
    sizes = {path: _size_in_patch(shown.get(path), file) for path, file in changes.items()}
    for_patch = {}
    large_files: dict[str, LargeFile | None] = {}
    total = 0
    for path in sorted(changes, key=sizes.__getitem__):
        file = changes[path]
        total += sizes[path]
        if total <= LARGEST_PATCH:
            for_patch[path] = file
        elif file is None:
            large_files[path] = None
        else:
            large_files[path] = _store(file, save_chunk)
    return for_patch, large_files


def load_large_files(large_files: Mapping[str, LargeFile | None], read_chunk: ChunkReader) -> dict[str, File | None]:
    files: dict[str, File | None] = dict.fromkeys(large_files)
    for path, large in large_files.items():
        if large:
            files[path] = SpooledFile.of(partial(_read, large, read_chunk), large.sha1, large.mode)
    return files


def _size_in_patch(old: File | None, new: File | None) -> int:
    old_data = old.data if old else b""
    new_data = new.data if new else b""
    whole = len(old_data) + len(new_data)
    # A patch holds both sides of a binary file, and of a text that is rewritten.
    if b"\0" in old_data or b"\0" in new_data or whole > 2 * LARGEST_PATCH:
        return whole
    return abs(len(new_data) - len(old_data))


def _store(file: File, save_chunk: ChunkWriter) -> LargeFile:
    data = file.data
    sha1 = file.digest.removeprefix(file.mode)
    for offset in range(0, len(data), CHUNK):
        save_chunk(sha1, offset, data[offset : offset + CHUNK])
    return LargeFile(sha1=sha1, size=len(data), mode=file.mode)


def _read(large: LargeFile, read_chunk: ChunkReader) -> bytes:
    return b"".join(read_chunk(large.sha1, offset, CHUNK) for offset in range(0, large.size, CHUNK))
