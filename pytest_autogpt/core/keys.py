"""Keys that name things by their content."""

import hashlib

from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.core.trees import File, Tree


def digest(value: object) -> str:
    """A short name for a value that is the same on every machine."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:16]


def file_digest(file: File) -> str:
    return file.mode + hashlib.sha1(file.data, usedforsecurity=False).hexdigest()


def tree_digest(tree: Tree) -> str:
    return digest({path: file_digest(file) for path, file in tree.items()})
