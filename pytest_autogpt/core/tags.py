"""The tags that say which stored things a config field is part of. Every key of a setting is made from them."""

import enum
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import msgspec

T = TypeVar("T")


class Tag(enum.Enum):
    ATTEMPT = enum.auto()
    """It reaches the agent, so a change pays for the agent again."""
    VERIFICATION = enum.auto()
    """It can change which tests decide a task, so a change verifies the task again."""
    VERDICT = enum.auto()
    """It can change what is said of a patch, so a change grades or checks the stored patch again."""
    MINING = enum.auto()
    """It can change the tasks or their prompts. An attempt counts it by the files and the prompt that result."""
    NO_KEY = enum.auto()
    """It changes nothing that is stored."""


def tagged(table: type[T]) -> type[T]:
    """Refuse a table of the config that has a field with no tag, which every key would miss in silence."""
    kind: type = table
    for name, tags in _tags_of(kind).items():
        if not tags:
            raise TypeError(
                f"{table.__name__}.{name} has no tag. Say which stored things it is part of, "
                f"as in `{name}: Annotated[str, Tag.ATTEMPT]`, or give it Tag.NO_KEY."
            )
    return table


def settings_of(table: object, tag: Tag) -> dict[str, Any]:
    """Return the values of a table's fields that have `tag`, defaults included, in their JSON form."""
    kind: type = type(table)
    settings = {}
    for name, tags in _tags_of(kind).items():
        if tag in tags:
            # The conversion makes one value of 60 and 60.0.
            value = msgspec.convert(getattr(table, name), _types_of(kind)[name])
            settings[name] = list(value) if isinstance(value, tuple) else value
    return settings


@cache
def _types_of(table: type) -> dict[str, Any]:
    return get_type_hints(table)


@cache
def _tags_of(table: type) -> dict[str, set[Tag]]:
    tags = {}
    for name, hint in get_type_hints(table, include_extras=True).items():
        notes = get_args(hint) if get_origin(hint) is Annotated else ()
        tags[name] = {note for note in notes if isinstance(note, Tag)}
    return tags
