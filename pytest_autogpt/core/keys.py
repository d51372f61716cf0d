"""Keys that name things by their content."""

import hashlib
from collections.abc import Mapping

from pytest_autogpt.core.serialization import from_json, to_json
from pytest_autogpt.core.trees import Tree


def digest(value: object) -> str:
    """Return a short key for a value, which is the same on every machine."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:16]


def tree_digest(tree: Tree) -> str:
    return digest({path: file.digest for path, file in tree.items()})


def differing_keys(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return sorted(key for key in {*one, *other} if one.get(key) != other.get(key))


def as_stored(values: Mapping[str, object]) -> dict[str, object]:
    """Return the values as they come back from JSON, so that they compare equal to stored ones."""
    return from_json(to_json(values), dict[str, object])
