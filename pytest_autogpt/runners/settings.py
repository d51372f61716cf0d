"""Files that hold a test runner's settings among other things. Only the runner's part is put back."""

import contextlib
import json
from collections.abc import Callable, MutableMapping
from typing import Any

import tomli
import tomlkit

from pytest_autogpt.core.trees import SYMLINK, File, dig

Keys = tuple[tuple[str, ...], ...]
Merger = Callable[[str, str], str]
"""A function that takes a file's text from the patch and from the real fix, and merges them.

It returns the patch's text with the real fix's runner settings. An empty text stands for a missing file. It raises
ValueError if the patch's text cannot be used.
"""


def with_runner_settings(merge: Merger, theirs: File | None, real: File | None, before: File | None) -> File | None:
    """Return `theirs`, with the runner's settings as in `real`. It is untouched if they already agree.

    If it is gone or unusable, `before` stands in for it, since the rest of `real` may be part of the answer.
    """
    if theirs == real or (real and real.mode == SYMLINK):
        return real
    for file in (theirs, before or File(b"")):
        if not file or file.mode == SYMLINK:
            continue
        # Decoded strictly: the runner would fail on a file that it cannot read, honest fix or not.
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            merged = merge(file.data.decode(), real.text if real else "")
            is_blank = merged.strip() in ("", "{}")
            is_untouched = file in (theirs, before) and merged.encode() == file.data
            if is_blank and not is_untouched:
                return None
            return File(merged.encode(), file.mode)
    return real


def copy_keys(keys: Keys, source: object, target: MutableMapping[str, Any]) -> None:
    for *parents, last in keys:
        value = dig(source, *parents, last)
        if value == dig(target, *parents, last):
            continue
        table = target
        for parent in parents:
            if parent not in table:
                table[parent] = {}
            table = table[parent]
        table.pop(last, None)
        if value is not None:
            table[last] = value


def merge_toml(keys: Keys, theirs: str, real: str) -> str:
    source = tomli.loads(real)
    plain = tomli.loads(theirs)
    if all(dig(source, *key) == dig(plain, *key) for key in keys):
        return theirs
    copy_keys(keys, source, plain)
    if plain == source:
        return real
    document = tomlkit.parse(theirs)
    copy_keys(keys, source, document)
    # tomlkit keeps the comments, but can misplace a table whose parts are spread over the file.
    text = tomlkit.dumps(document)
    if tomli.loads(text) == plain:
        return text
    return tomlkit.dumps(plain)


def merge_json(keys: Keys, theirs: str, real: str) -> str:
    document = json.loads(theirs or "{}")
    copy_keys(keys, json.loads(real or "{}"), document)
    if document == json.loads(theirs or "{}"):
        return theirs
    return json.dumps(document, indent=2) + "\n"
