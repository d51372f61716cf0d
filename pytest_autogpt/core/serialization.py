"""The JSON form of records."""

import contextlib
import gc
import json
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

UNREADABLE = (ValueError, msgspec.MsgspecError)
"""The exceptions that reading a damaged record raises. Before msgspec 0.21, its errors are not ValueErrors."""


def to_json(record: object) -> str:
    # The standard library's encoder, because paths that are not UTF-8 hold lone surrogates.
    return json.dumps(msgspec.to_builtins(record), sort_keys=True)


def to_quick_json(record: object) -> str:
    """Encode a record faster than `to_json` does. Use it for records that are stored in bulk and never hashed."""
    try:
        return msgspec.json.encode(record).decode()
    except UnicodeError:
        return to_json(record)


def from_json(text: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeError):
        return msgspec.convert(json.loads(text), kind)


@contextlib.contextmanager
def making_many_records() -> Iterator[None]:
    """Pause the garbage collector. Records hold no cycles, and its passes over them would take a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This counts them as old, or the collector would at once make up for the passes that it missed.
        gc.freeze()
        gc.unfreeze()
        if was_on:
            gc.enable()


def json_lines(text: str) -> Iterator[dict[str, Any]]:
    """Yield the lines of `text` that are JSON objects, skipping whatever else a program printed between them."""
    for line in text.split("\n"):
        if line.lstrip().startswith("{"):
            try:
                yield json.loads(line)
            except ValueError:
                continue
