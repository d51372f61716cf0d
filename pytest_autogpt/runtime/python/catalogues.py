"""Compiling gettext catalogues.

Projects commit the ``.po`` and make the ``.mo`` by hand, outside their build.
"""

import re
from functools import lru_cache
from pathlib import Path

from pytest_autogpt.core.trees import REGULAR, Tree

_CATALOGUE = re.compile(r"(?!docs?/)(.*/)?LC_MESSAGES/[^/]+\.po")


def compile_catalogues(tree: Tree, code: Path) -> None:
    for path in filter(_CATALOGUE.fullmatch, tree):
        target = path.removesuffix(".po") + ".mo"
        if target in tree or tree[path].mode != REGULAR:
            continue
        if compiled := _compiled(tree[path].data):
            (code / target).write_bytes(compiled)


@lru_cache(maxsize=512)
def _compiled(source: bytes) -> bytes:
    """Return the ``.mo`` form of a catalogue. A broken one gives no bytes, for the tests to notice."""
    import polib

    encoding = _encoding_of(source)
    try:
        return polib.pofile(source.decode(encoding) + "\n", encoding=encoding).to_binary()
    except (OSError, ValueError, LookupError):
        return b""


def _encoding_of(source: bytes) -> str:
    charset = re.search(rb"charset=([\w-]+)", source)
    # A template has the placeholder CHARSET.
    if charset and charset[1] != b"CHARSET":
        return charset[1].decode()
    return "utf-8"
