"""``--fresh``: new trials in place of stored ones. Such a run that is cut short goes on when it is repeated."""

import secrets
from collections.abc import Iterator, Sequence

from pytest_autogpt.core.keys import digest
from pytest_autogpt.run.plan import Arm
from pytest_autogpt.store.store import Store

_UNFINISHED = "fresh"
"""The key under which the store remembers the salt of each unfinished run, by `_key_of` its arms."""


def salt_for(store: Store, arms: Sequence[Arm]) -> str:
    return _unfinished(store).get(_key_of(arms)) or secrets.token_hex(8)


def describe_continued(store: Store, arms: Sequence[Arm]) -> Iterator[str]:
    if store.trials([arm.revision.id for arm in arms]):
        yield "The last run of this with --fresh was cut short, so this one goes on with it, and replays its trials."


def note_begun(store: Store, arms: Sequence[Arm]) -> None:
    begun = {_key_of(arms): arms[0].revision.salt}
    store.update_remembered(_UNFINISHED, dict[str, str], lambda salts: (salts or {}) | begun)


def note_finished(store: Store, arms: Sequence[Arm]) -> None:
    key = _key_of(arms)

    def without_it(salts: dict[str, str] | None) -> dict[str, str]:
        return {other: salt for other, salt in (salts or {}).items() if other != key}

    if _unfinished(store).get(key) == arms[0].revision.salt:
        store.update_remembered(_UNFINISHED, dict[str, str], without_it)


def _unfinished(store: Store) -> dict[str, str]:
    return store.remembered(_UNFINISHED, dict[str, str]) or {}


def _key_of(arms: Sequence[Arm]) -> str:
    return digest({arm.revision.variant: arm.revision.setup for arm in arms})
