"""Keys that name things by their content."""

import hashlib
from collections.abc import Mapping

from pytest_autogpt.core.serialization import to_json
from pytest_autogpt.core.trees import Tree


def digest(value: object) -> str:
    """Return a short key for a value, which is the same on every machine."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:16]


def tree_digest(tree: Tree) -> str:
    return digest({path: file.digest for path, file in tree.items()})


def differing_keys(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return sorted(key for key in {*one, *other} if one.get(key) != other.get(key))
