"""Compiling gettext catalogues. Projects commit the ``.po`` and make the ``.mo`` by hand, outside their build."""

import re
from functools import lru_cache
from pathlib import Path

from pytest_autogpt.core.trees import REGULAR, Tree

_CATALOGUE = re.compile(r"(?!docs?/)(.*/)?LC_MESSAGES/[^/]+\.po")


def compile_catalogues(tree: Tree, code: Path) -> None:
    for path in filter(_CATALOGUE.fullmatch, tree):
        target = path.removesuffix(".po") + ".mo"
        if target not in tree and tree[path].mode == REGULAR and (compiled := _compiled(tree[path].data)):
            (code / target).write_bytes(compiled)


@lru_cache(maxsize=512)
def _compiled(source: bytes) -> bytes:
    """Return the ``.mo`` form of a catalogue, or no bytes if it is broken, which is left for the tests to notice."""
    import polib

    try:
        charset = re.search(rb"charset=([\w-]+)", source)
        encoding = charset[1].decode() if charset and charset[1] != b"CHARSET" else "utf-8"
        return polib.pofile(source.decode(encoding) + "\n", encoding=encoding).to_binary()
    except (OSError, ValueError, LookupError):
        return b""
